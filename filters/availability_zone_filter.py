from scheduler.plugin import Checks, Profile, Reads, Request, StaticFilter, require


class AvailabilityZoneFilter(StaticFilter[str]):
    """The host is in the requested zone. Unlike Placement, this keeps the default zone to hosts that have no other."""

    reads = Reads(options=["DEFAULT.default_availability_zone"], aggregate_keys=["availability_zone"])

    def wants(self, request: Request) -> str | None:
        return request.availability_zone

    def check(self, profile: Profile, zone: str) -> Checks:
        zones = profile.metadata.get("availability_zone", [self.conf.default_availability_zone])
        yield require(zone in zones, "other-zone", "not in zone {zone!r}", zone=zone)
