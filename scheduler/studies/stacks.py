"""The stacks that a cloud has on record."""

from collections import Counter

from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.model.results import StackDetail, StackList, StackMember, StackSummary
from scheduler.model.server import Server
from scheduler.model.stacks import walk


def list_stacks(cloud: Cloud) -> StackList:
    summaries = []
    for stack in cloud.stacks:
        servers = [len(resource.holds.get("server", ())) for _, resource in walk(stack.resources)]
        summaries.append(StackSummary(stack.name, stack.project, len(servers), sum(servers)))
    return StackList(summaries)


def describe_stack(cloud: Cloud, name: str) -> StackDetail:
    """Its servers are shown where they are now."""
    stack, members, servers = cloud.stacks.find(name), [], []
    for path, resource in walk(stack.resources):
        holdings = resource.holdings()
        holds = [f"{kind} {key}" for kind, key in holdings]
        members.append(StackMember(path, resource.type, holds, resource.deletion_policy))
        servers += [
            Decision(server.name, server.request.flavor.name, server.host, id=server.id, resource=path)
            for server in map(cloud.held, holdings)
            if isinstance(server, Server)
        ]
    return StackDetail(name, stack.project, dict(Counter(member.type for member in members)), members, servers)
