"""A request compiled against a cloud: all that no boot can change is worked out once, and shared."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from scheduler.conf.config import Config
from scheduler.engine import placement, reasons
from scheduler.engine.admission import Admitted, admit
from scheduler.engine.plugins import Plugins, blame
from scheduler.engine.pool import Pool
from scheduler.engine.stages import Stage, filter_stage
from scheduler.engine.table import Table, Term
from scheduler.model.candidates import Candidates
from scheduler.model.cloud import ZONE_KEY, Cloud
from scheduler.model.request import Request
from scheduler.plugin import ColumnWeigher, Filter, HostWeigher

CACHE_BYTES = 256 * 2**20
HINTS_THAT_LIFT_THE_LIMIT = frozenset({"group", "same_host", "different_host"})

T = TypeVar("T")


@dataclass(eq=False)
class Pipeline:
    request: Request
    settled: list[Stage]  # already applied: they chose the pool
    pool: Pool
    live: list[Stage]  # run at each decision, in Nova's order
    capacity: Stage
    weighers: list[tuple[Term, Hashable]]  # those that depend on the request

    @cached_property
    def settled_removals(self) -> list[str]:
        cloud, removals = self.pool.cloud, []
        left = np.arange(len(cloud.hosts))
        for stage in self.settled:
            assert stage.fixed is not None
            if not (kept := stage.fixed.take(left)).all():
                removals.append(reasons.removal(stage, Candidates(cloud, left[~kept])))
                left = left[kept]
        return removals


class Compiler:
    """Valid for one revision of the cloud."""

    def __init__(self, cloud: Cloud, config: Config, plugins: Plugins) -> None:
        self.revision = cloud.revision
        self.pipelines: dict[Request, Pipeline] = {}
        self._cloud, self._config, self._plugins = cloud, config, plugins
        self._table = Table(cloud, [weigher for weigher in plugins.weighers if isinstance(weigher, HostWeigher)])
        self._column_weighers = [(w, Term(w, cloud)) for w in plugins.weighers if isinstance(w, ColumnWeigher)]
        self._enabled, self._in_zone = placement.Enabled(config.conf), placement.InZone(config.conf)
        self._aggregate_zones = {aggregate.metadata.get(ZONE_KEY) for aggregate in cloud.aggregates.values()}
        self._limit: int = config.conf.scheduler.max_placement_results
        self._parts: dict[Hashable, Any] = {}
        self._bytes = 0

    def compile(self, request: Request) -> Pipeline:
        if self._bytes > CACHE_BYTES:
            self.pipelines.clear()
            self._parts.clear()
            self._bytes = 0
        admitted = admit(request, self._cloud, self._config, self._plugins)
        capacity = self._shared(placement.Capacity, admitted.request.demand, self._table)
        members, settled, live = np.ones(len(self._cloud.hosts), bool), [], list[Stage]()
        for stage in self._stages(admitted, capacity):
            if isinstance(stage, placement.ResultLimit) and np.count_nonzero(members) <= self._limit:
                continue
            if stage.fixed is None or any(earlier.is_barrier for earlier in live):
                live.append(stage)
            else:
                members &= stage.fixed
                settled.append(stage)
        pool = self._cached(np.packbits(members).tobytes(), 64, lambda: Pool(self._cloud, self._table, members))
        weighers = [(term, _wants(weigher, admitted.request)) for weigher, term in self._column_weighers]
        weighers = [(term, wanted) for term, wanted in weighers if wanted is not None]
        self.pipelines[request] = pipeline = Pipeline(admitted.request, settled, pool, live, capacity, weighers)
        self._bytes += 2048
        return pipeline

    def _stages(self, admitted: Admitted, capacity: Stage) -> Iterator[Stage]:
        """In Nova's order."""
        request = admitted.request
        if admitted.destination:
            yield self._shared(placement.Destination, self._cloud, admitted.destination)
        # Placement knows only aggregates. The default zone has none, so asking for it rules out no host.
        rules = [self._in_zone] if request.availability_zone in self._aggregate_zones else []
        yield from self._filter_stages([*rules, self._enabled], request)
        for resource_class, amount in request.demand:
            yield self._shared(placement.MaxUnit, self._cloud, resource_class, amount)
        yield capacity
        if HINTS_THAT_LIFT_THE_LIMIT.isdisjoint(request.hints):
            yield self._shared(placement.ResultLimit, self._limit)
        if not admitted.forced:
            yield from self._filter_stages(self._plugins.filters, request)

    def _filter_stages(self, rules: list[Filter[Any]], request: Request) -> Iterator[Stage]:
        for rule in rules:
            if (wanted := _wants(rule, request)) is not None:
                yield self._shared(filter_stage, rule, wanted, self._cloud)

    def _shared(self, make: Callable[..., Stage], *arguments: Hashable) -> Stage:
        return self._cached((make, *arguments), 5, lambda: make(*arguments))

    def _cached(self, key: Hashable, bytes_a_host: int, make: Callable[[], T]) -> T:
        if key not in self._parts:
            self._parts[key] = make()
            self._bytes += bytes_a_host * len(self._cloud.hosts)
        part: T = self._parts[key]
        return part


def _wants(plugin: Filter[Any] | ColumnWeigher[Any], request: Request) -> Hashable:
    try:
        wanted: Hashable = plugin.wants(request)
        hash(wanted)
    except Exception as error:
        raise blame(plugin, error) from error
    return wanted
