"""What the filters that cap one of a host's counters have in common."""

from typing import ClassVar

from scheduler.plugin import HostFilter, HostState, Request


class CounterLimit(HostFilter[int]):
    key: ClassVar[str]  # the option, and the aggregate key
    by_aggregate: ClassVar[bool] = False

    def wants(self, request: Request) -> int:
        return int(self.conf.filter_scheduler[self.key])

    def limit(self, host: HostState, configured: int) -> int:
        return host.profile.lowest(self.key, int, configured) if self.by_aggregate else configured
