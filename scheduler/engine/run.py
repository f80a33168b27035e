"""Some hosts in the cloud file's order, with their raw weights side by side."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scheduler.engine.sums import Sums
from scheduler.engine.table import Floats, Layout, Term
from scheduler.model.candidates import Candidates, Entry, Turn
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.journal import Indices
from scheduler.model.request_spec import Mask


class Run:
    """A pool, or consecutive hosts of one. Masks and weights during a decision have an entry, or slot, for each."""

    turn: Turn
    # Each of these begins with its place in `sums.scales`. See `Layout`.
    fused_rows: list[tuple[int, float, Floats, Any]]  # the raw values are also a memoryview, which reads one faster
    ranged_rows: list[tuple[int, Term, Floats, Floats]]
    sums: Sums  # of both
    separate_rows: list[tuple[Term, Floats]]

    def __init__(self, cloud: Cloud, indices: Indices, hosts: list[HostState], span: slice) -> None:
        self.cloud, self.indices, self.hosts = cloud, indices, hosts
        self.span = span  # its slots in the pool
        self.everyone: Mask = np.ones(len(indices), bool)
        self._is_whole_cloud = len(indices) == len(cloud.hosts)

    def look_at(self, rows: Floats, layout: Layout, sums: Sums) -> None:
        """`rows` has a column for each of its hosts."""
        self.fused_rows = [(at, multiplier, rows[raw], rows[raw].data) for at, multiplier, raw in layout.fused]
        self.ranged_rows = [(at, term, rows[at], rows[negated]) for at, term, negated in layout.ranged]
        self.separate_rows = [(term, rows[at]) for term, at in layout.separate]
        self.sums = sums

    def candidates(self, alive: Mask) -> Candidates:
        return Candidates(self.cloud, self.indices if alive is self.everyone else self.indices[alive], self.turn)

    def part_of(self, values: NDArray[Entry]) -> NDArray[Entry]:
        """Its entries of an array over the whole cloud."""
        return values if self._is_whole_cloud else values.take(self.indices, 0, None, "clip")

    def spread(self, values: NDArray[Entry], alive: Mask) -> NDArray[Entry]:
        """An array over its hosts, from one over its `candidates`. The other entries are 0."""
        if alive is self.everyone:
            return values
        spread = np.zeros(len(alive), values.dtype)
        spread[alive] = values
        return spread
