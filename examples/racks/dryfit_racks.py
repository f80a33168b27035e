"""A filter and a weigher that know about racks. A host's rack is the `rack` key of one of its aggregates."""

from collections import Counter

from oslo_config import cfg

from scheduler.plugin import Candidates, Checks, ColumnWeigher, Profile, Reads, Request, StaticFilter, key_of, require


def rack_of(profile: Profile) -> str | None:
    return min(profile.aggregate_values("rack"), default=None)


class RackFilter(StaticFilter[str]):
    """The host's rack is open, and is the one that the flavor names, if it names one."""

    options = {"racks": [cfg.ListOpt("closed", default=[], help="Racks that take no new servers.")]}
    reads = Reads(extra_specs=["racks:only"], aggregate_keys=["rack"])

    def wants(self, request: Request) -> str:
        return request.flavor.extra_specs.get("racks:only", "")

    def check(self, profile: Profile, only: str) -> Checks:
        rack = rack_of(profile)
        yield require(rack not in self.conf.racks.closed, "rack-closed", "rack {rack} is closed", rack=rack)
        yield require(only in ("", rack), "other-rack", "the flavor wants rack {only}", only=only)


class RackSpreadWeigher(ColumnWeigher[str]):
    """Members of the request's server group in the host's rack, negated."""

    options = {"racks": [cfg.FloatOpt("spread_multiplier", default=1.0, help="A positive value spreads a group.")]}
    reads = Reads(aggregate_keys=["rack"], hints=["group"])
    multiplier_option = "racks.spread_multiplier"
    multiplier_key = "rack_spread_multiplier"

    def wants(self, request: Request) -> str | None:
        return key_of(request.group) if request.group else None

    def weigh(self, hosts: Candidates, group: str) -> list[int]:
        members = hosts.cloud.census.members(group)  # also on hosts that are no longer candidates
        in_rack = Counter[str | None]()
        for index in members.nonzero()[0]:
            in_rack[rack_of(hosts.cloud.hosts[index].profile)] += int(members[index])
        return [-in_rack[rack_of(host.profile)] for host in hosts]
