from scheduler.plugin import Checks, Profile, Request, StaticFilter, require


class ComputeFilter(StaticFilter[bool]):
    """The host's compute service is enabled and up."""

    def wants(self, request: Request) -> bool:
        return True

    def check(self, profile: Profile, _: bool) -> Checks:
        yield require(not profile.disabled, "service-disabled", "the compute service is disabled")
        yield require(not profile.down, "service-down", "the compute service is down")
