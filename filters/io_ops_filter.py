import math

from filters.counter_limit import CounterLimit
from scheduler.plugin import Checks, HostState, Reads, require


class IoOpsFilter(CounterLimit):
    """The host has few enough builds in progress. A request's earlier servers count as such."""

    key = "max_io_ops_per_host"
    reads = Reads(options=[f"filter_scheduler.{key}"])

    def check(self, host: HostState, configured: int) -> Checks:
        limit, message = self.limit(host, configured), "{builds} builds in progress, and max_io_ops_per_host is {limit}"
        yield require(host.num_io_ops < limit, "io-busy", message, builds=host.num_io_ops, limit=limit)

    def headroom(self, host: HostState, _: int) -> float:
        return math.inf  # a finished build is no longer counted


class AggregateIoOpsFilter(IoOpsFilter):
    """As IoOpsFilter, with the lowest limit that the host's aggregates set."""

    reads = IoOpsFilter.reads._replace(aggregate_keys=[IoOpsFilter.key])
    by_aggregate = True
