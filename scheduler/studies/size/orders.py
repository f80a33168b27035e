"""The search for the cheapest order. Estimates and exchanges only propose; an attempt judges every order.

It buys for what is refused until all fits, takes away what can be spared, and then tries cheaper mixes.
"""

from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from itertools import permutations
from typing import TypeVar

import numpy as np

from scheduler.errors import BadInput
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask
from scheduler.studies.grouping import grouped
from scheduler.studies.size.attempt import NEAR_MISS, AttemptResult, Excuse, Shortfall
from scheduler.studies.size.kinds import Kinds, Order

MAX_ADDED = 16_384  #: Hosts of one kind in an order
EFFORT = 100_000  # in boots and moves, for making a mixed order cheaper
MIN_ATTEMPTS = 12  # at that, however large the cloud
MAX_ORDERS = 200_000  # up to so many, all cheaper orders are considered
LEAST_RAISE = 25  # a kind is raised by at least one in so many, so that a large order takes no more attempts
PATIENCE = 2  # times that a kind is raised by the estimate, before the steps begin to double

Result = TypeVar("Result")
Run = Callable[[Excuse, bool], AttemptResult]  # makes an attempt, thorough or not
Steps = Generator[Order, Run, Result]  # names an order, and is given the means to try it


class OrderSearch:
    """The search for one workload. It yields each order to try, so that searches can share the adding of hosts."""

    def __init__(self, kinds: Kinds, allowed: Mask, starts: Sequence[Order] = (), mixes: bool = True) -> None:
        """`starts` are orders worth a try. Without `mixes`, no kind is exchanged for another."""
        self._kinds, self._allowed, self._starts, self._mixes = kinds, allowed, starts, mixes
        self.order, self.outcome = np.zeros(len(allowed), np.int64), AttemptResult()
        self._helping: dict[Hashable, Mask] = {}  # the kinds that may yet cure each shortfall
        self._masks: dict[bytes, Mask] = {}  # shortfalls may be as many as servers, so equal masks are kept once
        self._misjudged: set[Hashable] = set()  # those of which an empty host did not take what the sample's did
        self._cured: set[Hashable] = set()  # the refused boots that some order has placed
        self._failed: set[bytes] = set()
        self._far_off = np.empty((0, len(allowed)), np.int64)  # failed orders, of which no part need be tried
        self._last_raise = self.order
        self._attempts = self._effort = 0

    def steps(self) -> Steps[None]:
        retried: set[Hashable] = set()
        while (yield from self._grow()):  # hosts were bought in vain, so start again with what that showed
            self.order = np.zeros_like(self.order)
            # Those hosts may have undone a cure, as by pushing others past Placement's limit on candidates.
            for key in (self._cured & self._misjudged) - retried:
                del self._helping[key]
                self._misjudged.remove(key)
                retried.add(key)
        steps = self._last_raise // 2
        for start in sorted(self._starts, key=self._cost):
            if self._cost(start) < self._cost(self.order) and (yield from self._adopt(start)):
                steps[:] = 0
        yield from self._trim(steps)
        while self._mixes and (yield from self._exchange()):
            yield from self._trim()

    def _cost(self, order: Order) -> float:
        return float(self._kinds.prices @ order)

    def _grow(self) -> Steps[bool]:
        """Buys until all fits that can. Says whether it has bought hosts in vain."""
        raised, known = np.zeros_like(self.order), len(self._misjudged)
        self._failed, self._far_off = set(), self._far_off[:0]
        earlier: set[Hashable] = set()
        while not (outcome := (yield self.order)(self._is_hopeless, True)).fits:
            self._note_failure(self.order, outcome)
            refused = {each.key for each in outcome.shortfalls if each.servers and not each.lost}
            self._cured, earlier = self._cured | (earlier - refused), refused
            curable = [each for each in outcome.shortfalls if self._helping[each.key].any()]
            # Losses do not happen together, so the same hosts serve for each.
            more = np.max([self._estimate(each) for each in grouped((s.lost, s) for s in curable).values()], axis=0)
            if (at_limit := (more > 0) & (self.order >= MAX_ADDED)).any():
                like = self._kinds.names[at_limit.argmax()]
                raise BadInput(f"the limit of {MAX_ADDED:,} new hosts like {like} is not enough. {curable[0]}")
            raised += more > 0
            more = np.maximum(more, (more > 0) * self.order // LEAST_RAISE) << (raised - PATIENCE).clip(0)
            self.order, self._last_raise = (self.order + more).clip(max=MAX_ADDED), more * (raised > 1)
        self.outcome = outcome
        return len(self._misjudged) > known and bool(self.order.any())

    def _fit(self, shortfall: Shortfall) -> Order | None:
        return self._kinds.fit(shortfall.request, bool(shortfall.lost)) if shortfall.request else None

    def _is_hopeless(self, shortfall: Shortfall) -> bool:
        if (helping := self._helping.get(shortfall.key)) is None:
            fit = self._fit(shortfall)
            helping = self._allowed if fit is None else self._allowed & (fit > 0)
            if shortfall.on_full_pools:
                helping = helping & self._kinds.reach(shortfall.on_full_pools)
        if (helping & shortfall.in_vain).any():
            self._misjudged.add(shortfall.key)
        helping = helping & np.logical_not(shortfall.in_vain)
        self._helping[shortfall.key] = self._masks.setdefault(helping.tobytes(), helping)
        return not helping.any()

    def _estimate(self, shortfalls: list[Shortfall]) -> Order:
        """The hosts to buy for these shortfalls. Where the sample is no guide, one more of each kind that may help."""
        blind, wanted = np.zeros_like(self.order), list[tuple[Request, int, Order]]()
        for each in shortfalls:
            if each.request and each.key not in self._misjudged and (fit := self._fit(each)) is not None:
                wanted.append((each.request, len(each.servers), fit * self._helping[each.key]))
            else:
                blind |= self._helping[each.key]
        return np.maximum(blind, self._kinds.estimate(wanted))

    def _adopt(self, order: Order) -> Steps[bool]:
        """Takes the order if it does all that the best so far does."""
        if self._is_spent() or order.tobytes() in self._failed:
            return False
        excused = {each.key for each in self.outcome.shortfalls}
        outcome = (yield order)(lambda shortfall: shortfall.key in excused, False)
        self._attempts, self._effort = self._attempts + 1, self._effort + outcome.effort
        if outcome.fits:
            self.order, self.outcome = order, outcome
        else:
            self._note_failure(order, outcome)
        return outcome.fits

    def _is_spent(self) -> bool:
        return self._effort > EFFORT and self._attempts >= MIN_ATTEMPTS and int(self._allowed.sum()) > 1

    def _trim(self, steps: Order | None = None) -> Steps[None]:
        """Takes hosts away until none can be spared. A kind's step doubles until it fails, and is then halved."""
        before, steps = None, np.zeros_like(self.order) if steps is None else steps
        while before is not self.order:
            before = self.order
            for kind in sorted(before.nonzero()[0], key=lambda kind: (-steps[kind], -self._kinds.prices[kind])):
                step, is_rising, steps[kind] = max(steps[kind], 1), not steps[kind], 0
                while step := min(step, self.order[kind]):
                    fewer = self.order.copy()
                    fewer[kind] -= step
                    is_rising &= yield from self._adopt(fewer)
                    step = 2 * step if is_rising else step // 2

    def _exchange(self) -> Steps[bool]:
        for order in self._cheaper():
            if self._is_spent():
                break
            if not (order <= self._far_off).all(axis=1).any() and (yield from self._adopt(order)):
                return True
        return False

    def _note_failure(self, order: Order, outcome: AttemptResult) -> None:
        self._failed.add(order.tobytes())
        if outcome.missed > NEAR_MISS:
            self._far_off = np.vstack([self._far_off, order])

    def _cheaper(self) -> Iterator[Order]:
        """Orders that cost just less: one kind for another, in ever smaller amounts, then all, the nearest first."""
        if not self.order.any():
            return
        best, prices, limit = self.order, self._kinds.prices, self._cost(self.order) * (1 - 1e-9)
        most = min(MAX_ADDED, 8 * best.sum())  # of one kind, however cheap
        rivals = {each.tobytes(): each.nonzero()[0].tolist() for each in self._helping.values()}.values()
        pairs = sorted({pair for kinds in rivals for pair in permutations(kinds, 2) if best[pair[0]]})
        for halvings in range(int(best.max()).bit_length()):
            for old, new in pairs:
                order = best.copy()
                order[old] -= max(best[old] >> halvings, 1)
                order[new] = min(order[new] + (limit - self._cost(order)) // prices[new], most)
                yield order
        useful = sorted({kind for kinds in rivals for kind in kinds} | set(best.nonzero()[0].tolist()))
        counts = np.minimum(limit // prices[useful], most).astype(np.int64) + 1
        if np.log(counts).sum() <= np.log(MAX_ORDERS) and len(useful) <= np.log2(MAX_ORDERS):
            grid = np.indices(counts.tolist()).reshape(len(useful), -1).T
            left = limit - grid @ prices[useful]
            grid, left = grid[left >= 0], left[left >= 0]
            # Those to which nothing can be added come first, as the failure of one rules out many.
            for row in grid[np.lexsort((abs(grid - best[useful]) @ prices[useful], left // prices[useful].min()))]:
                order = np.zeros_like(best)
                order[useful] = row
                yield order
