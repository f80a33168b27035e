import math

from scheduler.plugin import Checks, HostFilter, HostState, Reads, Request, require


class IoOpsFilter(HostFilter[int]):
    """The host has few enough builds in progress. A request's earlier servers count as such."""

    key = "max_io_ops_per_host"
    reads = Reads(options=[f"filter_scheduler.{key}"])
    ignores_servers = True
    ignores_request = True

    def wants(self, request: Request) -> int:
        return int(self.conf.filter_scheduler[self.key])

    def limit(self, host: HostState, configured: int) -> int:
        return configured

    def check(self, host: HostState, configured: int) -> Checks:
        if host.num_io_ops >= (limit := self.limit(host, configured)):
            message = "{builds} builds in progress, and max_io_ops_per_host is {limit}"
            yield require(False, "io-busy", message, builds=host.num_io_ops, limit=limit)

    def may_raise(self, host: HostState, _: int) -> bool:
        return False

    def headroom(self, host: HostState, _: int) -> float:
        return math.inf  # a finished build is no longer counted


class AggregateIoOpsFilter(IoOpsFilter):
    """As IoOpsFilter, with the lowest limit that the host's aggregates set."""

    reads = IoOpsFilter.reads._replace(aggregate_keys=[IoOpsFilter.key])
    ignores_servers = True
    ignores_request = True

    def limit(self, host: HostState, configured: int) -> int:
        return host.profile.lowest(self.key, int, configured)
