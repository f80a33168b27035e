"""The hosts that a kind of request can ever use, with their part of the table packed side by side."""

import numpy as np

from scheduler.engine.run import Run
from scheduler.engine.sums import Sums, kept_sums
from scheduler.engine.table import Floats, Layout, Table
from scheduler.model.cloud import Cloud
from scheduler.model.request_spec import Mask

FEW = 4  # changes; up to this many are copied more quickly one by one
WORTH_PATCHING = 500  # hosts; so many are copied in the time that it takes to pick out the changed ones
WORTH_NARROWING = 2000  # hosts
CACHED_RUNS = 64


class Pool(Run):
    free: dict[str, Floats]
    screened: Floats

    def __init__(self, cloud: Cloud, table: Table, members: Mask) -> None:
        indices = members.nonzero()[0]
        super().__init__(cloud, indices, list(map(cloud.hosts.__getitem__, indices.tolist())), slice(0, None))
        self.table = table
        self._journal = cloud.journal
        self._layout: Layout | None = None
        self._cursor = 0
        self._most_patched = max((len(indices) - WORTH_PATCHING) // 8, 1)  # changes; past that, a fresh copy is quicker
        # Changes to other hosts go to one spare column, which is quicker than sorting them out.
        self._slot_of = np.full(len(members), len(indices))
        self._slot_of[indices] = np.arange(len(indices))
        self.slots = self._slot_of.data  # by index
        self._sources = np.append(indices, 0)  # of each column
        self._last_outside = b"", self.everyone
        self._runs: dict[tuple[int, int], Run] = {}

    def outside(self, hosts: Mask) -> Mask:
        """Its entries of `~hosts`. All the servers of a drain ask about the same hosts, so the last answer is kept."""
        if (cells := hosts.tobytes()) != self._last_outside[0]:
            self._last_outside = cells, self.part_of(~hosts)
        return self._last_outside[1]

    def narrowed(self, alive: Mask) -> tuple[Run, Mask]:
        """The run that has all the hosts alive, with their mask, if it is short, as where Placement cuts its list."""
        if len(alive) < WORTH_NARROWING:
            return self, alive
        cells = alive.tobytes()
        start, stop = ends = cells.find(1), cells.rfind(1) + 1
        if 3 * (stop - start) > 2 * len(cells):
            return self, alive
        if not (run := self._runs.get(ends)):
            if len(self._runs) >= CACHED_RUNS:
                self._runs.clear()
            span, layout = slice(start, stop), self.table.layout
            run = self._runs[ends] = Run(self.cloud, self.indices[span], self.hosts[span], span)
            run.look_at(rows := self._block[:, span], layout, Sums(rows[: layout.summed], stop - start))
        run.turn = self.turn
        return run, run.everyone if cells.find(0, start, stop) < 0 else alive[run.span]

    def sync(self) -> None:
        """Copy in what has changed since the pool was last used."""
        table, journal = self.table, self._journal
        table.refresh()
        if self._layout is not table.layout:
            self._lay_out(table.layout)
        elif self._is_whole_cloud:  # then it reads the table itself
            return
        elif (changes := journal.end - self._cursor) > self._most_patched:
            table.matrix.take(self._sources, 1, self._block, "clip")  # checking the indices would take as long again
        elif changes <= FEW:
            for index in journal.each_since(self._cursor):
                self._columns[self.slots[index]] = self._table_columns[index]
        else:
            changed = journal.since(self._cursor)
            # As `block[:, slots] = ...`, in half the time.
            cells = self._positions.take(self._slot_of[changed], 1, None, "clip")
            self._flat[cells] = table.matrix.take(changed, 1, None, "clip")
        self._cursor = journal.end

    def _lay_out(self, layout: Layout) -> None:
        matrix, size = self.table.matrix, len(self.indices)
        self._layout, self._runs = layout, {}
        self._block = matrix if self._is_whole_cloud else matrix.take(self._sources, 1)
        if not self._is_whole_cloud:
            self._flat = self._block.reshape(-1)
            self._positions = np.arange(self._block.size).reshape(self._block.shape)
        self._columns, self._table_columns = self._block.T, matrix.T
        rows = self._block[:, :size]
        self.look_at(rows, layout, kept_sums(self._block[: layout.summed], size, self._slot_of, self._journal))
        self.free = {name: rows[at] for name, at in layout.free.items()}
        if layout.screened is not None:
            self.screened = rows[layout.screened]
