"""Filters that keep servers together or apart."""

from scheduler.plugin import Candidates, Checks, ColumnFilter, Request, key_of, require


class ServerGroupAntiAffinityFilter(ColumnFilter[tuple[str, int]]):
    """The host has room for one more member of the request's anti-affinity group."""

    def wants(self, request: Request) -> tuple[str, int] | None:
        group = request.group
        if group and group.policy == "anti-affinity":
            return key_of(group), group.rules.max_server_per_host or 1
        return None

    def check(self, hosts: Candidates, wanted: tuple[str, int]) -> Checks:
        group, limit = wanted
        members = hosts.members(group)
        yield require(
            members < limit,
            "anti-affinity",
            "already holds {members} of the anti-affinity group {group!r}, which allows {limit} a host",
            members=members,
            group=hosts.cloud.server_groups.find(group).name,
            limit=limit,
        )


class ServerGroupAffinityFilter(ColumnFilter[str]):
    """The host holds a member of the request's affinity group, or no host does."""

    def wants(self, request: Request) -> str | None:
        return key_of(request.group) if request.group and request.group.policy == "affinity" else None

    def check(self, hosts: Candidates, group: str) -> Checks:
        everywhere = hosts.cloud.members(group)
        home = int(everywhere.argmax())
        if everywhere[home]:
            yield require(
                hosts.members(group) > 0,
                "affinity",
                "the affinity group {group!r} is on {home}",
                group=hosts.cloud.server_groups.find(group).name,
                home=hosts.cloud.hosts[home].name,
            )
