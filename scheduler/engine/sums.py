"""The weighted sum of some rows of a pool, kept from one decision to the next where that pays."""

from typing import Any

import numpy as np

from scheduler.engine.table import Floats
from scheduler.model.journal import Indices, Journal

WORTH_KEEPING = 8000  # cells; fewer are summed anew more quickly than the changed ones are picked out
PATCHED_SHARE = 1 / 50


class Sums:
    """`rows` may end in a spare column, so that they are contiguous; `size` leaves it out."""

    def __init__(self, rows: Floats, size: int) -> None:
        self._rows, self._scales, self._all = rows, np.zeros(len(rows)), np.zeros(rows.shape[1])
        self.scales: Any = self._scales.data  # one for each row; a memoryview stores a number faster than NumPy
        self._own: Floats = self._all[:size]
        # `dot` starts sooner, but copies rows that are not contiguous.
        self._multiply: Any = np.ndarray.dot if rows.flags.c_contiguous else np.matmul

    def total(self) -> Floats:
        """Call this just after the pool's `sync`. Do not change the result; the next call does."""
        self._multiply(self._scales, self._rows, self._all)
        return self._own


class _KeptSums(Sums):
    """While the scales stay the same, it redoes only the hosts that changed."""

    def __init__(self, rows: Floats, size: int, slot_of: Indices, journal: Journal) -> None:
        super().__init__(rows, size)
        self._slot_of, self._journal, self._most_patched = slot_of, journal, int(size * PATCHED_SHARE)
        self._last: tuple[int, list[float] | None] = 0, None  # the journal's end and the scales

    def total(self) -> Floats:
        cursor, scales = self._last
        self._last = self._journal.end, self.scales.tolist()
        if scales == self._last[1] and self._journal.end - cursor <= self._most_patched:
            slots = self._slot_of[self._journal.since(cursor)]
            self._all[slots] = self._scales.dot(self._rows.take(slots, 1, None, "clip"))
        else:
            self._scales.dot(self._rows, self._all)
        return self._own


def kept_sums(rows: Floats, size: int, slot_of: Indices, journal: Journal) -> Sums:
    return _KeptSums(rows, size, slot_of, journal) if rows.size > WORTH_KEEPING else Sums(rows, size)
