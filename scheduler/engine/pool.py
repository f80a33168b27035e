"""The hosts that a kind of request can ever use, with their part of the table packed side by side."""

import numpy as np

from scheduler.engine.table import Floats, Layout, Table
from scheduler.model.candidates import Candidates, Mask
from scheduler.model.cloud import Cloud


class Pool:
    """Masks and weights during a decision have one entry for each host of the pool, in the cloud file's order."""

    layout: Layout | None = None
    free: dict[str, Floats]
    raw: list[Floats]  # a row for each of the layout's weighers
    fused: Floats

    def __init__(self, cloud: Cloud, table: Table, members: Mask) -> None:
        self.cloud = cloud
        self.indices = members.nonzero()[0]
        self.everyone: Mask = np.ones(len(self.indices), bool)
        self._table = table
        self._journal = cloud.journal
        self._cursor = 0
        # Changes to other hosts go to one spare column, which is quicker than sorting them out.
        self._slot_of = np.full(len(members), len(self.indices))
        self._slot_of[self.indices] = np.arange(len(self.indices))

    def candidates(self, alive: Mask) -> Candidates:
        return Candidates(self.cloud, self.indices[alive])

    def sync(self) -> Layout:
        """Copy in what has changed since the pool was last used."""
        table, journal = self._table, self._journal
        table.refresh()
        if self.layout is not table.layout:
            self._lay_out(table.layout)
        elif journal.end - self._cursor > len(self.indices) // 2:
            self._block[:, :-1] = table.matrix.take(self.indices, axis=1)
        else:
            changed = journal.since(self._cursor)
            self._block[:, self._slot_of.take(changed)] = table.matrix.take(changed, axis=1)
        self._cursor = journal.end
        return table.layout

    def _lay_out(self, layout: Layout) -> None:
        self.layout = layout
        self._block = np.zeros((len(self._table.matrix), len(self.indices) + 1))
        self._block[:, :-1] = self._table.matrix.take(self.indices, axis=1)
        rows, weighers = list(self._block[:, :-1]), len(layout.fused) + len(layout.separate)
        self.fused = self._block[: len(layout.fused)]  # with the spare column, so that it is contiguous
        self.raw = rows[:weighers]
        self.free = dict(zip(layout.resource_classes, rows[weighers:], strict=True))
