"""Several hosts at once, for rules that work on arrays."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from scheduler.model.catalog import key_of
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.journal import Indices
from scheduler.model.request_spec import Mask, RequestSpec

Entry = TypeVar("Entry", bound=np.generic)


class Turn(Struct, frozen=True, gc=False):
    """Which server of a request is being placed. After the last, Nova ranks alternates in a turn of their own."""

    spec: RequestSpec
    member: int = 0  # from 0
    current: int | None = None  # the index of the host that the server is already on


class Candidates:
    """The hosts still in the running, in the cloud file's order. Every array has one entry for each."""

    def __init__(self, cloud: Cloud, indices: Indices, turn: Turn) -> None:
        self.cloud = cloud
        self.indices = indices
        self.spec, self.member, self.current = turn.spec, turn.member, turn.current
        self.count = self.spec.num_instances

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[HostState]:
        return map(self.cloud.hosts.__getitem__, self.indices.tolist())

    def where(self, chosen: Mask) -> "Candidates":
        return Candidates(self.cloud, self.indices[chosen], Turn(self.spec, self.member, self.current))

    def _own(self, column: NDArray[Entry]) -> NDArray[Entry]:
        """Their entries of an array over the whole cloud. Checking the indices would take as long again."""
        return column.copy() if len(column) == len(self.indices) else column.take(self.indices, 0, None, "clip")

    def members(self, group: str) -> NDArray[np.int32]:
        """How many of the group's servers each host's service holds, counting those just chosen for this request."""
        census = self.cloud.census
        counts = census.members(group)
        if census.services:
            unshared = np.zeros_like(counts)
            for chosen in () if self._shares_choices else self.cloud.sections["reservation"].values():
                if chosen.usage and chosen.request.group and key_of(chosen.request.group) == group:
                    unshared[self.cloud.host(chosen.host).index] += 1
            counts = census.by_service(counts - unshared) + unshared
        return self._own(counts)

    @property
    def _shares_choices(self) -> bool:
        """Whether a node knows what the request has just sent to the others of its service."""
        return self.cloud.settings.tracks_instances

    def hold_server(self) -> Mask:
        """Whether each host's service holds the very server that is being placed."""
        holding = np.zeros(len(self.cloud.hosts), bool)
        if self.current is not None:
            host = self.cloud.hosts[self.current]
            nodes = self.cloud.census.peers(host) if self.spec.instance or self._shares_choices else [host]
            for node in nodes:
                holding[node.index] = True
        return self._own(holding)

    def cached(self, key: Hashable, value_of: Callable[[HostState], float]) -> NDArray[np.float64]:
        """`value_of` each host, which runs again under the same `key` only for hosts that have changed."""
        return self._own(self.cloud.census.derived(key, value_of))

    def cached_columns(self, key: Hashable, values_of: Callable[[HostState], Sequence[float]]) -> NDArray[np.float64]:
        """As `cached`, for several values at once: an array over the hosts for each."""
        return self.cloud.census.derived_columns(key, values_of).take(self.indices, 1, mode="clip")

    def ages(self) -> NDArray[np.float64]:
        """Seconds since each host's oldest server was created. 0 where it has none, or Nova knows only their ids."""
        clock = self.cloud.clock
        if not self.cloud.settings.tracks_instances:
            return np.zeros(len(self))
        return np.maximum((clock.now or clock.read_at) - self.cached("first created", self._first_created), 0.0)

    def _first_created(self, host: HostState) -> float:
        servers, read_at = host.unsorted_servers.values(), self.cloud.clock.read_at
        return min([server.created or read_at for server in servers]) if servers else np.inf

    def group_hosts(self, group: str) -> set[str]:
        """The services that hold any of the group's servers, whether or not they are candidates."""
        return {self.cloud.hosts[index].service for index in self.cloud.census.members(group).nonzero()[0]}

    def run_any(self, servers: Iterable[str]) -> Mask:
        """Whether each host's service runs a server with one of these names or ids."""
        running = np.zeros(len(self.cloud.hosts), bool)
        named = (server for name in servers for server in self.cloud.servers.by_key(name) if server.host)
        peers = self.cloud.census.peers
        running[[node.index for server in named for node in peers(self.cloud.host(server.host))]] = True
        return self._own(running)
