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
    """Each group's number of servers grows by `share`, rounded up. `by` may also be a key of servers' metadata."""
    if not share >= 0 or share * len(cloud.servers) > MAX_NEW_SERVERS or math.isinf(share):
        raise BadInput(f"growth must be from 0 up to the limit of {MAX_NEW_SERVERS:,} new servers")
    groupings = {"project", *HOST_GROUPINGS, *(key for server in cloud.servers for key in server.metadata or ())}
    if by not in groupings:
        known = "project, zone, aggregate, host or a key of some server's metadata"
        raise BadInput(f"cannot group by {by!r}, which is not {known}{did_you_mean(by, groupings)}")
    groups: defaultdict[str, list[Request]] = defaultdict(list)
    another = cache(unattached)
    for server in cloud.servers:
        if project in (None, server.request.project):
            groups[_group_of(cloud, server, by)].append(another(server.request))
    if not groups:
        raise BadInput(f"{f'project {project!r}' if project else 'the cloud'} has no servers that could grow")
    return {name: NewServers(_sample(groups[name], share)) for name in sorted(groups)}


def unattached(request: Request) -> Request:
    """Without what ties it to one host, which no new host could help: a host, other servers, or an affinity group."""
    group = request.group if request.group and request.group.policy != "affinity" else None
    hints = {key: values for key, values in request.hints.items() if key not in ("group", "same_host")}
    return replace(request, host=None, group=group, hints=hints | ({"group": (key_of(group),)} if group else {}))


def _group_of(cloud: Cloud, server: Server, by: str) -> str:
    if by in HOST_GROUPINGS:
        return "+".join(groups_of(cloud.host(server.host), by)) or UNGROUPED
    return server.request.project if by == "project" else (server.metadata or {}).get(by, UNGROUPED)


def _sample(requests: list[Request], share: float) -> list[Request]:
    """At even steps from the largest to the smallest."""
    count = math.ceil(round(len(requests) * share, 9))  # 10% of 30 is 3, not 3.0000000000000004
    by_size = sorted(requests, key=lambda request: (-request.flavor.ram, -request.flavor.vcpus))
    return [by_size[int((step + 0.5) * len(requests) / count)] for step in range(count)]
