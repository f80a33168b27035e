"""Choosing hosts for the servers of one request: filter, weigh, pick, and again for the next."""

from itertools import islice
from random import Random

import numpy as np

from scheduler.conf.config import Config
from scheduler.engine import reasons, weighing
from scheduler.engine.pipeline import Pipeline
from scheduler.engine.stages import Stage
from scheduler.engine.table import Floats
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
        cloud, pool, request = self._cloud, pipeline.pool, pipeline.request
        selections: list[Selection] = []
        held: list[HostState] = []
        passed: dict[Stage, Mask] = {}
        alive = pool.everyone
        try:
            for member in range(count):
                layout, has_room = pool.sync(), None
                for stage in pipeline.live:
                    if member and stage is pipeline.capacity:
                        # Nova asks Placement once. A host that has filled up since is still filtered and weighed,
                        # and drops out only when its claim fails.
                        passed[stage] = has_room = stage.passes(pool, alive)
                    elif not member:
                        passed[stage] = stage.passes(pool, alive)
                        alive = alive & passed[stage]
                    elif not stage.once_per_request:
                        passes = stage.passes(pool, alive)
                        passed[stage] = passed[stage] & (passes | ~alive)
                        alive = alive & passes
                usable = alive if has_room is None else alive & has_room
                if not np.count_nonzero(usable):
                    raise Refusal(self._reason(pipeline, passed, member, count))
                slot, tied = self._pick(weighing.weigh(pool, layout, alive, pipeline.weighers), alive, usable)
                host = cloud.hosts[pool.indices.item(slot)]
                selections.append((host, tied))
                if member + 1 < count:
                    cloud.count(host, request, request.building, 1)
                    held.append(host)
        finally:
            for host in held:
                cloud.count(host, request, request.building, -1)
        return selections

    def _pick(self, weights: Floats, alive: Mask, usable: Mask) -> tuple[int, int]:
        best = weighing.best(weights, usable)
        slot = int(best.argmax())
        if self._subset_size > 1 or self._shuffle:
            order = weighing.ranked(weights, alive, self._shuffle)
            subset = list(islice(order, self._subset_size))
            drawn = self._random.choice(subset)
            slot = next(slot for slots in ([drawn], subset, order) for slot in slots if usable[slot])
            best = usable & (abs(weights - weights[slot]) <= weighing.TIE)
        return slot, int(np.count_nonzero(best)) - 1

    def _reason(self, pipeline: Pipeline, passed: dict[Stage, Mask], member: int, count: int) -> str:
        pool, removals = pipeline.pool, list(pipeline.settled_removals)
        left = pool.everyone
        for stage, passes in passed.items():
            if hosts := pool.candidates(left > passes):
                removals.append(reasons.removal(stage, hosts))
                left = left & passes
        return reasons.no_valid_host(len(self._cloud.hosts), pipeline.request.demand, removals, member, count)
