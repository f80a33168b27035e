"""How much of the cloud is allocated and stranded, measured again only on the hosts that changed."""

from collections.abc import Collection, Iterable
from itertools import islice
from operator import le

import numpy as np

from scheduler.model.catalog import Flavor
from scheduler.model.cloud import Cloud
from scheduler.model.request import Request
from scheduler.studies.utilisation.supply import Supply, Table

Shares = dict[str, float]  # by resource class


class Gauge:
    """It holds for one revision of the cloud. Its tables have a row for each class and a column for each owner."""

    def __init__(self, cloud: Cloud) -> None:
        self.revision = cloud.revision
        self._cloud, self._cursor = cloud, cloud.journal.end
        self._supply = supply = Supply(cloud)
        self._providers = list(supply.row_of)
        self._owner = np.array(list(supply.row_of.values()), np.intp)
        self._first = np.flatnonzero(np.diff(self._owner, prepend=-1))  # a host comes before its children
        self._is_host = np.zeros(len(self._owner), bool)
        self._is_host[self._first[: len(cloud.hosts)]] = True
        self._free = np.zeros((len(supply.classes), len(self._providers)))  # by provider
        self._read(np.arange(len(self._providers)))
        self._capacity = supply.allocated.sum(0) + self._free.sum(1)
        self._allocatable = supply.allocatable.sum(0)
        pairs = [(host.index, supply.row_of[shared]) for host in cloud.hosts for shared in host.profile.shared]
        self._reaches = np.array(pairs, np.intp).reshape(-1, 2).T
        self._flavors_seen, self._smallest = 0, list[tuple[int, ...]]()
        self._learn(cloud.flavors)

    def measure(self, flavors: Collection[Flavor]) -> tuple[Shares, Shares]:
        """What is allocated, and what is free where no flavor fits for lack of another class.

        `flavors` count beside the cloud's own. From call to call they may only grow, at the end.
        """
        journal, changed = self._cloud.journal, ~self._is_host
        changed[self._first[journal.since(self._cursor)]] = True
        self._cursor = journal.end
        self._read(np.flatnonzero(changed))
        self._learn(islice(flavors, self._flavors_seen, None))
        self._flavors_seen = len(flavors)
        return self._shares(self._capacity - self._free.sum(1)), self._shares(self._stranded())

    def _read(self, columns: np.ndarray) -> None:
        ledgers = [self._providers[column].free for column in columns.tolist()]
        for row, name in zip(self._free, self._supply.classes, strict=True):
            row[columns] = [ledger.get(name, 0) for ledger in ledgers]

    def _stranded(self) -> Table:
        if not self._smallest or not (hosts := len(self._cloud.hosts)):
            return np.zeros(len(self._free))
        free = np.maximum(self._free, 0)
        if len(self._first) < len(self._providers):
            free = np.add.reduceat(free, self._first, 1)
        room = own = free[:, :hosts] * ~self._supply.broken[:hosts]
        if self._reaches.size:
            room = own.copy()
            np.add.at(room.T, self._reaches[0], free.T[self._reaches[1]])
        usable = np.zeros(room.shape, bool)
        for amounts in self._smallest:
            short = room < np.array(amounts)[:, None]
            usable |= short.sum(0, dtype=np.int16) == short
        stranded: Table = own.sum(1, where=~usable)
        return stranded

    def _learn(self, flavors: Iterable[Flavor]) -> None:
        """Where a flavor fits, so does one that is nowhere larger: only those decide what is stranded."""
        classes = self._supply.classes
        for flavor in flavors:
            demand = dict(Request(self._cloud.needs, flavor).running.demand)
            amounts = tuple(demand.pop(name, 0) for name in classes)
            if not any(demand.values()) and not any(all(map(le, other, amounts)) for other in self._smallest):
                self._smallest = [other for other in self._smallest if not all(map(le, amounts, other))] + [amounts]

    def _shares(self, amounts: Table) -> Shares:
        return dict(zip(self._supply.classes, (amounts / self._allocatable).round(6).tolist(), strict=True))
