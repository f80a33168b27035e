"""Running costly filters only on the hosts that decide.

A decision rests on the best hosts, and on those that set each weigher's scale. Whether any other host passes changes
nothing, so it stays in the running unchecked. A host that fails is dropped, and the next in line is checked.

Filters that ignore the request are needed at every decision, so the table runs them, as a screen, when a host changes.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from scheduler.engine import weighing
from scheduler.engine.pool import Pool
from scheduler.engine.run import Run
from scheduler.engine.stages import PASSES, UNTRIED, HostStage, Stage, sift
from scheduler.engine.table import Floats, Term
from scheduler.model.host import HostState
from scheduler.model.journal import Indices
from scheduler.model.request_spec import Mask

_ZERO = np.array(0.0)  # NumPy would otherwise convert it at every use


class UndecidedError(Exception):
    """Only running every filter on every host gives the answer: there is no valid host, or a weigher raises."""


class Shortcut(Struct, frozen=True):
    """How a request for one server gets through its last `length` stages."""

    length: int = 0
    at_once: Sequence[Stage] = ()
    waiting: Sequence[HostStage] = ()
    is_screened: bool = False  # the table has applied the rest

    @classmethod
    def of(cls, filters: list[Stage], weighers: list[tuple[Term, Hashable]], pool: Pool) -> "Shortcut":
        """Later stages and the weighers see the unchecked hosts too, so none of them may compare hosts."""
        later: list[HostStage] = []
        for stage in filters if all(term.judges_hosts_apart for term, _ in weighers) else ():
            if not stage.judges_hosts_apart:
                later.clear()
            elif isinstance(stage, HostStage) and stage.can_wait():
                later.append(stage)
        if not later:
            return cls()
        screen = [stage for stage in filters if isinstance(stage, HostStage) and stage.ignores_request]
        if pool.cloud.census.services:  # a build that is forced to one skips the filters, and still weighs its nodes
            screen.clear()
        if screen:
            pool.table.screen(_all_of(screen))
        last = filters[filters.index(later[0]) :]
        at_once = [stage for stage in last if stage not in later]
        return cls(len(last), at_once, [stage for stage in later if stage not in screen], bool(screen))

    def sift(self, pool: Pool, alive: Mask) -> Mask:
        """The hosts that have only the `waiting` stages left to pass."""
        if self.at_once:
            alive = sift(self.at_once, pool, alive)[1]
        if self.is_screened and pool.table.has_sunk:
            alive = pool.screened > _ZERO if alive is pool.everyone else alive & (pool.screened > _ZERO)
        if 1 not in alive.tobytes():
            raise UndecidedError
        return alive


def _all_of(stages: Sequence[HostStage]) -> Callable[[HostState], bool]:
    def may_pass(host: HostState) -> bool:
        try:
            for stage in stages:
                if stage.first_failure(host):
                    return False
        except Exception:  # such a stage cannot wait, so it has its turn
            pass
        return True

    return may_pass


class Postponed:
    """The checks that one decision has put off: those of the `waiting` stages."""

    def __init__(self, waiting: Sequence[HostStage], run: Run, alive: Mask) -> None:
        self._stages, self._run = waiting, run
        for stage in waiting:
            stage.forget_changed()
        # Less the hosts that are found to fail.
        self.alive = alive.copy()
        self._slots: Indices | None = None

    def lets_pass(self, slot: int) -> bool:
        if not self.alive[slot]:
            return False
        host = self._run.hosts[slot]
        for stage in self._stages:
            verdict = stage.verdicts[host.index]
            if (stage.judge(host) if verdict == UNTRIED else verdict) != PASSES:
                self.alive[slot] = False
                return False
        return True

    def highest(self, values: Floats, _: Mask) -> float:
        """Of the hosts that really pass. Often the overall best does, and no others need be looked at."""
        slot: Any = values.argmax()
        if self.lets_pass(slot) and math.isfinite(top := values.item(slot)):
            return float(top)
        return self._search(values)[1]

    def clear_leader(self, weights: Floats) -> int | None:
        """The best host that passes, unless one that may pass ties with it."""
        if self.lets_pass(slot := int(weights.argmax())) and weighing.leads(weights, slot):
            return slot
        slot, top, others = self._search(weights)
        return slot if others.item(others.argmax()) < top - weighing.TIE else None

    def _search(self, values: Floats) -> tuple[int, float, Floats]:
        """The best host that passes, its value, and the values of the others that are still in the running."""
        left = values[slots := self._in_the_running()]
        while len(left) and math.isfinite(top := left.item(at := left.argmax())):
            left[at] = -math.inf
            if self.lets_pass(slot := slots.item(at)):
                return slot, top, left
        raise UndecidedError

    def _in_the_running(self) -> Indices:
        """Without the hosts that are known to fail from earlier decisions."""
        if self._slots is None:
            for stage in self._stages:
                stage.drop_failed(self._run, self.alive)
            self._slots = self.alive.nonzero()[0]
        return self._slots

    def check_leaders(self, weights: Floats, count: int) -> None:
        """Until the best `count` hosts are known to pass, and all that tie with them."""
        left = self.alive.copy()
        while count > 0 and 1 in left.tobytes():
            passing = tier = weighing.tied(weights, left)
            for stage in self._stages:
                passing = passing & stage.passes(self._run, passing)
            self.alive &= passing | ~tier
            left ^= tier
            count -= int(np.count_nonzero(passing))
