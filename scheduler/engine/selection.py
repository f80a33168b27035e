"""Choosing hosts for the servers of one request: filter, weigh, pick, and again for the next."""

from collections.abc import Callable, Iterator
from itertools import chain, islice
from random import Random

import numpy as np
from msgspec import Struct

from scheduler.conf.config import Config
from scheduler.engine import reasons, weighing
from scheduler.engine.holds import Holds
from scheduler.engine.pipeline import Compiler, Pipeline
from scheduler.engine.stages import Stage
from scheduler.engine.table import Floats
from scheduler.errors import Refusal
from scheduler.model.candidates import Mask
from scheduler.model.host import HostState
from scheduler.model.providers import Allocation


class Selection(Struct, gc=False):
    host: HostState
    tied: int  # other hosts that were as good
    allocation: Allocation | None = None  # None in a plain pipeline


Pick = tuple[int, int]  # a slot, and how many others were as good
NO_VALID_HOST = "no-valid-host"
Witness = Callable[[Holds], None]  # is called before each server after the first, with the earlier ones held


class Selector:
    def __init__(self, config: Config, random: Random) -> None:
        options = config.conf.filter_scheduler
        self.witness: Witness | None = None
        self.explains = True  # a study that tries many times may save itself the wording
        self._random = random
        self._subset_size: int = options.host_subset_size
        self._shuffle = random if options.shuffle_best_same_weighed_hosts else None
        self._takes_the_best = self._subset_size == 1 and not self._shuffle
        self._alternates: int = config.conf.scheduler.max_attempts - 1

    def select(self, compiler: Compiler, pipeline: Pipeline, count: int) -> tuple[list[Selection], list[HostState]]:
        """A host for each server, and alternates for them all; or a `Refusal`. The cloud is left as it was."""
        pool = pipeline.pool
        (slot, tied), weights, passed, alive = self.first_turn(pipeline, count)
        if count > 1:
            with Holds(pipeline) as holds:
                return self._select_more(compiler, holds, (slot, tied), passed, alive)
        host = pool.hosts[slot]
        if pipeline.is_plain:
            return [Selection(host, tied)], []
        others = (pool.hosts[other] for other in weighing.ranked(weights, alive, self._shuffle) if other != slot)
        return [Selection(host, tied, pipeline.allocate(host))], list(islice(others, self._alternates))

    def first_turn(self, pipeline: Pipeline, count: int) -> tuple[Pick, Floats, dict[Stage, Mask], Mask]:
        """The choice for the first server, the weights, who passed each stage, and who passed them all."""
        pool = pipeline.pool
        pool.sync()
        pool.turn = 0, count, None
        passed: dict[Stage, Mask] = {}
        alive = everyone = pool.everyone
        for stage in pipeline.live:
            passed[stage] = passes = stage.passes(pool, alive)
            if passes is not everyone:
                alive = passes if alive is everyone else alive & passes
        if not _any(alive):
            raise Refusal(_reason(pipeline, passed) if self.explains else "", NO_VALID_HOST)
        pick, weights = self._choose(pipeline, alive, alive)
        return pick, weights, passed, alive

    def _select_more(
        self, compiler: Compiler, holds: Holds, pick: Pick, passed: dict[Stage, Mask], alive: Mask
    ) -> tuple[list[Selection], list[HostState]]:
        """Nova asks Placement once. A host that has since filled up is still filtered and weighed with the rest."""
        pipeline, selections = holds.pipeline, list[Selection]()
        pool, count = pipeline.pool, pipeline.pool.turn[1]
        while True:
            slot, tied = pick
            selections.append(Selection(pool.hosts[slot], tied, holds.add(slot)))
            if len(selections) == count and not self._alternates:
                return selections, []
            pool.sync()
            pool.turn = len(selections), count, pool.hosts[slot].index if len(selections) == count else None
            if self.witness and len(selections) < count:
                self.witness(holds)
            for stage in compiler.filters_for(pipeline, holds.guest):
                passes = stage.passes(pool, alive)
                passed[stage] = passed.get(stage, pool.everyone) & (passes >= alive)  # only those that it saw fail it
                alive = alive & passes
            if len(selections) == count:
                break
            passed[pipeline.room] = has_room = pipeline.room.passes(pool, alive)
            passed[holds] = holds.passes(pool, alive)
            if not _any(usable := alive & has_room & passed[holds]):
                raise Refusal(_reason(pipeline, passed, fitted=(len(selections), count)), NO_VALID_HOST)
            pick, _ = self._choose(pipeline, alive, usable)
        if not _any(alive):
            return selections, []
        chosen = {selection.host for selection in selections}
        order = self._order(weighing.weigh(pool, alive, pipeline.weighers), alive)  # a weigher may crash even now
        others = (pool.hosts[slot] for slot in order if pool.hosts[slot] not in chosen)
        return selections, [] if pipeline.is_plain else list(islice(others, self._alternates))

    def _choose(self, pipeline: Pipeline, alive: Mask, usable: Mask) -> tuple[Pick, Floats]:
        """Weigh the hosts that are alive, and pick one of those that are usable."""
        is_everyone = usable is pipeline.pool.everyone
        span = None if is_everyone else weighing.narrow_span(alive)
        weights = weighing.weigh(pipeline.pool, alive, pipeline.weighers, span)
        if not self._takes_the_best:
            slot = next(slot for slot in self._order(weights, alive) if usable[slot])
            return (slot, int(np.count_nonzero(usable & (abs(weights - weights[slot]) <= weighing.TIE))) - 1), weights
        if not span:
            return weighing.winner(weights, usable, is_everyone), weights
        slot, tied = weighing.winner(weights[span], usable[span], False)
        return (span.start + slot, tied), weights

    def _order(self, weights: Floats, alive: Mask) -> Iterator[int]:
        """One of the best at random, then the rest from the best down."""
        order = weighing.ranked(weights, alive, self._shuffle)
        subset = list(islice(order, self._subset_size))
        return chain([subset.pop(self._random.randrange(len(subset)))], subset, order)


def _reason(pipeline: Pipeline, passed: dict[Stage, Mask], fitted: tuple[int, int] | None = None) -> str:
    pool, removals = pipeline.pool, list(pipeline.settled_removals)
    left = pool.everyone
    for stage, passes in passed.items():
        if hosts := pool.candidates(left > passes):
            removals.append(reasons.removal(stage, hosts))
            left = left & passes
    return reasons.no_valid_host(len(pool.cloud.hosts), pipeline.request.needs.queries[0].demand, removals, fitted)


def _any(mask: Mask) -> bool:
    """`mask.any()`, at a tenth of the cost."""
    return 1 in mask.tobytes()
