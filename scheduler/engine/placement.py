"""The stages before the filters: which hosts Placement offers as candidates."""

from collections.abc import Sequence

import numpy as np

from scheduler.engine.pool import Pool
from scheduler.engine.stages import Cause, Stage
from scheduler.engine.table import Table
from scheduler.model.candidates import Candidates, Mask
from scheduler.model.cloud import ZONE_KEY, Cloud
from scheduler.model.host import HostState
from scheduler.model.request import Demand
from scheduler.plugin import Checks, Profile, Request, StaticFilter, require

PLACEMENT = "Placement"


class PlacementRule:
    """Marks a rule of Nova's own, written like a filter but always applied."""

    name = PLACEMENT


class Enabled(PlacementRule, StaticFilter[bool]):
    def wants(self, request: Request) -> bool:
        return True

    def check(self, profile: Profile, _: bool) -> Checks:
        yield require(not profile.disabled, "service-disabled", "the compute service is disabled")


class InZone(PlacementRule, StaticFilter[str]):
    def wants(self, request: Request) -> str | None:
        return request.availability_zone

    def check(self, profile: Profile, zone: str) -> Checks:
        yield require(zone in profile.aggregate_values(ZONE_KEY), "other-zone", "not in zone {zone!r}", zone=zone)


class _FixedStage(Stage):
    name = PLACEMENT
    fixed: Mask

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        return self.fixed.take(pool.indices)


class Destination(_FixedStage):
    def __init__(self, cloud: Cloud, host: HostState) -> None:
        self._host = host
        self.fixed = np.arange(len(cloud.hosts)) == host.index

    def causes(self, hosts: Candidates) -> list[Cause]:
        return [Cause(len(hosts), "other-host", f"not the requested host, {self._host.name}")]


class MaxUnit(_FixedStage):
    """However high the ratio, one server gets no more than the host really has."""

    def __init__(self, cloud: Cloud, resource_class: str, amount: int) -> None:
        self._resource_class, self._amount = resource_class, amount
        self._totals = cloud.totals(resource_class)
        self.fixed = self._totals >= amount

    def causes(self, hosts: Candidates) -> list[Cause]:
        name, largest = self._resource_class, self._totals.take(hosts.indices).max()
        if not largest:
            return [Cause(len(hosts), "no-inventory", f"no {name} at all")]
        message = f"one server cannot have {self._amount} {name} of a host that has at most {largest} (max_unit)"
        return [Cause(len(hosts), "max-unit", message)]


class Capacity(Stage):
    """What is allocated, plus the demand, is at most (total - reserved) x ratio."""

    name = PLACEMENT
    once_per_request = True

    def __init__(self, demand: Demand, table: Table) -> None:
        self._table = table
        self._demand = demand
        # NumPy would otherwise convert each amount at every comparison.
        self._amounts: Sequence[tuple[str, np.ndarray]] = [(name, np.array(float(amount))) for name, amount in demand]
        table.include([name for name, _ in demand])

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        free, fits = pool.free, None
        for resource_class, amount in self._amounts:
            enough = free[resource_class] >= amount
            fits = enough if fits is None else fits & enough
        return alive if fits is None else fits

    def causes(self, hosts: Candidates) -> list[Cause]:
        causes, left = [], hosts.indices
        for resource_class, amount in self._demand:
            free = self._table.free(resource_class).take(left)
            short = free < amount
            if len(lacking := free[short]):
                most = int(lacking.item(lacking.argmax()))
                message = f"at most {most} {resource_class} free of the {amount} needed"
                causes.append(Cause(len(lacking), "capacity", message))
                left = left[~short]
        return causes


class ResultLimit(Stage):
    """Placement cuts its answer short. Which hosts it keeps is up to its database; we keep the first."""

    name = PLACEMENT
    once_per_request = True
    is_barrier = True

    def __init__(self, limit: int) -> None:
        self._limit = limit

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        slots, kept = alive.nonzero()[0], pool.everyone.copy()
        if len(slots) > self._limit:
            kept[slots.item(self._limit) :] = False
        return kept

    def causes(self, hosts: Candidates) -> list[Cause]:
        message = f"had room, but Placement stops at max_placement_results = {self._limit}, so no filter saw them"
        return [Cause(len(hosts), "max-placement-results", message)]
