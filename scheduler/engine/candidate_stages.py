"""The stages that stand for one request to Placement."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from scheduler.conf.config import Config
from scheduler.engine import placement, prefilters
from scheduler.engine.admission import Admitted
from scheduler.engine.parts import Parts, wants
from scheduler.engine.stages import Stage
from scheduler.engine.table import Table
from scheduler.errors import CannotTell, Refusal
from scheduler.model.allocation import Reach, Search
from scheduler.model.cloud import SERVER_HINTS, ZONE_KEY, Cloud
from scheduler.model.hardware.aliases import InPlacement, as_provider
from scheduler.model.names import PCPU, is_standard_trait
from scheduler.model.query import Query
from scheduler.model.request import Needs

HINTS_THAT_LIFT_THE_LIMIT = frozenset({"group", *SERVER_HINTS})

Rules = list[prefilters.Prefilter[Any]]


class Asked(NamedTuple):
    needs: Needs  # kept alive, so that its identity cannot be reused
    stages: tuple[Stage, ...]
    room: placement.Room  # one of the stages
    searches: list[Search]


class CandidateStages:
    def __init__(self, cloud: Cloud, config: Config, table: Table, parts: Parts) -> None:
        conf = config.conf
        self._cloud, self._table, self._parts = cloud, table, parts
        self._limit: int = conf.scheduler.max_placement_results
        self._isolated = prefilters.IsolatedAggregates(conf, cloud)
        self._tenant, self._zone = prefilters.TenantAggregates(conf, cloud), prefilters.InZone(conf, cloud)
        self._by_aggregate: Rules = [self._tenant, self._zone, self._isolated]
        self._by_root: Rules = [prefilters.Enabled(conf, cloud), prefilters.RootTraits(conf, cloud)]
        self._group_traits = prefilters.GroupTraits(conf, cloud)
        self._others = [*cloud.shared_providers, *(child for host in cloud.hosts for child in host.children)]
        self._has_steps = any(host.stepped for host in cloud.hosts)
        self._held_by_others = {name for provider in self._others for name in provider.inventories}

    def of(self, admitted: Admitted) -> Asked:
        """Shared by requests that differ only in what Placement is not told, as most groups and projects do."""
        request = admitted.request
        key = (
            *(id(request.needs), request.boot_from_volume, request.availability_zone, wants(self._tenant, request)),
            *(admitted.destination, request.ignored_host, HINTS_THAT_LIFT_THE_LIMIT.isdisjoint(request.hints)),
        )
        return self._parts.get(key, 0, lambda: self._ask(admitted))

    def _ask(self, admitted: Admitted) -> Asked:
        stages, needs = tuple(self._stages(admitted)), admitted.request.needs
        room = next(stage for stage in stages if isinstance(stage, placement.Room))
        return Asked(needs, stages, room, [Search(query, reach=self._reach(admitted)) for query in needs.queries])

    def _reach(self, admitted: Admitted) -> Reach:
        request, aggregates = admitted.request, self._cloud.aggregates.values()
        closed = self._isolated.wants(request) or ()
        within = [tenant[1]] if (tenant := self._tenant.wants(request)) else []
        if zone := self._zone.wants(request):
            within.append(frozenset(each.name for each in aggregates if each.metadata.get(ZONE_KEY) == zone))
        return Reach(not admitted.destination, frozenset(name for name, _ in closed), tuple(within))

    def _stages(self, admitted: Admitted) -> Iterator[Stage]:
        request, parts, cloud = admitted.request, self._parts, self._cloud
        queries = request.needs.queries
        narrowing: list[Stage] = (
            [parts.stage(placement.Destination, cloud, admitted.destination)] if admitted.destination else []
        )
        narrowing += parts.filter_stages(self._by_aggregate, request)
        yield from narrowing
        yield from parts.filter_stages(self._by_root, request)
        queries = self._accepted(queries, bool(narrowing))
        if PCPU in dict(queries[0].demand) and any("numa_nodes" in profile.unknown for profile in cloud.profiles):
            yield parts.stage(placement.UnknownDedicatedCpus, cloud)

        groups, demand = queries[0].groups, queries[0].demand
        if (
            len(request.needs.queries) == len(groups) == 1
            and not groups[0].suffix
            and self._held_by_others.isdisjoint(dict(demand))
        ):
            yield from parts.filter_stages([self._group_traits], request)
            yield from (parts.stage(placement.MaxUnit, cloud, *amount) for amount in demand)
            if self._has_steps:
                yield parts.stage(placement.Steps, cloud, demand)
            room: placement.Room = parts.stage(placement.HostRoom, demand, self._table)
        else:
            room = parts.stage(placement.ProviderRoom, cloud, queries, self._limit, self._reach(admitted))
        yield room
        if HINTS_THAT_LIFT_THE_LIMIT.isdisjoint(request.hints):
            yield parts.stage(placement.ResultLimit, room, self._limit)
        if request.ignored_host:
            yield parts.stage(placement.IgnoredHost, cloud, request.ignored_host)

    def _accepted(self, queries: tuple[Query, ...], narrowed: bool) -> tuple[Query, ...]:
        """Nova takes Placement's rejection of a query for an empty answer."""
        faults = [query.fault() or self._fault(query, narrowed) for query in queries]
        if all(faults):
            raise Refusal(f"No valid host: Placement would reject Nova's query, as {faults[0]}.")
        return tuple(query for query, fault in zip(queries, faults, strict=True) if not fault)

    def _fault(self, query: Query, narrowed: bool) -> str | None:
        if narrowed and query.groups[0].suffix:
            return "a zone, aggregate or host cannot be asked for when every resource is in a numbered group"
        for group in query.groups:
            for trait, _ in group.forbidden:
                if trait not in self._custom_traits and not is_standard_trait(trait):
                    return f"the forbidden trait {trait} is not defined: no provider has it, and `traits` omits it"
            if not group.for_devices and (direct := self._device_classes & dict(group.demand).keys()):
                raise CannotTell(
                    f"resources:{min(direct)} asks for PCI devices without an alias, which is not simulated"
                )
        return None

    @cached_property
    def _custom_traits(self) -> set[str]:
        holders = [profile.traits for profile in self._cloud.profiles] + [other.traits for other in self._others]
        return set(self._cloud.custom_traits).union(*holders, *(device.traits for device in self._devices))

    @cached_property
    def _device_classes(self) -> set[str]:
        return {device.resource_class for device in self._devices}

    @cached_property
    def _devices(self) -> set[InPlacement]:
        hosts = self._cloud.hosts if self._cloud.settings.report_pci_to_placement else []
        return {as_provider(pool) for host in hosts for pool in host.hardware.pools}
