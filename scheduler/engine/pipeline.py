"""A request compiled against a cloud, and the one loop that runs its stages."""

from collections.abc import Hashable, Iterable

import numpy as np
from msgspec import Struct

from scheduler.engine.placement_stages import (
    ClosedHosts,
    Destination,
    IgnoredHosts,
    InCell,
)
from scheduler.engine.pool import Pool
from scheduler.engine.postponing import Shortcut
from scheduler.engine.room import ResultLimit, Room
from scheduler.engine.stages import Passed, Stage, sift
from scheduler.engine.table import Term
from scheduler.model.candidates import Turn
from scheduler.model.host import HostState
from scheduler.model.providers import Allocation
from scheduler.model.refusal import Removal
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask, RequestSpec
from scheduler.placement.candidates import Search


class Settled(Struct, eq=False):
    """The stages that were applied early, and the pool that they chose. Many pipelines share one."""

    stages: list[Stage]
    pool: Pool
    removals: list[Removal] | None = None  # once a refusal has needed them


class Pipeline(Struct, eq=False):
    """All that no boot can change is worked out once. Valid for one revision of the cloud."""

    request: Request
    settled: Settled
    pool: Pool
    placement: list[Stage]  # these and the filters run at each decision, in Nova's order
    filters: list[Stage]
    live: list[Stage]  # both lists together
    room: Room | None  # None if Placement is not asked
    searches: list[Search]
    weighers: list[tuple[Term, Hashable]]  # those that depend on the request
    allocation: Allocation  # if the host gives it all
    fitted_hardware: set[str]  # the kinds that an enabled filter checks
    has_hardware: bool  # to set aside for the request
    is_plain: bool  # it has none, and the host alone serves it
    shortcut: Shortcut | None  # None until a decision has asked

    def start(self, spec: RequestSpec) -> list[Stage]:
        """Bring the pool up to date for the first server. Returns the stages to run, with those of the spec itself."""
        pool = self.pool
        pool.sync()
        pool.turn = Turn(
            spec, 0, pool.cloud.host(spec.instance.host).index if spec.instance and spec.instance.host else None
        )
        if not (spec.closed or spec.requested_destination or spec.instance):
            return self.live
        stages: list[Stage] = [*map(ClosedHosts, spec.closed)]
        if spec.requested_destination:
            stages.append(Destination(pool.cloud.host(spec.requested_destination), spec.any_node))
        stages += self.placement
        if spec.cell is not None:
            stages.append(InCell(spec.cell))
        if spec.ignore_hosts:
            stages.append(IgnoredHosts(spec.ignore_hosts))
        return stages + self.filters

    def sift(self, stages: Iterable[Stage], alive: Mask) -> tuple[Passed, Mask]:
        return sift(stages, self.pool, alive)

    def exclusions(self, passed: Passed, left: Mask | None = None) -> list[tuple[Stage, Mask]]:
        """The hosts of the whole cloud that each stage was the first to stop, of those `left` at the start."""
        pool, found = self.pool, []
        left = np.ones(len(pool.cloud.hosts), bool) if left is None else left
        for stage in sorted([*self.settled.stages, *passed], key=lambda stage: not stage.comes_first):
            if (passing := stage.over_cloud(pool.cloud)) is None:
                passing = np.zeros(len(left), bool)
                passing[pool.indices] = passed[stage]
            if (removed := left & ~passing).any():
                found.append((stage, removed))
                left = left & passing
        return found

    def allocate(self, host: HostState) -> Allocation | None:
        """The host's first allocation candidate."""
        return self.room.allocate(host, self.allocation) if self.room else None


def without_limit(stages: Iterable[Stage]) -> list[Stage]:
    return [stage for stage in stages if not isinstance(stage, ResultLimit)]
