"""Counting by booting until the first refusal."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from scheduler.engine.checkpoint import Checkpoint
from scheduler.engine.pipeline import Pipeline
from scheduler.engine.placement import Room
from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput, CannotTell, Refusal
from scheduler.model.decision import Decision
from scheduler.model.request import Request
from scheduler.studies.capacity.closed_form import CUT
from scheduler.studies.capacity.host_by_host import host_by_host
from scheduler.studies.capacity.results import Counts, Filling, telling
from scheduler.studies.reach import Reach
from scheduler.studies.trial import Workload, trial_of

CLAIMS_IN_A_BOOT = 8  # a claim alone costs about that much less


class PastLimit(BadInput):
    def __init__(self, limit: int) -> None:
        cause = f"only booting can count this, and that takes more than the limit of {limit:,} servers"
        super().__init__(f"{cause}; ask about fewer flavors, or about one zone or aggregate")


class Simulation:
    def __init__(self, scheduler: Scheduler, limit: int, on_work: Callable[[], None]) -> None:
        self._scheduler, self._limit, self._booted = scheduler, limit, 0.0
        self._on_work = on_work

    @cached_property
    def _trial(self) -> Scheduler:
        return trial_of(self._scheduler)

    def fill(self, workload: Workload) -> Filling:
        """Whole copies of the workload, one after another. The fork is then put back as it was."""
        self._spend(0)
        checkpoint = Checkpoint(self._trial)
        try:
            return self._fill(workload)
        finally:
            checkpoint.restore()

    def fill_with(self, pipeline: Pipeline, request: Request) -> Filling:
        """Servers of one request, for which the pipeline was compiled."""
        filling = host_by_host(pipeline, self._scheduler, lambda: self._spend(1 / CLAIMS_IN_A_BOOT))
        return filling or self.fill(Boots({request: 1}))

    def refusal_of(self, request: Request) -> str | None:
        """For a request that is known to find no host, so that there is nothing to undo."""
        return self._trial.boot(request, ["capacity"])[0].reason

    def _fill(self, workload: Workload) -> Filling:
        cloud, copies, landed = self._trial.cloud, 0, Counter[str]()
        while True:
            running, decisions = len(cloud.servers), workload(self._trial)
            if refused := next((decision for decision in decisions if not decision.host), None):
                servers = np.array([landed[host.name] for host in cloud.hosts], np.int64)
                return Filling(copies, servers, self._limits(workload, refused, servers), refused.reason)
            if copies and len(cloud.servers) <= running:
                raise BadInput("it leaves no more servers running than before, so there is no end to its copies")
            copies += 1
            landed.update(decision.host for decision in decisions if decision.host and not decision.deleted)
            self._spend(len(decisions))

    def _spend(self, servers: float) -> None:
        self._booted += servers
        if self._booted > self._limit:
            raise PastLimit(self._limit)
        self._on_work()

    def _limits(self, workload: Workload, refused: Decision, servers: Counts) -> dict[str, int]:
        if isinstance(workload, Boots):
            with suppress(Refusal, CannotTell):
                return dict(Counter(self._stops(workload.request_of(refused), servers)))
        return {}

    def _stops(self, request: Request, servers: Counts) -> Iterator[str]:
        """A cause for each host that had room and that the request is allowed on."""
        cloud = self._trial.cloud
        left, removals = Reach(cloud, self._trial.config, self._trial.plugins).sift(request)
        allowed = np.logical_and.reduce([stage.fixed for stage, _ in removals if stage.fixed is not None])
        counted = telling(allowed, servers > 0)
        demand = request.needs.queries[0].demand
        for stage, removed in removals:
            for host in (cloud.hosts[index] for index in (removed & counted).nonzero()[0]):
                providers = [host, *host.children, *host.profile.shared]
                short = (name for name, amount in demand if all(p.free.get(name, 0) < amount for p in providers))
                yield next(short, stage.name) if isinstance(stage, Room) else stage.name
        is_cut = len(cloud.hosts) > self._trial.config.conf.scheduler.max_placement_results
        yield from [CUT if is_cut else "the compute's claim"] * int(np.count_nonzero(left))


class Boots:
    """A workload of single boots, which ends at the first refusal."""

    def __init__(self, counts: dict[Request, int]) -> None:
        self._counts, self._booted = counts, 0

    def __call__(self, scheduler: Scheduler) -> list[Decision]:
        decisions = []
        for request, count in self._counts.items():
            for _ in range(count):
                self._booted += 1
                decisions += scheduler.boot(request, [f"capacity-{self._booted}"])
                if not decisions[-1].host:
                    return decisions
        return decisions

    def request_of(self, decision: Decision) -> Request:
        return next(request for request in self._counts if request.flavor.name == decision.flavor)
