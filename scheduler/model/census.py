"""Arrays with an entry for each host, kept current as servers come and go."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from scheduler.model.host import HostState
from scheduler.model.journal import Journal

CACHED_COLUMNS = 64


class Census:
    def __init__(self, hosts: Sequence[HostState], journal: Journal) -> None:
        self._hosts, self._journal = hosts, journal
        self._members: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._member_columns: dict[str, NDArray[np.int32]] = {}
        self._derived: dict[Hashable, tuple[int, NDArray[np.float64]]] = {}
        self._max_units: dict[str, NDArray[np.int64]] = {}

    def count_member(self, group: str, host: int, sign: int) -> None:
        self._members[group][host] += sign
        if group in self._member_columns:
            self._member_columns[group][host] += sign

    def take_members(self, other: "Census") -> None:
        self._members.update({group: counts.copy() for group, counts in other._members.items()})

    def members(self, group: str) -> NDArray[np.int32]:
        """How many of the group's servers each host holds."""
        if group not in self._member_columns:
            if len(self._member_columns) >= CACHED_COLUMNS:
                self._member_columns.clear()
            counts = self._members[group]
            self._member_columns[group] = column = np.zeros(len(self._hosts), np.int32)
            column[list(counts)] = list(counts.values())
        return self._member_columns[group]

    def max_units(self, resource_class: str) -> NDArray[np.int64]:
        """The most of a class that one server may take of each host."""
        if resource_class not in self._max_units:
            self._max_units[resource_class] = np.array(
                [host.max_unit(resource_class) for host in self._hosts], np.int64
            )
        return self._max_units[resource_class]

    def derived(self, key: Hashable, value_of: Callable[[HostState], float]) -> NDArray[np.float64]:
        """`value_of` each host, redone only for those that changed since `key` was last asked for."""
        if key not in self._derived and len(self._derived) >= CACHED_COLUMNS:
            self._derived.clear()
        cursor, column = self._derived.get(key) or (-1, np.zeros(len(self._hosts)))
        for index in set(self._journal.each_since(cursor)):
            column[index] = value_of(self._hosts[index])
        self._derived[key] = self._journal.end, column
        return column
