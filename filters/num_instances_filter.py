from scheduler.plugin import Checks, HostFilter, HostState, Reads, Request, require


class NumInstancesFilter(HostFilter[int]):
    """The host runs few enough servers."""

    key = "max_instances_per_host"
    reads = Reads(options=[f"filter_scheduler.{key}"])
    ignores_request = True

    def wants(self, request: Request) -> int:
        return int(self.conf.filter_scheduler[self.key])

    def limit(self, host: HostState, configured: int) -> int:
        return configured

    def check(self, host: HostState, configured: int) -> Checks:
        if host.num_instances >= (limit := self.limit(host, configured)):
            message = "runs {servers} servers, and max_instances_per_host is {limit}"
            yield require(False, "too-many-servers", message, servers=host.num_instances, limit=limit)

    def may_raise(self, host: HostState, _: int) -> bool:
        return False

    def headroom(self, host: HostState, configured: int) -> float:
        return self.limit(host, configured) - host.num_instances


class AggregateNumInstancesFilter(NumInstancesFilter):
    """As NumInstancesFilter, with the lowest limit that the host's aggregates set."""

    reads = NumInstancesFilter.reads._replace(aggregate_keys=[NumInstancesFilter.key])
    ignores_request = True

    def limit(self, host: HostState, configured: int) -> int:
        return host.profile.lowest(self.key, int, configured)
