"""The weighted sum of some rows of a pool, kept from one decision to the next where that pays."""

from typing import Any

import numpy as np

from scheduler.engine.table import Floats
from scheduler.model.journal import Indices, Journal

WORTH_KEEPING = 8000  # cells; fewer are summed anew more quickly than the changed ones are picked out
PATCHED_SHARE = 1 / 50


class Sums:
    """`rows` may end in a spare column, so that they are contiguous; `size` leaves it out."""

    def __init__(self, rows: Floats, size: int, slot_of: Indices, journal: Journal) -> None:
        self._rows, self._slot_of, self._journal = rows, slot_of, journal
        self._scales, self._all = np.zeros(len(rows)), np.zeros(rows.shape[1])
        self.scales: Any = self._scales.data  # one for each row; a memoryview stores a number faster than NumPy
        self._own: Floats = self._all[:size]
        self._most_patched = int(size * PATCHED_SHARE) if rows.size > WORTH_KEEPING else 0
        self._last: tuple[int, list[float] | None] = 0, None  # the journal's end and the scales

    def total(self) -> Floats:
        """Call this just after the pool's `sync`. Do not change the result; the next call does."""
        if self._most_patched:
            cursor, scales = self._last
            self._last = self._journal.end, self.scales.tolist()
            if scales == self._last[1] and self._journal.end - cursor <= self._most_patched:
                slots = self._slot_of[self._journal.since(cursor)]
                self._all[slots] = self._scales.dot(self._rows.take(slots, 1))
                return self._own
        self._scales.dot(self._rows, self._all)
        return self._own

    def total_within(self, span: slice) -> Floats:
        """As `total`, but entries outside the span mean nothing."""
        self._last = 0, None
        np.matmul(self._scales, self._rows[:, span], self._all[span])
        return self._own
