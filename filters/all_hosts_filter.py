from scheduler.plugin import Checks, Profile, Request, StaticFilter


class AllHostsFilter(StaticFilter[bool]):
    """Every host passes."""

    def wants(self, request: Request) -> None:
        return None

    def check(self, profile: Profile, _: bool) -> Checks:
        yield from ()
