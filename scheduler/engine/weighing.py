"""Nova's arithmetic for weights, and the order of hosts that follows from them."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from random import Random

import numpy as np

from scheduler.engine.plugin_calls import blame
from scheduler.engine.run import Run
from scheduler.engine.table import Floats, Term
from scheduler.errors import CannotTell
from scheduler.model.journal import Indices
from scheduler.model.request_spec import Mask
from scheduler.plugin import ColumnWeigher, HostWeigher

TIE = 1e-9
MOST_OFFSET = 1000  # a larger constant in the weights would round away differences near TIE

Extreme = Callable[[Floats, Mask], float]


def highest(values: Floats, alive: Mask) -> float:
    """The overall best is usually alive, and finding it is several times quicker than a masked maximum."""
    slot = values.argmax()
    if not alive[slot]:
        values = values[alive.nonzero()[0]]  # unlike indexing by the mask, no slower for a ragged one
        slot = values.argmax()
    top: float = values.item(slot)
    return top


def weigh(run: Run, alive: Mask, for_request: Sequence[tuple[Term, Hashable]], highest: Extreme = highest) -> Floats:
    """Weights of the run's hosts, less a constant. Scales are set by the `alive` ones; the others mean nothing."""
    scales, separate = run.sums.scales, run.separate_rows
    for row, multiplier, raw, cells in run.fused_rows:
        top = cells[raw.argmax()] if alive is run.everyone else highest(raw, alive)
        scales[row] = multiplier / top if top else 0.0
    for row, term, raw, negated in run.ranged_rows:
        low, high = -highest(negated, alive), highest(raw, alive)
        scales[row] = scale = term.multiplier / (high - low) if high != low else 0.0
        if not abs(low * scale) < MOST_OFFSET:
            scales[row], separate = 0.0, [*separate, (term, raw)]
    weights = run.sums.total()
    if (separate or for_request) and _has_several(alive):  # Nova does not weigh a lone host
        for term, raw in separate:
            weights = weights + normalised(term, raw, run, alive, highest, multiplier_of(term, run))
        for term, wanted in for_request:
            raw, multipliers = for_one_request(term, wanted, run, alive)
            weights = weights + normalised(term, raw, run, alive, highest, multipliers)
    return weights


def _has_several(mask: Mask) -> bool:
    cells = mask.tobytes()
    return cells.find(1) != cells.rfind(1)


def normalised(
    term: Term, raw: Floats, run: Run, alive: Mask, highest: Extreme = highest, multiplier: Floats | float = 1
) -> Floats | float:
    """Raw values scaled to 0..1, and multiplied."""
    weigher, top = term.weigher, highest(raw, alive)
    if math.isnan(top):
        _raise_again(term, run, alive & np.isnan(raw))
    low = -highest(-raw, alive) if weigher.minval is None else weigher.minval
    high = top if weigher.maxval is None else weigher.maxval
    return 0.0 if low == high else (raw - low) * (multiplier / (high - low))


def multiplier_of(term: Term, run: Run) -> Floats | float:
    return term.multiplier if term.multipliers is None else run.part_of(term.multipliers)


def for_one_request(term: Term, wanted: Hashable, run: Run, alive: Mask) -> tuple[Floats, Floats | float]:
    """A request's own raw values, and their multiplier."""
    weigher, hosts = term.weigher, run.candidates(alive)
    assert isinstance(weigher, ColumnWeigher)
    raw, multiplier = np.empty(len(hosts)), multiplier_of(term, run)
    try:
        raw[:] = weigher.weigh(hosts, wanted)
        raw = run.spread(raw, alive)
        if (own := weigher.multipliers(hosts)) is not None:
            multiplier = np.zeros(len(alive))
            multiplier[alive] = own
    except Exception as error:
        raise blame(weigher, error) from error
    unbounded = weigher.minval is weigher.maxval is None or not weigher.clamped
    return raw if unbounded else raw.clip(term.floor, term.ceiling), multiplier


def _raise_again(term: Term, run: Run, broken: Mask) -> None:
    host = next(iter(run.candidates(broken)))
    try:
        if isinstance(term.weigher, HostWeigher):
            float(term.weigher.weigh(host))
        raise ValueError("the weight is not a number")
    except Exception as error:
        raise blame(term.weigher, error, host.name) from error


def best(weights: Floats, among: Mask) -> Indices:
    """The slots of the hosts that tie for first place."""
    return tied(weights, among).nonzero()[0]


def winner(weights: Floats, among: Mask) -> tuple[int, int]:
    """The first of `best`, and how many others there are, without listing them."""
    if among[slot := int(weights.argmax())] and leads(weights, slot):
        return slot, 0
    mask = tied(weights, among)
    return int(mask.argmax()), int(np.count_nonzero(mask)) - 1


def leads(weights: Floats, slot: int) -> bool:
    """Whether no other host comes near. Most winners are clear, and this is quicker than comparing every weight."""
    top, weights[slot] = weights.item(slot), -math.inf
    second, weights[slot] = weights.item(weights.argmax()), top
    is_clear: bool = second < top - TIE
    return is_clear


def tied(weights: Floats, among: Mask) -> Mask:
    """As `best`, but a mask."""
    if math.isnan(top := highest(weights, among)):
        raise CannotTell("a weight is not a number, so Nova's order of hosts is arbitrary; is a ratio infinite?")
    return (weights >= top - TIE) & among


def ranked(weights: Floats, among: Mask, shuffle: Random | None = None) -> Iterator[int]:
    """Slots from best to worst, found as they are asked for. Ties go by file order, or at the top by `shuffle`."""
    left = among.copy()
    while left.any():
        slots = best(weights, left)
        left[slots] = False
        order = slots.tolist()
        if shuffle:
            shuffle.shuffle(order)
            shuffle = None
        yield from order
