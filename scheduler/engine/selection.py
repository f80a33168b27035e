"""Choosing hosts for the servers of one request: filter, weigh, pick, and again for the next."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, tee
from random import Random

import numpy as np
from msgspec import Struct

from scheduler.conf.config import Config
from scheduler.engine import weighing
from scheduler.engine.compiler import Compiler
from scheduler.engine.pipeline import Pipeline
from scheduler.engine.postponing import Postponed, Shortcut, UndecidedError
from scheduler.engine.refusing import no_valid_host
from scheduler.engine.reservations import Reservations
from scheduler.engine.run import Run
from scheduler.engine.stages import HostStage, Passed, Stage, sift
from scheduler.engine.table import Floats
from scheduler.errors import CannotTell
from scheduler.model.candidates import Turn
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.providers import Allocation
from scheduler.model.refusal import NO_VALID_HOST, Refused, refuse
from scheduler.model.request_spec import Mask, RequestSpec


class Selection(Struct, gc=False):
    """The scheduler's choice for one server."""

    host: HostState
    tied: int  # other hosts that were as good
    allocation: Allocation
    fitted_hardware: set[str]  # with "numa", the compute holds each node to the host's ratios
    is_certain: bool = False  # the compute has nothing to claim or check that the scheduler has not seen
    # For when the compute turns it away. Each is allocated as it is reached.
    alternates: Iterator["Selection"] = iter(())


Pick = tuple[int, int]  # a slot, and how many others were as good
Witness = Callable[[Reservations], None]  # is called before each server after the first


class Selector:
    def __init__(self, cloud: Cloud, config: Config, compiler: Compiler) -> None:
        options = config.conf.filter_scheduler
        self._cloud, self._compiler = cloud, compiler
        self._subset_size: int = options.host_subset_size
        self._shuffles: bool = options.shuffle_best_same_weighed_hosts
        self._takes_the_best = self._subset_size == 1 and not self._shuffles
        self._alternates: int = config.conf.scheduler.max_attempts - 1

    def select(
        self, pipeline: Pipeline, spec: RequestSpec, brief: bool = False, witness: Witness | None = None
    ) -> list[Selection]:
        pool, shortcut = pipeline.pool, pipeline.shortcut
        if not shortcut:
            shortcut = pipeline.shortcut = Shortcut.of(pipeline.filters, pipeline.weighers, pool)
        stages, alive = pipeline.start(spec), pool.everyone
        earlier: Passed | None = None
        if shortcut.length and spec.num_instances == 1:
            # The stages before the shortcut run only once, since one may keep state or draw at random.
            first = len(stages) - shortcut.length
            (earlier, alive), stages = sift(stages[:first], pool, alive), stages[first:]
            # A stage that raises may have seen a host that Nova would have dropped before.
            try:
                return self._select_one(pipeline, shortcut.sift(pool, alive), shortcut.waiting)
            except (UndecidedError, Refused, CannotTell):
                pass
        passed, alive = sift(stages, pool, alive)
        if not (pool.hosts if alive is pool.everyone else _any(alive)):
            passed = earlier | passed if earlier else passed
            raise refuse(NO_VALID_HOST, "", "scheduler") if brief else no_valid_host(pipeline, passed)
        if spec.num_instances == 1:
            return self._select_one(pipeline, alive)
        with Reservations(pipeline) as reservations:
            return self._select_more(reservations, passed, alive, witness)

    def _select_one(self, pipeline: Pipeline, alive: Mask, waiting: Sequence[HostStage] = ()) -> list[Selection]:
        """The hosts that are `alive` have yet to pass the `waiting` stages."""
        run: Run = pipeline.pool
        spec, passes = run.turn.spec, None
        if spec.requested_destination and not spec.any_node:  # Nova does not weigh a lone host
            weights, slot, tied = np.zeros(len(alive)), int(alive.argmax()), 0
        else:
            if alive is not run.everyone:
                run, alive = pipeline.pool.narrowed(alive)
            if waiting:
                postponed = Postponed(waiting, run, alive)
                alive, passes = postponed.alive, postponed.lets_pass
                weights = weighing.weigh(run, alive, pipeline.weighers, postponed.highest)
                slot, tied = self._pick_lazily(weights, postponed)
            else:
                weights = weighing.weigh(run, alive, pipeline.weighers)
                slot, tied = self._pick(weights, alive, alive)
        host = run.hosts[slot]
        allocation = pipeline.allocation if pipeline.is_plain else pipeline.allocate(host) or pipeline.allocation
        if pipeline.has_hardware or (spec.request.group and (spec.instance or spec.is_forced or spec.is_concurrent)):
            alternates = self._alternates_to(host, pipeline, run, spec, weights.copy(), alive, passes)
            return [Selection(host, tied, allocation, pipeline.fitted_hardware, False, alternates)]
        return [Selection(host, tied, allocation, pipeline.fitted_hardware, True)]

    def _alternates_to(
        self,
        host: HostState,
        pipeline: Pipeline,
        run: Run,
        spec: RequestSpec,
        weights: Floats,
        alive: Mask,
        passes: Callable[[int], bool] | None,
    ) -> Iterator[Selection]:
        """Few builds need any, so they are ranked only when the first is asked for."""
        order = weighing.ranked(weights, _in_cell_of(host, run, alive), self._shuffler())
        passing = filter(passes, order) if passes else order
        yield from _allocated(pipeline, self._alternate_hosts(run, spec, passing, {host}))

    def _select_more(
        self, reservations: Reservations, passed: Passed, alive: Mask, witness: Witness | None
    ) -> list[Selection]:
        """Nova asks Placement once. A host that has since filled up is still filtered and weighed with the rest."""
        pipeline, selections = reservations.pipeline, list[Selection]()
        pool, spec = pipeline.pool, pipeline.pool.turn.spec
        assert pipeline.room
        usable = alive
        while True:
            slot, tied = self._choose(pipeline, alive, usable)
            selections.append(Selection(pool.hosts[slot], tied, reservations.add(slot), pipeline.fitted_hardware))
            is_last = len(selections) == spec.num_instances
            if is_last and not self._alternates:
                return selections
            pool.sync()
            pool.turn = Turn(spec, len(selections), pool.hosts[slot].index if is_last else None)
            if witness and not is_last:
                witness(reservations)
            alive = _sift_again(pipeline, self._compiler.later_filters(pipeline, reservations.guest), alive, passed)
            if is_last:
                break
            usable = _sift_again(pipeline, [pipeline.room, reservations], alive, passed)
            if not _any(usable):
                raise no_valid_host(pipeline, passed)
        if _any(alive):
            weights = weighing.weigh(pool, alive, pipeline.weighers)  # a weigher may crash even now
            order, chosen = self._order(weights, alive), {selection.host for selection in selections}
            by_cell: dict[str, list[HostState]] = {}
            # Where nodes share a service, the compute may find a breach of the policy that the filter did not.
            may_breach = spec.request.group and (spec.is_concurrent or self._cloud.census.services)
            is_certain = pipeline.is_plain and not may_breach
            for selection in () if is_certain else selections:
                if (cell := selection.host.profile.cell) not in by_cell:
                    order, own = tee(order)
                    in_cell = (slot for slot in own if pool.hosts[slot].profile.cell == cell)
                    by_cell[cell] = self._alternate_hosts(pool, spec, in_cell, chosen)
                selection.alternates = _allocated(pipeline, by_cell[cell])
        return selections

    def _choose(self, pipeline: Pipeline, alive: Mask, usable: Mask) -> Pick:
        """Weigh the hosts that are alive, and pick one of those that are usable."""
        if (spec := pipeline.pool.turn.spec).requested_destination and not spec.any_node:
            return int(usable.argmax()), 0
        run, alive = pipeline.pool.narrowed(alive)
        slot, tied = self._pick(weighing.weigh(run, alive, pipeline.weighers), alive, usable[run.span])
        return run.span.start + slot, tied

    def _pick_lazily(self, weights: Floats, postponed: Postponed) -> Pick:
        if self._takes_the_best and (slot := postponed.clear_leader(weights)) is not None:
            return slot, 0
        postponed.check_leaders(weights, self._subset_size)
        return self._pick(weights, postponed.alive, postponed.alive)

    def _pick(self, weights: Floats, alive: Mask, usable: Mask) -> Pick:
        return weighing.winner(weights, usable) if self._takes_the_best else self._draw(weights, alive, usable)

    def _draw(self, weights: Floats, alive: Mask, usable: Mask) -> Pick:
        slot = next(slot for slot in self._order(weights, alive) if usable[slot])
        return slot, int(np.count_nonzero(usable & (abs(weights - weights[slot]) <= weighing.TIE))) - 1

    def _order(self, weights: Floats, alive: Mask) -> Iterator[int]:
        """One of the best at random, then the rest from the best down."""
        order = weighing.ranked(weights, alive, self._shuffler())
        subset = list(islice(order, self._subset_size))
        first = 0 if self._takes_the_best else self._cloud.random().randrange(len(subset))
        return chain([subset.pop(first)], subset, order)

    def _shuffler(self) -> Random | None:
        return self._cloud.random() if self._shuffles else None

    def _alternate_hosts(
        self, run: Run, spec: RequestSpec, order: Iterator[int], chosen: set[HostState]
    ) -> list[HostState]:
        if spec.is_forced:  # such a build is never tried again
            return []
        hosts = map(run.hosts.__getitem__, order)
        return list(islice((host for host in hosts if host not in chosen), self._alternates))


def _sift_again(pipeline: Pipeline, stages: list[Stage], alive: Mask, passed: Passed) -> Mask:
    """Adds to `passed`, where only the hosts that a stage has seen can have failed it."""
    for stage in stages:
        _, left = pipeline.sift([stage], alive)
        if left is not alive:
            passed[stage], alive = passed.get(stage, pipeline.pool.everyone) & (left | ~alive), left
    return alive


def _in_cell_of(host: HostState, run: Run, hosts: Mask) -> Mask:
    """A cell's conductor retries a build, and cannot reach the computes of another."""
    return hosts & run.part_of(run.cloud.profiles.cells[host.profile.cell])


def _allocated(pipeline: Pipeline, hosts: list[HostState]) -> Iterator[Selection]:
    for host in hosts:
        if allocation := pipeline.allocate(host):
            yield Selection(host, 0, allocation, pipeline.fitted_hardware)


def _any(mask: Mask) -> bool:
    """`mask.any()`, at a tenth of the cost."""
    return 1 in mask.tobytes()
