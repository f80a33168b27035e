"""Refusals, counted by size and by cause."""

from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from scheduler.engine.pipeline import Compiler, Pipeline
from scheduler.engine.placement import PLACEMENT
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.stages import ArrayStage, Stage
from scheduler.errors import Refusal
from scheduler.model.candidates import Candidates
from scheduler.model.decision import Decision
from scheduler.model.request import Request
from scheduler.studies.replay.results import Refused

CACHED_PIPELINES = 256
CACHED_REASONS = 4096


class Cause(NamedTuple):
    code: str
    filter: str | None = None
    resource: str | None = None


class Refusals:
    def __init__(self, scheduler: Scheduler) -> None:
        self.count = 0
        self._scheduler = scheduler
        self._kinds: dict[tuple[str, int, int, Cause], Refused] = {}
        self._compiler = lru_cache(1)(lambda _revision: Compiler(scheduler.cloud, scheduler.config, scheduler.plugins))
        self._pipeline = lru_cache(CACHED_PIPELINES)(Compiler.in_novas_order)
        # A refusal in the same words has the same cause, and a full cloud repeats itself.
        self._cause = lru_cache(CACHED_REASONS)(lambda request, _reason: self._find_cause(request))

    def add(self, time: int, request: Request, decision: Decision) -> None:
        """Call this before the cloud changes."""
        cause = Cause("compute-claim") if decision.claim_refused_by else self._cause(request, decision.reason)
        flavor = request.flavor
        key = flavor.name, flavor.vcpus, flavor.ram, cause
        if key not in self._kinds:
            self._kinds[key] = Refused(*key[:3], *cause, 0, decision.name, time, decision.reason or "")
        self._kinds[key].count += 1
        self.count += 1

    def kinds(self) -> list[Refused]:
        return sorted(self._kinds.values(), key=lambda kind: -kind.count)

    def by_cause(self) -> dict[str, int]:
        counts = Counter[str]()
        for kind in self._kinds.values():
            counts[f"{kind.cause}:{kind.resource}" if kind.resource else kind.cause] += kind.count
        return dict(counts.most_common())

    def by_size(self) -> dict[str, int]:
        counts = Counter[str]()
        for kind in self._kinds.values():
            counts[kind.size] += kind.count
        return dict(counts.most_common())

    def _find_cause(self, request: Request) -> Cause:
        try:
            return _last_obstacle(self._pipeline(self._compiler(self._scheduler.cloud.revision), request))
        except Refusal as refusal:
            return Cause(refusal.code)


def _last_obstacle(pipeline: Pipeline) -> Cause:
    """What removed the last host that could ever take the server; if none could, what ruled out the last one.

    So a host that is down is not blamed when all the others are full.
    """
    pool = pipeline.pool
    pool.sync()
    pool.turn = 0, 1, None
    suitable = alive = pool.everyone
    if not suitable.any():
        return Cause("no-hosts")
    for stage in pipeline.live:
        if stage.fixed is not None:
            if not (left := suitable & stage.passes(pool, suitable)).any():
                return _cause(stage, pool.candidates(suitable))
            suitable = left
    for stage in pipeline.live:
        left = alive & stage.passes(pool, alive)
        if not (left & suitable).any():
            return _cause(stage, pool.candidates(alive & suitable))
        alive = left
    return Cause("crash")  # hosts passed every filter, so a weigher raised


def _cause(stage: Stage, hosts: Candidates) -> Cause:
    """The commonest among the hosts."""
    if stage.name == PLACEMENT and isinstance(stage, ArrayStage):
        check = min(stage.checks(hosts), key=lambda check: np.count_nonzero(check.holds))
        return Cause(check.code, stage.name, check.values.get("resource_class"))
    return Cause(max(stage.causes(hosts), key=lambda cause: cause.hosts).code, stage.name)
