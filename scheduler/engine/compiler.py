"""Compiling requests into pipelines, out of parts that are made once and shared."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from scheduler.conf.config import Config
from scheduler.engine.parts import Parts
from scheduler.engine.pipeline import Pipeline, Settled
from scheduler.engine.placement_stages import MaxUnit, Steps, UnknownDedicatedCpus
from scheduler.engine.plugin_calls import wants
from scheduler.engine.postponing import Shortcut
from scheduler.engine.room import HostRoom, ProviderRoom, Providers, ResultLimit, Room, SplitQuery
from scheduler.engine.stages import HostStage, Stage
from scheduler.engine.table import Table, Term
from scheduler.errors import CannotTell
from scheduler.model.cloud import Cloud
from scheduler.model.driver_traits import of_drivers, undecided
from scheduler.model.hardware.guest import Guest
from scheduler.model.journal import Journal
from scheduler.model.likeness import holds_for_kind, kind_of
from scheduler.model.names import PCPU
from scheduler.model.providers import Demand
from scheduler.model.query import Query
from scheduler.model.request import Request
from scheduler.model.request_spec import RequestSpec
from scheduler.placement.candidates import Scope, Search
from scheduler.placement.queries import Queries
from scheduler.placement.request_filters import TraitDemand
from scheduler.plugin import ColumnWeigher, Filter, HostWeigher
from scheduler.plugin_loader import Plugins

CACHE_BYTES, BYTES_AN_ENTRY = 192 * 2**20, 1024
RECENT_REQUESTS = 4096

T = TypeVar("T")
Rule = Filter[Any] | ColumnWeigher[Any]


class _Asked(Struct, frozen=True):
    """The stages that stand for the queries to Placement."""

    stages: tuple[Stage, ...] = ()
    room: Room | None = None
    searches: list[Search] = []


class _Kind(Struct):
    """What requests of one kind share. Most rules do not look at who asks, and are asked once."""

    example: Request
    filters: list[Filter[Any]]
    fitted_hardware: set[str]
    of_rules: dict[Rule, Any] = {}  # a filter's stage, or what a weigher wants
    personal: set[Rule] = set()  # the other rules
    pipeline: Pipeline | None = None  # if there are none

    def of(self, rule: Rule, request: Request, make: Callable[[Any, Hashable], T]) -> T:
        if rule in self.of_rules:
            made: T = self.of_rules[rule]
            return made
        made = make(rule, wanted := wants(rule, request))
        if rule in self.personal or not holds_for_kind(rule.wants, request, wanted):
            self.personal.add(rule)
        else:
            self.of_rules[rule] = made
        return made


class Compiler:
    """Pipelines last for one revision of the cloud."""

    _parts: Parts
    _column_weighers: list[tuple[ColumnWeigher[Any], Term]]

    def __init__(self, cloud: Cloud, config: Config, plugins: Plugins) -> None:
        self.plugins = plugins
        self.unlisted_traits: set[str] = set()  # of drivers: those that were asked about while no host listed any
        self._cloud, self._config = cloud, config
        self._recent: dict[Hashable, Pipeline] = {}
        self._of_revision: dict[Hashable, Any] = {}
        self._revision = -1
        self._journal: Journal | None = None

    def pipeline(self, spec: RequestSpec, in_novas_order: bool = False) -> Pipeline:
        """With `in_novas_order` nothing is applied early, so the pool is the whole cloud and can be watched."""
        if self._revision != self._cloud.revision:
            self._catch_up()
        key: Hashable = spec.request
        manner = None
        if spec.requested_destination or in_novas_order or not spec.asks_placement:
            names_host = spec.requested_destination is not None
            manner = names_host, spec.is_forced, spec.is_rebuild, spec.asks_placement, in_novas_order
            key = key, manner
        if (pipeline := self._recent.get(key)) is None:
            if len(self._recent) >= RECENT_REQUESTS:
                self._recent.clear()
            pipeline = self._recent[key] = self._compile(spec, manner, settle=not in_novas_order)
        return pipeline

    def later_filters(self, pipeline: Pipeline, guest: Guest) -> list[Stage]:
        """The stages that run again for a request's later servers, which ask for the topology that the last got."""
        stages = pipeline.filters
        if stages and guest != pipeline.request.guest:
            if (key := (pipeline.request, guest)) not in self._of_revision:
                request = replace(pipeline.request, fitted=guest)
                self._of_revision[key] = self._stages(_Kind(request, [], set()), self.plugins.filters, request)
            stages = self._of_revision[key]
        return [stage for stage in stages if stage.fixed is None and not stage.once_per_request]

    def clear(self) -> None:
        self._recent.clear()
        self._of_revision.clear()
        if self._journal:
            self._parts = Parts(self._cloud, self._parts.table)

    def _catch_up(self) -> None:
        cloud, weighers = self._cloud, self.plugins.weighers
        self._recent.clear()
        self._of_revision.clear()
        if self._journal is cloud.journal:
            self._parts.table.follow_profiles()
            for _, term in self._column_weighers:
                term.follow_profiles()
        else:  # other hosts or settings, so every array is of the wrong size or stale
            self._parts = Parts(cloud, Table(cloud, [each for each in weighers if isinstance(each, HostWeigher)]))
            self._column_weighers = [(each, Term(each, cloud)) for each in weighers if isinstance(each, ColumnWeigher)]
            self._queries = Queries(cloud, self._config.conf)
        self._revision, self._journal = cloud.revision, cloud.journal

    def _compile(self, spec: RequestSpec, manner: Hashable, settle: bool) -> Pipeline:
        request = spec.request
        kind: _Kind | None = self._of_revision.get(key := (kind_of(request), manner))
        if kind and kind.pipeline:
            return msgspec.structs.replace(kind.pipeline, request=request)
        if self._parts.bytes + BYTES_AN_ENTRY * len(self._of_revision) > CACHE_BYTES:
            self.clear()
            kind = None
        if not kind:
            rules = [] if spec.is_forced else [r for r in self.plugins.filters if r.run_on_rebuild >= spec.is_rebuild]
            kind = self._of_revision[key] = _Kind(request, rules, {r.fits_hardware for r in rules if r.fits_hardware})
        pipeline = self._assemble(spec, kind, settle)
        kind.pipeline = None if kind.personal or request.group or request.hints else pipeline
        return pipeline

    def _assemble(self, spec: RequestSpec, kind: _Kind, settle: bool) -> Pipeline:
        request, before, asked = spec.request, list[Stage](), _Asked()
        if spec.asks_placement:
            before, asked = self._ask_placement(spec, kind)
        placement, filters = [*before, *asked.stages], self._stages(kind, kind.filters, request)
        if settle:
            placement, filters = ([stage for stage in each if not stage.passes_all] for each in (placement, filters))
        stages = placement + filters
        # Only fixed stages choose the pool, and of the others it matters only what they are.
        parts = [(type(stage), stage.is_barrier) if stage.fixed is None else stage for stage in stages]
        if (key := (*parts, settle, asked.room and asked.room.lists_hosts_once)) not in self._of_revision:
            self._of_revision[key] = self._arrange(stages, settle)
        settled, late = self._of_revision[key]
        live_filters = [stages[at] for at in late if at >= len(placement)]
        live = [stages[at] for at in late]
        weighers = [(term, kind.of(weigher, request, _as_wanted)) for weigher, term in self._column_weighers]
        has_hardware = bool(request.guest.numa_nodes or request.guest.devices)
        may_wait = not spec.requested_destination and any(isinstance(stage, HostStage) for stage in live_filters)
        return Pipeline(
            request,
            settled,
            settled.pool,
            live[: len(live) - len(live_filters)],
            live_filters,
            live,
            asked.room,
            asked.searches,
            [(term, wanted) for term, wanted in weighers if wanted is not None],
            request.allocation,
            kind.fitted_hardware,
            has_hardware,
            isinstance(asked.room, HostRoom) and not has_hardware,
            None if may_wait else Shortcut(),
        )

    def _arrange(self, stages: list[Stage], settle: bool) -> tuple[Settled, list[int]]:
        """The stages that are applied early, and the positions of those that stay live."""
        members, early, late = np.ones(len(self._cloud.hosts), bool), [], list[int]()
        for at, stage in enumerate(stages):
            if isinstance(stage, ResultLimit) and not stage.may_cut(int(np.count_nonzero(members))):
                continue
            if stage.fixed is None or not settle or any(stages[earlier].is_barrier for earlier in late):
                late.append(at)
            else:
                members &= stage.fixed
                early.append(stage)
        return Settled(early, self._parts.pool(members)), late

    def _stages(self, kind: _Kind, rules: Iterable[Filter[Any]], request: Request) -> list[Stage]:
        """For the rules that apply."""
        make = self._parts.filter_stage
        return [stage for rule in rules if (stage := kind.of(rule, request, make))]

    def _ask_placement(self, spec: RequestSpec, kind: _Kind) -> tuple[list[Stage], _Asked]:
        """The stages of the request filters, and those of the queries, which most groups and projects share."""
        request, queries, names_host = spec.request, self._queries, spec.requested_destination is not None
        enabled = self._stages(kind, [queries.enabled], request)  # first, so that the rest speak of hosts in use
        narrowing = self._stages(kind, queries.by_aggregate, request)
        root = self._stages(kind, [queries.by_root], request)
        if (reach := (names_host, *narrowing, "scope")) not in self._of_revision:
            self._of_revision[reach] = queries.scope(request, names_host)
        scope, is_narrowed = self._of_revision[reach], names_host or bool(narrowing)
        is_limited = queries.is_limited(request) and not names_host
        if (key := (id(request.needs), is_narrowed, is_limited, scope, *root)) not in self._of_revision:
            *stages, room = self._query_stages(request, queries.accepted(request, is_narrowed), scope)
            assert isinstance(room, Room)
            limit = [self._parts.stage(ResultLimit, room, queries.limit)] if is_limited else []
            if self._cloud.profiles.assumes_traits:
                self._assume(of_drivers(queries.traits(request)))
            searches = [Search(query, queries.limit, scope) for query in request.needs.queries]
            self._of_revision[key] = _Asked((*stages, room, *limit), room, searches)
        return [*enabled, *narrowing, *root], self._of_revision[key]

    def _assume(self, traits: set[str]) -> None:
        if traits and (doubts := undecided(traits, [host.record for host in self._cloud.profiles.examples])):
            cause = f"no host lists its driver's traits, and only some libvirt computes report {' and '.join(doubts)}"
            raise CannotTell(f"{cause}; list the hosts' traits")
        self.unlisted_traits |= traits

    def _query_stages(self, request: Request, accepted: tuple[Query, ...], scope: Scope) -> Iterator[Stage]:
        """The room comes last."""
        cloud, parts = self._cloud, self._parts
        if PCPU in dict(accepted[0].demand) and any("numa_nodes" in profile.unknown for profile in cloud.profiles):
            yield parts.stage(UnknownDedicatedCpus, cloud)
        queries = tuple(self._split(query, scope) for query in accepted)
        if len(request.needs.queries) == 1 and not queries[0].others:
            yield from queries[0].stages
        else:
            yield parts.stage(ProviderRoom, queries)

    def _split(self, query: Query, scope: Scope) -> SplitQuery:
        cloud, parts, (own, rest) = self._cloud, self._parts, self._queries.split(query)
        traits = TraitDemand(own.required, own.forbidden)
        by_traits = parts.filter_stage(self._queries.by_group, traits if any(traits) else None)
        fixed = (*([by_traits] if by_traits else []), *self._size_stages(own.demand))
        others = rest and parts.stage(Providers, cloud, rest, self._queries.limit, scope, bool(own.demand))
        return SplitQuery(fixed, parts.stage(HostRoom, own.demand, parts.table), others, tuple(dict(query.demand)))

    def _size_stages(self, demand: Demand) -> Iterator[Stage]:
        yield from (self._parts.stage(MaxUnit, self._cloud, *amount) for amount in demand)
        if self._cloud.census.described("stepped", lambda host: len(host.stepped)).any():
            yield self._parts.stage(Steps, self._cloud, demand)


def _as_wanted(_: Rule, wanted: Hashable) -> Hashable:
    return wanted
