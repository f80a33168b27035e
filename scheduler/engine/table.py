"""The numbers that change with every boot, as one matrix with a column for each host.

Only one host changes between decisions, so its column is redone in plain Python and the rest is kept.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from scheduler.engine.plugin_calls import ByProfile
from scheduler.errors import CannotTell
from scheduler.model.cloud import Cloud
from scheduler.model.host import OWN_CLASSES, HostState
from scheduler.plugin import HostWeigher, Weigher

MANY = 8  # changes; among so many, as after a rollback, hosts repeat
SUNK = -1e18  # in place of the weights of a host that is screened out, so that a search for the best seldom meets it

Floats = NDArray[np.float64]
Reader = Callable[[HostState], float]
# For a host that changed: the rows to fill in, with their floors, and the weighers that must still give one value.
Updates = tuple[list[tuple[Any, Reader, float]], list[tuple[Reader, float]]]


class Term:
    """A weigher with its multiplier, and the bounds that its raw values are held to."""

    def __init__(self, weigher: Weigher, cloud: Cloud) -> None:
        self.weigher = weigher
        self.ignores_servers = weigher.promises("ignores_servers")
        self.judges_hosts_apart = weigher.promises("judges_hosts_apart")
        self._by_profile = ByProfile(cloud, self._multiplier_on, float)
        self.follow_profiles()
        self.floor = -math.inf if weigher.minval is None else float(weigher.minval)
        self.ceiling = math.inf if weigher.maxval is None else float(weigher.maxval)

    def _multiplier_on(self, host: HostState) -> float:
        return self.weigher.multiplier(host.profile)

    def follow_profiles(self) -> None:
        by_host = self._by_profile.current(self._multiplier_on)
        if not np.isfinite(by_host).all():
            key = self.weigher.multiplier_key
            cause = f"an aggregate gives {key} no finite value, so Nova's order of hosts is arbitrary"
            raise CannotTell(cause, self.weigher.name)
        self.multiplier: float = by_host.item(0) if len(by_host) else 0.0
        # Only where aggregates make it differ from host to host.
        self.multipliers: Floats | None = by_host if (by_host != self.multiplier).any() else None


class Layout(Struct, eq=False):
    """The numbers of the matrix's rows. A weigher that cannot change the order of hosts has none."""

    summed: int = 0  # one matrix product sums this many rows from the top, which are those of the next two lists
    # Their scales start at 0. Each has its row, a multiplier that is yet to be applied, and the row of its raw values.
    fused: list[tuple[int, float, int]] = []
    ranged: list[tuple[int, Term, int]] = []  # their scales start at the lowest value, and a second row is negated
    separate: list[tuple[Term, int]] = []
    free: dict[str, int] = {}  # Placement's amounts
    screened: int | None = None  # 1 for the hosts that pass the screen, and SUNK for the others


class _Row(NamedTuple):
    """A weigher's values for all hosts, and how to redo one."""

    term: Term
    read: Reader
    floor: float
    values: Floats

    def times(self, factors: Floats) -> "_Row":
        read, floor, each = self.read, self.floor, factors.data
        return _Row(self.term, lambda host: max(read(host), floor) * each[host.index], -math.inf, self.values * factors)


class Table:
    def __init__(self, cloud: Cloud, weighers: Sequence[HostWeigher]) -> None:
        self._cloud = cloud
        self._readers = {Term(weigher, cloud): _reader(weigher) for weigher in weighers}
        self._cursor = self._unusual = 0  # in the two journals
        self._resource_classes: list[str] = list(OWN_CLASSES)
        self._varied: set[Term] = set()  # once seen to vary, always watched: I/O load comes and goes
        self._screen: Callable[[HostState], bool] | None = None
        self.has_sunk = False  # some host has failed the screen
        self._build()

    def screen(self, lets_pass: Callable[[HostState], bool]) -> None:
        """From now on, check each host as it changes. One that fails must never be weighed, as it gets no weights."""
        if not self._screen:
            self._screen = lets_pass
            self._build()

    def follow_profiles(self) -> None:
        """Catch up with edits to aggregates, which may have changed multipliers."""
        for term in self._readers:
            term.follow_profiles()
        if self._multipliers != self._uniform_multipliers():
            self._build()

    def _uniform_multipliers(self) -> list[float | None]:
        return [term.multiplier if term.multipliers is None else None for term in self._readers]

    def include(self, resource_classes: Sequence[str]) -> None:
        if missing := [name for name in resource_classes if name not in self._resource_classes]:
            self._resource_classes += missing
            self._build()

    def free(self, resource_class: str) -> Floats:
        row: Floats = self.matrix[self.layout.free[resource_class]]
        return row

    def refresh(self) -> None:
        """Catch up with the cloud. This may replace `layout` and `matrix`."""
        cloud, least_free = self._cloud, self.least_free
        if self._unusual == cloud.unusual.end:
            weigher_rows, constants = self._after_routine
        else:
            weigher_rows, constants = self._after_any
            self._unusual = cloud.unusual.end
        changed = cloud.journal.each_since(self._cursor)
        self._cursor = cloud.journal.end
        try:
            for index in changed if len(changed) < MANY else set(changed):
                host = cloud.hosts[index]
                for cells, resource_class in self._free_rows:
                    cells[index] = free = host.free.get(resource_class, 0)
                    if free < least_free[resource_class]:
                        least_free[resource_class] = free
                for cells, weigh, floor in weigher_rows:
                    value = weigh(host)
                    cells[index] = floor if value < floor else value
                if self._screen:
                    self._follow_screen(host)
                for weigh, value in constants:
                    if weigh(host) != value:
                        return self._build()
        except Exception:
            self._build()  # which notes where a weigher raises

    def _follow_screen(self, host: HostState) -> None:
        if self._screen and not self._screen(host):
            self.has_sunk = True
            for cells in self._sinking:
                cells[host.index] = SUNK
        elif self._sinking[-1][host.index] == SUNK:  # it is back, and a routine update has left some weights out
            self._sinking[-1][host.index] = 1.0
            for cells, weigh, floor in self._after_any[0]:
                cells[host.index] = max(weigh(host), floor)

    def _read(self) -> tuple[dict[Term, _Row], dict[Term, _Row], dict[Term, _Row], dict[Term, float]]:
        """The weighers that count, by the lists of `Layout`, and last those that give every host one value."""
        hosts = self._cloud.hosts
        fused: dict[Term, _Row] = {}
        ranged: dict[Term, _Row] = {}
        separate: dict[Term, _Row] = {}
        constants: dict[Term, float] = {}
        for term, weigh in self._readers.items() if hosts else ():
            values = np.array([weigh_or_nan(weigh, host) for host in hosts])
            is_defined = not np.isnan(values).any()
            plain = is_defined and term.multipliers is None
            if plain and not term.multiplier:
                continue
            if plain and term not in self._varied and (values == values[0]).all():
                constants[term] = values.item(0)
                continue
            self._varied.add(term)
            bounds, row = (term.floor, term.ceiling), _Row(term, weigh, term.floor, values.clip(term.floor))
            if is_defined and bounds == (0, math.inf):
                fused[term] = row
            elif plain and bounds == (-math.inf, math.inf) and term.weigher.promises("never_raises"):
                ranged[term] = row
            else:
                separate[term] = row
        return fused, ranged, separate, constants

    def _build(self) -> None:
        hosts, self._multipliers = self._cloud.hosts, self._uniform_multipliers()
        fused, ranged, separate, constants = self._read()

        def add(row: _Row) -> int:
            rows.append(row)
            return len(rows) - 1

        rows = [row if term.multipliers is None else row.times(term.multipliers) for term, row in fused.items()]
        rows += ranged.values()
        layout = self.layout = Layout(len(rows))
        for at, (term, row) in enumerate(fused.items()):
            layout.fused.append((at, term.multiplier, at) if term.multipliers is None else (at, 1.0, add(row)))
        for at, (term, row) in enumerate(ranged.items(), len(fused)):
            layout.ranged.append((at, term, add(row.times(np.full(len(hosts), -1.0)))))
        sinking = list(range(len(rows)))
        layout.separate = [(term, add(row)) for term, row in separate.items()]
        layout.free = {name: at for at, name in enumerate(self._resource_classes, len(rows))}

        free = [[host.free.get(name, 0) for host in hosts] for name in layout.free]
        numbers = [*(row.values for row in rows), *free]
        if self._screen:
            layout.screened = len(numbers)
            sinking.append(layout.screened)
            numbers.append(np.ones(len(hosts)))
        self.matrix: Floats = np.array(numbers, float)
        cells: list[Any] = [row.data for row in self.matrix]  # a memoryview stores one number faster than NumPy
        self._sinking = [cells[at] for at in sinking]
        self._free_rows = [(cells[at], name) for name, at in layout.free.items()]
        self._after_any = self._updates(self._readers, rows, cells, constants)
        self._after_routine = self._updates([t for t in self._readers if not t.ignores_servers], rows, cells, constants)
        # No host has had less since, so a demand within this needs no comparison.
        self.least_free = {name: min(amounts, default=0) for name, amounts in zip(layout.free, free, strict=True)}
        self._cursor, self._unusual = self._cloud.journal.end, self._cloud.unusual.end
        for host in hosts if self._screen else ():
            self._follow_screen(host)

    def _updates(
        self, terms: Collection[Term], rows: list[_Row], cells: list[Any], constants: dict[Term, float]
    ) -> Updates:
        return (
            [(cells[at], row.read, row.floor) for at, row in enumerate(rows) if row.term in terms],
            [(self._readers[term], constants[term]) for term in terms if term in constants],
        )


def _reader(weigher: HostWeigher) -> Reader:
    ceiling = weigher.maxval
    return weigher.weigh if ceiling is None else lambda host: min(weigher.weigh(host), ceiling)


def weigh_or_nan(weigh: Reader, host: HostState) -> float:
    """A weigher's exception matters only if this host is ever weighed; it is raised again then."""
    try:
        return float(weigh(host))
    except Exception:
        return math.nan
