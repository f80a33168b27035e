"""Choosing hosts for the servers of one request: filter, weigh, pick, and again for the next."""

from itertools import chain, islice
from random import Random

import numpy as np

from scheduler.conf.config import Config
from scheduler.engine import reasons, weighing
from scheduler.engine.pipeline import Pipeline
from scheduler.engine.stages import Stage
from scheduler.errors import Refusal
from scheduler.model.candidates import Mask
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState

Selection = tuple[HostState, int]  # the host, and how many others were as good


class Selector:
    def __init__(self, cloud: Cloud, config: Config, random: Random) -> None:
        self._cloud = cloud
        self._random = random
        self._subset_size: int = config.conf.filter_scheduler.host_subset_size
        self._shuffle = random if config.conf.filter_scheduler.shuffle_best_same_weighed_hosts else None

    def select(self, pipeline: Pipeline, count: int) -> list[Selection]:
        """A host for each of `count` servers, or a `Refusal`. Either way the cloud is left as it was."""
        pool = pipeline.pool
        pool.sync()
        passed: dict[Stage, Mask] = {}
        alive = pool.everyone
        for stage in pipeline.live:
            passed[stage] = passes = stage.passes(pool, alive)
            alive = passes if alive is pool.everyone else alive & passes
        if not _any(alive):
            raise Refusal(self._reason(pipeline, passed))
        selections = [self._pick(pipeline, alive, alive)]
        if count > 1:
            self._select_more(pipeline, count, selections, passed, alive)
        return selections

    def _select_more(
        self, pipeline: Pipeline, count: int, selections: list[Selection], passed: dict[Stage, Mask], alive: Mask
    ) -> None:
        """Nova asks Placement once. A host that has since filled up is still filtered and weighed with the rest."""
        cloud, pool, request = self._cloud, pipeline.pool, pipeline.request
        again = [stage for stage in pipeline.live if not stage.once_per_request]
        held = []
        try:
            while len(selections) < count:
                held.append(selections[-1][0])
                cloud.count(held[-1], request, request.building, 1)
                pool.sync()
                for stage in again:
                    passes = stage.passes(pool, alive)
                    passed[stage] = passed[stage] & (passes >= alive)  # only hosts that it saw can fail it
                    alive = alive & passes
                passed[pipeline.capacity] = has_room = pipeline.capacity.passes(pool, alive)
                if not _any(usable := alive & has_room):
                    raise Refusal(self._reason(pipeline, passed, fitted=(len(selections), count)))
                selections.append(self._pick(pipeline, alive, usable))
        finally:
            for host in held:
                cloud.count(host, request, request.building, -1)

    def _pick(self, pipeline: Pipeline, alive: Mask, usable: Mask) -> Selection:
        weights = weighing.weigh(pipeline.pool, alive, pipeline.weighers)
        if self._subset_size == 1 and not self._shuffle:
            best = weighing.best(weights, usable)
            slot, tied = best.item(0), len(best)
        else:
            order = weighing.ranked(weights, alive, self._shuffle)
            subset = list(islice(order, self._subset_size))
            slot = next(slot for slot in chain([self._random.choice(subset)], subset, order) if usable[slot])
            tied = int(np.count_nonzero(usable & (abs(weights - weights[slot]) <= weighing.TIE)))
        return pipeline.pool.hosts[slot], tied - 1

    def _reason(self, pipeline: Pipeline, passed: dict[Stage, Mask], fitted: tuple[int, int] | None = None) -> str:
        pool, removals = pipeline.pool, list(pipeline.settled_removals)
        left = pool.everyone
        for stage, passes in passed.items():
            if hosts := pool.candidates(left > passes):
                removals.append(reasons.removal(stage, hosts))
                left = left & passes
        return reasons.no_valid_host(len(self._cloud.hosts), pipeline.request.demand, removals, fitted)


def _any(mask: Mask) -> bool:
    """`mask.any()`, at a fifth of the cost."""
    return len(mask) > 0 and mask.item(mask.argmax())
