"""How much of a host's memory is really used, as far as the metrics tell."""

from scheduler.model.host import HostState
from scheduler.model.names import MEMORY_MB
from scheduler.model.server import Server
from scheduler.sources.overcommit.metrics import Metrics


class Load:
    """In MB. The truth lies between `least` and `most`, in which a server without metrics uses none or all."""

    def __init__(self, host: HostState, metrics: Metrics) -> None:
        self.host, self._of_server = host, metrics.servers
        inventory = host.inventories[MEMORY_MB]
        self.total, self.unreserved = inventory.total, max(inventory.total - inventory.reserved, 0)
        self._bound = self.unreserved
        self._density: float | None = None
        if (whole := metrics.hosts.get(host.name)) is not None:
            self.least = self.most = whole
            self.unmeasured, self.is_measured = 0, True
            self._bound = self.total  # the host's own figure counts what the reserve is for
            self._density = min(whole / max(self.allocated, 1), 1)
            return
        missing = [server for key, server in host.servers.items() if key not in metrics.servers]
        self.least = sum([metrics.servers.get(key, 0) for key in host.servers])
        self.most = self.least + sum([server.request.flavor.ram for server in missing])
        self.unmeasured, self.is_measured = len(missing), len(missing) < len(host.servers)

    @property
    def allocated(self) -> int:
        return self.host.capacity[MEMORY_MB] - self.host.free[MEMORY_MB]

    @property
    def use(self) -> float | None:
        return max(self.least, 0) / self.total if self.is_measured else None

    def limit(self, percent: float) -> float:
        """That much of its memory, but servers may never use what is reserved."""
        return min(self.total * percent / 100, self._bound)

    def of(self, server: Server) -> tuple[float, float]:
        """The least and the most that one of its servers uses."""
        if (used := self._of_server.get(server.id or server.name)) is not None:
            return used, used
        size = server.request.flavor.ram
        return (0, size) if self._density is None else (size * self._density, size * self._density)

    def hand_over(self, server: Server, other: "Load") -> None:
        least, most = self.of(server)
        self.least, self.most = self.least - least, self.most - most
        other.least, other.most = other.least + least, other.most + most
        other.is_measured |= least == most
