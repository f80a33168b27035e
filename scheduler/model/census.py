"""Arrays with an entry for each host, kept current as servers come and go."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from scheduler.model.host import HostState
from scheduler.model.journal import Indices, Journal

CACHED_COLUMNS = 64

Number = TypeVar("Number", np.int32, np.float64)


class Census:
    def __init__(self, hosts: Sequence[HostState], journal: Journal, descriptions: Journal) -> None:
        self._hosts, self._journal, self._descriptions = hosts, journal, descriptions
        self._members: defaultdict[str, dict[int, int]] = defaultdict(dict)  # by group, then by host
        self._member_columns: dict[str, NDArray[np.int32]] = {}
        self._derived: dict[Hashable, tuple[int, NDArray[np.float64]]] = {}
        self._described: dict[Hashable, tuple[int, NDArray[np.float64]]] = {}

    def resized(self, journal: Journal, descriptions: Journal, moved: Mapping[int, int]) -> "Census":
        """For the same servers, after hosts without any have come or gone. `moved` has the new index of an old one."""
        census = Census(self._hosts, journal, descriptions)
        census._members = self._members
        for group, members in self._members.items() if moved else ():
            self._members[group] = {moved.get(host, host): count for host, count in members.items()}
        return census

    @cached_property
    def services(self) -> dict[str, list[HostState]]:
        """The nodes of each compute service that some host names. Any other host is a service of its own."""
        services: dict[str, list[HostState]] = {name: [] for host in self._hosts if (name := host.record.service)}
        for host in self._hosts if services else ():
            if host.service in services:
                services[host.service].append(host)
        return services

    @cached_property
    def _first_nodes(self) -> Indices:
        return np.array([self.peers(host)[0].index for host in self._hosts], np.intp)

    def peers(self, host: HostState) -> Sequence[HostState]:
        """The nodes of the host's service, with itself."""
        return self.services.get(host.service) or (host,)

    def by_service(self, column: NDArray[Number]) -> NDArray[Number]:
        """For each host, the sum over the nodes of its service."""
        if not self.services:
            return column
        return np.bincount(self._first_nodes, column).astype(column.dtype).take(self._first_nodes)

    def count_member(self, group: str, host: int, sign: int) -> None:
        members = self._members[group]
        if count := members.get(host, 0) + sign:
            members[host] = count
        else:
            del members[host]
        if group in self._member_columns:
            self._member_columns[group][host] = count

    def members(self, group: str) -> NDArray[np.int32]:
        """How many of the group's servers each host holds."""
        if group not in self._member_columns:
            if len(self._member_columns) >= CACHED_COLUMNS:
                self._member_columns.clear()
            self._member_columns[group] = column = np.zeros(len(self._hosts), np.int32)
            for host, count in self._members[group].items():
                column[host] = count
        return self._member_columns[group]

    def derived(self, key: Hashable, value_of: Callable[[HostState], float]) -> NDArray[np.float64]:
        """`value_of` each host, redone only for those that changed since `key` was last asked for."""
        if key not in self._derived and len(self._derived) >= CACHED_COLUMNS:
            self._derived.clear()
        return self._current(self._derived, self._journal, key, value_of)

    def derived_columns(self, key: Hashable, values_of: Callable[[HostState], Sequence[float]]) -> NDArray[np.float64]:
        """As `derived`, with a row for each of several values."""
        if key not in self._derived:
            if len(self._derived) >= CACHED_COLUMNS:
                self._derived.clear()
            self._derived[key] = self._journal.end, np.array(list(map(values_of, self._hosts)), float, order="F")
        return self._current(self._derived, self._journal, key, values_of).T

    def described(self, key: Hashable, value_of: Callable[[HostState], float]) -> NDArray[np.float64]:
        """As `derived`, for a value that no server changes."""
        return self._current(self._described, self._descriptions, key, value_of)

    def _current(
        self,
        columns: dict[Hashable, tuple[int, NDArray[np.float64]]],
        journal: Journal,
        key: Hashable,
        value_of: Callable[[HostState], float | Sequence[float]],
    ) -> NDArray[np.float64]:
        cursor, column = columns.get(key) or (-1, np.zeros(len(self._hosts)))
        for index in set(journal.each_since(cursor)):
            column[index] = value_of(self._hosts[index])
        columns[key] = journal.end, column
        return column
