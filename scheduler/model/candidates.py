"""Several hosts at once, for rules that work on arrays."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.journal import Indices

Mask = NDArray[np.bool_]


class Candidates:
    """The hosts still in the running, in the cloud file's order. Every array has one entry for each."""

    def __init__(self, cloud: Cloud, indices: Indices) -> None:
        self.cloud = cloud
        self.indices = indices

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[HostState]:
        return map(self.cloud.hosts.__getitem__, self.indices.tolist())

    def members(self, group: str) -> NDArray[np.int32]:
        """How many of the group's servers each host holds, counting those just chosen for this request."""
        return self.cloud.members(group).take(self.indices)

    def run_any(self, servers: Iterable[str]) -> Mask:
        """Whether each host runs a server with one of these names or ids."""
        running = np.zeros(len(self.cloud.hosts), bool)
        running[[server.host.index for name in servers for server in self.cloud.servers.matching(name)]] = True
        return running.take(self.indices)
