"""The servers that growth would bring: more of what runs today, in today's proportions."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput, did_you_mean
from scheduler.model.catalog import key_of
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.model.request import Request
from scheduler.model.server import Server
from scheduler.studies.trial import HOST_GROUPINGS, groups_of

MAX_NEW_SERVERS = 250_000
UNGROUPED = "(none)"


@dataclass
class NewServers:
    """A workload of one request a server."""

    requests: list[Request]

    def __call__(self, scheduler: Scheduler) -> list[Decision]:
        return [scheduler.boot(request, [f"growth-{n}"])[0] for n, request in enumerate(self.requests, 1)]


def grown(cloud: Cloud, share: float, by: str, project: str | None) -> dict[str, NewServers]:
    """Each group's servers, VCPUs and RAM grow by at least `share`. `by` may also be a key of servers' metadata."""
    if not share >= 0 or share * len(cloud.servers) > MAX_NEW_SERVERS or math.isinf(share):
        raise BadInput(f"growth must be from 0 up to the limit of {MAX_NEW_SERVERS:,} new servers")
    groupings = {"project", *HOST_GROUPINGS, *(key for server in cloud.servers for key in server.metadata or ())}
    if by not in groupings:
        known = "project, zone, aggregate, host or a key of some server's metadata"
        raise BadInput(f"cannot group by {by!r}, which is not {known}{did_you_mean(by, groupings)}")
    groups: defaultdict[str, list[Request]] = defaultdict(list)
    another = cache(_another)
    for server in cloud.servers:
        if project in (None, server.request.project):
            zone = groups_of(cloud.host(server.host), by)[0] if by == "zone" else None
            groups[_group_of(cloud, server, by)].append(another(server.request, zone))
    if not groups:
        raise BadInput(f"{f'project {project!r}' if project else 'the cloud'} has no servers that could grow")
    return {name: NewServers(_sample(groups[name], share)) for name in sorted(groups)}


def unattached(request: Request) -> Request:
    """Without what ties it to one host, which no new host could help: a host, other servers, or an affinity group."""
    group = request.group if request.group and request.group.policy != "affinity" else None
    hints = {key: values for key, values in request.hints.items() if key not in ("group", "same_host")}
    return replace(request, host=None, group=group, hints=hints | ({"group": (key_of(group),)} if group else {}))


def _another(request: Request, zone: str | None) -> Request:
    """A zone's growth is pinned to it, or it would land in whichever zone has room."""
    return replace(unattached(request), availability_zone=zone or request.availability_zone)


def _group_of(cloud: Cloud, server: Server, by: str) -> str:
    if by in HOST_GROUPINGS:
        return "+".join(groups_of(cloud.host(server.host), by)) or UNGROUPED
    return server.request.project if by == "project" else (server.metadata or {}).get(by, UNGROUPED)


def _sample(requests: list[Request], share: float) -> list[Request]:
    """At even steps from the largest to the smallest, and then what it takes to reach the share of VCPUs and RAM."""

    def part(total: int) -> int:
        return math.ceil(round(total * share, 9))  # 10% of 30 is 3, not 3.0000000000000004

    count, by_size = part(len(requests)), sorted(requests, key=_largest_first)
    sample = [by_size[int((step + 0.5) * len(requests) / count)] for step in range(count)]
    all_vcpus, all_ram = sum(r.flavor.vcpus for r in requests), sum(r.flavor.ram for r in requests)
    vcpus = part(all_vcpus) - sum(r.flavor.vcpus for r in sample)
    ram = part(all_ram) - sum(r.flavor.ram for r in sample)

    def missing_and_size(request: Request) -> tuple[int, int]:
        """Each resource weighs as a part of its total."""
        flavor = request.flavor
        missing = max(0, vcpus - flavor.vcpus) * all_ram + max(0, ram - flavor.ram) * all_vcpus
        return missing, flavor.vcpus * all_ram + flavor.ram * all_vcpus

    # The steps can pass over a few large servers that hold much of the total.
    sizes = list({_largest_first(request): request for request in by_size}.values())
    while vcpus > 0 or ram > 0:
        sample.append(extra := min(sizes, key=missing_and_size))
        vcpus, ram = vcpus - extra.flavor.vcpus, ram - extra.flavor.ram
    return sorted(sample, key=_largest_first)


def _largest_first(request: Request) -> tuple[int, int]:
    return -request.flavor.ram, -request.flavor.vcpus
