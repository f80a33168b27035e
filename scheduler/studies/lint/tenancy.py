"""Which hosts the two rules for tenants leave to each project, as the scheduler answers on a few hosts."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from scheduler.conf.config import Config
from scheduler.engine import Feasible, Scheduler
from scheduler.model.catalog import TENANT_KEY, Aggregate, Flavor
from scheduler.model.cloud import Cloud
from scheduler.model.refusal import Cause, Refused
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask, RequestSpec
from scheduler.placement.request_filters import TenantAggregates
from scheduler.plugin_loader import Plugins
from scheduler.studies.grouping import grouped

TENANT_FILTER = "AggregateMultiTenancyIsolation"
TENANT_OPTION = "limit_tenants_to_placement_aggregate"
STRANGER = ", "  # a project that no aggregate names
PLAIN = Flavor("", 1, 1)  # asks for as little as a flavor can
BATCH = 32  # hosts; the scheduler runs each project of a batch past them all


def tenant_keys(aggregate: Aggregate) -> dict[str, str]:
    return {key: value for key, value in aggregate.metadata.items() if key.startswith(TENANT_KEY)}


def owners(aggregate: Aggregate) -> list[str]:
    pieces = (piece.strip() for value in tenant_keys(aggregate).values() for piece in value.split(","))
    return list(dict.fromkeys(filter(None, pieces)))


class Tenancy:
    """Hosts in the same tenant aggregates form a lot. Lots that do not name a project differ to it only by their keys.

    So a project is asked about its own lots and one other for each set of keys, however many hosts there are.
    """

    def __init__(self, cloud: Cloud, config: Config, plugins: Plugins, projects: Collection[str]) -> None:
        self._config = config
        self._filters = [rule for rule in plugins.filters if rule.is_built_in and rule.name == TENANT_FILTER]
        kept = {name: each for name, each in cloud.aggregates.items() if tenant_keys(each)}
        lots: dict[tuple[tuple[str, ...], ...], int] = {}
        numbers = []
        for host in cloud.hosts:
            sides = host.profile.aggregates, host.profile.placement_aggregates
            key = tuple(tuple(each.name for each in side if each.name in kept) for side in sides)
            numbers.append(lots.setdefault(key, len(lots)))
        self._lot_of = np.array(numbers, np.intp)
        self._examples = [cloud.hosts[at].record for at in np.unique(self._lot_of, return_index=True)[1]]
        # Each batch copies this cloud, so it lacks the other aggregates, which may be as many as the hosts.
        aggregates = filter(tenant_keys, cloud.emptied(self._examples).aggregates.values())
        self._cloud = Cloud(cloud.settings, self._examples, aggregates)
        self._own = grouped(
            (owner, lot) for key, lot in lots.items() for name in {*key[0], *key[1]} for owner in owners(kept[name])
        )
        self._by_keys = grouped(
            (frozenset(key for name in in_nova for key in tenant_keys(kept[name])), lot)
            for (in_nova, _), lot in lots.items()
        )
        self.refused: set[str] = set()  # outright
        self._open: dict[str, Mask] = {}  # for each lot
        self._causes: dict[tuple[str, int], tuple[str, Cause] | None] = {}
        self._exclusions = cache(lambda project: _feasible(self._on_every_lot, project).exclusions)
        for batch, own in self._batches([*projects, STRANGER]):
            self._ask_about(batch, own)

    def open_to(self, project: str) -> Mask:
        """For each host of the cloud, whether the project may use it."""
        return self._open[project].take(self._lot_of)

    def cause(self, project: str, host: int) -> tuple[str, Cause] | None:
        """The stage that keeps a project off a host, and why."""
        lot = self._lot_of.item(host)
        if self._open[project][lot] or project in self.refused:
            return None
        if (project, lot) not in self._causes:
            only = np.arange(len(self._examples)) == lot
            exclusions = self._exclusions(project)
            self._causes[project, lot] = next((e.stage, e.causes(only)[0]) for e in exclusions if e.hosts[lot])
        return self._causes[project, lot]

    def _batches(self, projects: Sequence[str]) -> Iterator[tuple[list[str], set[int]]]:
        batch, own = list[str](), set[int]()
        for project in projects:
            if len(own) >= BATCH:
                yield batch, own
                batch, own = [], set()
            batch.append(project)
            own.update(self._own.get(project, ()))
        yield batch, own

    def _ask_about(self, projects: list[str], own: set[int]) -> None:
        stands_for = np.arange(len(self._examples))
        for alike in self._by_keys.values():
            if others := [lot for lot in alike if lot not in own]:
                stands_for[others] = others[0]
        asked, places = np.unique(stands_for, return_inverse=True)
        scheduler = self._scheduler(asked.tolist())
        for project in projects:
            try:
                self._open[project] = _feasible(scheduler, project).hosts.take(places)
            except Refused:
                self._open[project] = np.zeros(len(places), bool)
                self.refused.add(project)

    @cached_property
    def _on_every_lot(self) -> Scheduler:
        return self._scheduler(range(len(self._examples)))

    def _scheduler(self, lots: Sequence[int]) -> Scheduler:
        cloud = self._cloud.emptied(map(self._examples.__getitem__, lots))
        return Scheduler(cloud, self._config, Plugins([TenantAggregates(self._config.conf, cloud), *self._filters], []))


def _feasible(scheduler: Scheduler, project: str) -> Feasible:
    request = Request(scheduler.cloud.settings, PLAIN, project=project)
    return scheduler.feasible(RequestSpec(request, asks_placement=False))
