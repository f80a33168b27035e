"""The stages that stand for Placement's answer: which hosts have room, and where its list is cut."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler.engine.pool import Pool
from scheduler.engine.stages import ArrayStage, Failure, Failures, Stage, sift
from scheduler.engine.table import Floats, Table
from scheduler.model.candidates import Candidates
from scheduler.model.cloud import Cloud
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.host import HostState
from scheduler.model.journal import Indices
from scheduler.model.providers import Allocation, Demand
from scheduler.model.query import Query
from scheduler.model.refusal import Cause
from scheduler.model.request_spec import Mask
from scheduler.placement.candidates import Found, Scope, Search
from scheduler.placement.request_filters import PLACEMENT
from scheduler.plugin import Checks, Reads, require

UNTRIED = -1  # a lower number stands for a misfit


class Room(Stage):
    """What is allocated, plus the demand, is at most (total - reserved) x ratio."""

    name = PLACEMENT
    once_per_request = True
    keeps_arrays = False
    lists_hosts_once = True  # for each query

    @abstractmethod
    def first(self, limit: int, pool: Pool, alive: Mask) -> Mask:
        """The hosts of the first `limit` candidates. Call this just after `passes`."""

    @abstractmethod
    def allocate(self, host: HostState, whole: Allocation) -> Allocation | None:
        """The host's first candidate. `whole` is that in which the host gives all that the first query asks for."""


class HostRoom(Room, ArrayStage):
    """The usual case, on arrays: everything comes from the host itself, which is then one candidate."""

    def __init__(self, demand: Demand, table: Table) -> None:
        self._table = table
        self.demand = demand
        # NumPy would otherwise convert each amount at every comparison.
        self._amounts: Sequence[tuple[str, int, Floats]] = [(name, n, np.array(float(n))) for name, n in demand]
        self._last_cut: tuple[int, bytes, Mask] = 0, b"", np.zeros(0, bool)  # few boots move it
        table.include([name for name, _ in demand])

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        least, fits = self._table.least_free, None
        for resource_class, amount, as_array in self._amounts:
            if least[resource_class] < amount:
                enough = pool.free[resource_class] >= as_array
                fits = enough if fits is None else fits & enough
        return pool.everyone if fits is None else fits

    def first(self, limit: int, pool: Pool, alive: Mask) -> Mask:
        last_limit, head, kept = self._last_cut
        if last_limit == limit and len(kept) == len(alive) and alive.tobytes().startswith(head):
            return kept
        reach = 2 * limit  # the cut is usually near the start, and the pool may be a hundred times as long
        while len(slots := alive[:reach].nonzero()[0]) <= limit:
            if reach >= len(alive):
                return pool.everyone
            reach *= 4
        kept = alive.copy()
        kept[(cut := slots.item(limit)) :] = False
        self._last_cut = limit, alive[: cut + 1].tobytes(), kept
        return kept

    def allocate(self, host: HostState, whole: Allocation) -> Allocation | None:
        return whole if self.has_room(host) else None

    def fits(self, hosts: Candidates) -> Mask:
        fits = np.ones(len(hosts), bool)
        for name, amount in self.demand:
            if self._table.least_free[name] < amount:
                fits &= self._table.free(name).take(hosts.indices) >= amount
        return fits

    def has_room(self, host: HostState) -> bool:
        for name, amount in self.demand:  # noqa: SIM110 (all() takes twice as long)
            if host.free.get(name, 0) < amount:
                return False
        return True

    def main_cause(self, hosts: Candidates) -> Cause:
        """The class that the most hosts are short of, whatever else they lack."""
        short = {name: np.count_nonzero(self._table.free(name)[hosts.indices] < amount) for name, amount in self.demand}
        return Cause(len(hosts), "capacity", "", resource_class=max(short, key=short.__getitem__))

    def checks(self, hosts: Candidates) -> Checks:
        for name, amount in self.demand:
            if self._table.least_free[name] >= amount:
                continue
            free = self._table.free(name).take(hosts.indices).astype(int)
            message = "{free} {resource_class} free of the {amount} needed"
            yield require(free >= amount, "capacity", message, free=free, resource_class=name, amount=amount)


class Providers(Stage):
    """A search for what the host alone cannot give. Requests that differ only in the host's part share one.

    A host is searched again only if that part of what it has free has changed, which few boots do.
    """

    name = PLACEMENT

    def __init__(self, cloud: Cloud, query: Query, limit: int, scope: Scope, beside_host: bool) -> None:
        self._cloud, self._search = cloud, Search(query, limit, scope, beside_host)
        self._classes = [name for name, _ in query.demand]
        self._candidates = np.full(len(cloud.hosts), UNTRIED, np.int32)  # of each host
        self._known: dict[int, tuple[object, Found | Misfit]] = {}  # by host, with the state that it was found in
        self._misfits: dict[tuple[str, str, str | None], int] = {}  # by code, message and the class that is short
        self._cursor, self._described = -1, cloud.descriptions.end
        self._shared_free: list[tuple[dict[str, int], str, int]] = [
            (provider.free, name, amount)
            for provider in cloud.shared_providers
            for name, amount in query.demand
            if name in provider.inventories
        ]
        self._shared_room: list[int] = []
        self.most_candidates = 0  # that any host has had

    def follow_profiles(self) -> None:
        descriptions = self._cloud.descriptions
        for index in descriptions.each_since(self._described):
            self._known.pop(index, None)
        self._described = descriptions.end

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        self._forget_changed()
        for slot in ((pool.part_of(self._candidates) == UNTRIED) & alive).nonzero()[0].tolist():
            self._judge(pool.hosts[slot])
        return pool.part_of(self._candidates) > 0

    def candidates(self, pool: Pool, slots: Indices) -> NDArray[np.int32]:
        """How many each of these hosts has, which all pass."""
        return self._candidates.take(pool.indices.take(slots))

    def allocate(self, host: HostState) -> Allocation | None:
        self._forget_changed()
        return None if isinstance(found := self._find(host), Misfit) else found.allocation(host)

    def causes(self, hosts: Candidates) -> list[Cause]:
        self._forget_changed()
        for host in hosts.where(self._candidates.take(hosts.indices) == UNTRIED):
            self._judge(host)
        verdicts = self._candidates.take(hosts.indices)
        counts = np.bincount(UNTRIED - 1 - verdicts[verdicts < 0]).tolist()
        found = zip(self._misfits, counts, strict=False)
        return [Cause(count, code, text, resource_class=short) for (code, text, short), count in found if count]

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        failing = pool.candidates(~self.passes(pool, pool.everyone))
        found = ((host.index, self._find(host)) for host in failing)
        return {at: [Failure(*each[:2], dict(each.values))] for at, each in found if isinstance(each, Misfit)}

    def _judge(self, host: HostState) -> None:
        if self._search.needs_devices:
            host.need_hardware(numa=False, devices=True)
        if isinstance(found := self._find(host), Misfit):
            short = next((str(value) for name, value in found.values if name == "resource_class"), None)
            self._candidates[host.index] = self._misfits.setdefault(
                (*found[:2], short), UNTRIED - 1 - len(self._misfits)
            )
        else:
            self._candidates[host.index] = found.candidates
            self.most_candidates = max(self.most_candidates, found.candidates)

    def _forget_changed(self) -> None:
        if self._cursor == (journal := self._cloud.journal).end:
            return
        self._candidates[journal.since(self._cursor)], self._cursor = UNTRIED, journal.end
        if (room := [min(free[name], amount) for free, name, amount in self._shared_free]) != self._shared_room:
            self._candidates[:], self._shared_room = UNTRIED, room
            self._known.clear()

    def _find(self, host: HostState) -> Found | Misfit:
        state: list[object] = [each.free.get(name) for each in (host, *host.children) for name in self._classes]
        if self._search.needs_devices:
            state.append(host.hardware)
        if not (known := self._known.get(host.index)) or known[0] != state:
            known = self._known[host.index] = state, self._search.find(host)
        return known[1]


class SplitQuery(NamedTuple):
    """One query to Placement, as the stages that a host must all pass."""

    fixed: tuple[Stage, ...]  # on the host's own part
    own: HostRoom
    others: Providers | None
    classes: tuple[str, ...]  # in the order in which the query, and so an allocation, lists them

    @property
    def stages(self) -> list[Stage]:
        return [*self.fixed, self.own, *([self.others] if self.others else [])]


class ProviderRoom(Room):
    """Any other case: child or shared providers take part, or Nova sends a second query for pinned CPUs."""

    def __init__(self, queries: Sequence[SplitQuery]) -> None:
        self._queries = queries
        self._passing: list[Mask] = []  # for each query, at the last decision
        self.lists_hosts_once = not any(query.others for query in queries)

    def follow_profiles(self) -> None:
        self._stages = [[stage for stage in query.stages if not stage.passes_all] for query in self._queries]
        self._fixed = [
            (query, [stage.fixed for stage in query.fixed if stage.fixed is not None and not stage.passes_all])
            for query in self._queries
        ]

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        self._passing = [sift(stages, pool, alive)[1] for stages in self._stages]
        return self._passing[0] | self._passing[1] if self._passing[1:] else self._passing[0]

    def first(self, limit: int, pool: Pool, alive: Mask) -> Mask:
        kept = []
        for query, passing in zip(self._queries, self._passing, strict=True):
            first = query.own.first(limit, pool, passing := passing & alive)
            if query.others and query.others.most_candidates > 1:
                slots = (passing & first).nonzero()[0]
                # The host whose candidates reach the limit is the last on the list.
                if (listed := query.others.candidates(pool, slots).cumsum().searchsorted(limit) + 1) < len(slots):
                    passing[slots[listed] :] = False
            kept.append(passing & first)
        return kept[0] | kept[-1]

    def allocate(self, host: HostState, whole: Allocation) -> Allocation | None:
        for query, masks in self._fixed:
            if not (all(mask[host.index] for mask in masks) and query.own.has_room(host)):
                continue
            if not query.others:
                return whole if query.own.demand == whole.demand else Allocation(query.own.demand)
            if rest := query.others.allocate(host):
                demand = query.own.demand
                if rest.demand:
                    demand = tuple(sorted(demand + rest.demand, key=lambda each: query.classes.index(each[0])))
                return Allocation(demand, rest.shares)
        return None

    def causes(self, hosts: Candidates) -> list[Cause]:
        """By the first query."""
        query, causes = self._queries[0], []
        for stage in (*query.fixed, query.own):
            passing = query.own.fits(hosts) if stage.fixed is None else stage.fixed.take(hosts.indices)
            if 0 in passing.tobytes():
                causes += stage.causes(hosts.where(~passing))
                hosts = hosts.where(passing)
        return causes + (query.others.causes(hosts) if query.others else [])

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        failing = ~self.passes(pool, pool.everyone)
        found: Failures = {index: [] for index in pool.indices[failing].tolist()}
        for stage in self._stages[0]:
            for index, failures in stage.failures(pool, failing).items():
                found.get(index, []).extend(failures)
        return found


class ResultLimit(Stage):
    """Placement cuts its answer short. Which hosts it keeps is up to its database; we keep the first."""

    name = PLACEMENT
    reads = Reads(options=["scheduler.max_placement_results"])
    once_per_request = True
    is_barrier = keeps_only_alive = True
    judges_hosts_apart = keeps_arrays = False

    def __init__(self, room: Room, limit: int) -> None:
        self._room, self.limit = room, limit

    def may_cut(self, hosts: int) -> bool:
        return hosts > self.limit or not self._room.lists_hosts_once

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        return self._room.first(self.limit, pool, alive)

    def causes(self, hosts: Candidates) -> list[Cause]:
        message = f"had room, but Placement stops at max_placement_results = {self.limit}, so no filter saw them"
        return [Cause(len(hosts), "max-placement-results", message)]
