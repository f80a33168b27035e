"""Giving back what a stack's resources hold. It needs only their records."""

import dataclasses
from collections.abc import Container, Sequence

from msgspec.structs import replace

from scheduler.engine.server_actions import swap
from scheduler.model.catalog import Aggregate, Flavor, Image, ServerGroup, key_of
from scheduler.model.cloud import Cloud
from scheduler.model.clusters import Cluster
from scheduler.model.fork import fork
from scheduler.model.results import Change
from scheduler.model.server import Server
from scheduler.model.stacks import Holding, StackResource, walk
from scheduler.orchestration.zones import check_zones, zoned_hosts


def delete_stack(cloud: Cloud, name: str) -> list[Change]:
    record = cloud.stacks.find(name)
    if any("aggregate" in resource.holds for _, resource in walk(record.resources)):
        trial = fork(cloud)  # so that a refusal changes nothing
        tear_down(trial, record.resources, "", ())
        check_zones(trial, zoned_hosts(cloud))
    changes = tear_down(cloud, record.resources, "", ())
    for host in cloud.hosts:
        if (counts := record.failed_builds.get(host.name)) and host.failed_builds == counts[1]:
            cloud.set_failed_builds(host, counts[0])
    cloud.stacks.remove(name)
    return changes


def tear_down(
    cloud: Cloud, resources: Sequence[StackResource], parent: str, spared: Container[Holding]
) -> list[Change]:
    """In the reverse of the order of creation, so nothing goes before what depends on it."""
    changes = []
    for resource in reversed(resources):
        path = f"{parent}.{resource.name}" if parent else resource.name
        if resource.deletion_policy == "Retain":
            changes.append(Change(path, resource.type, "retained", "it stays in the cloud, outside the stack"))
        else:
            changes += tear_down(cloud, resource.members, path, spared)
            changes.append(Change(path, resource.type, "deleted", ", ".join(release(cloud, resource, spared))))
    return changes


def release(cloud: Cloud, resource: StackResource, spared: Container[Holding]) -> list[str]:
    """Remove what the resource itself holds, and name it."""
    released = []
    for holding in reversed(resource.holdings()):
        if holding not in spared and (item := cloud.held(holding)):
            _remove(cloud, item)
            where = f" on {item.host}" if isinstance(item, Server) else ""
            released.append(f"{holding[0].replace('_', ' ')} {item.name}{where}")
    return released


def _remove(cloud: Cloud, item: Server | ServerGroup | Flavor | Image | Aggregate | Cluster) -> None:
    match item:
        case Server():
            cloud.retire(item)
        case Cluster():
            from scheduler.clusters.membership import dissolve, leave_to_stack

            dissolve(cloud, leave_to_stack(cloud, item, item.nodes))
        case Flavor():
            cloud.flavors.remove(item)
        case Image():
            cloud.images.remove(item)
        case Aggregate():
            if not any(item.name in provider.aggregates for provider in cloud.shared_providers):
                cloud.remove_aggregate(item.name)  # else the cloud file would name one that it lacks
        case ServerGroup():
            _dissolve(cloud, item)


def _dissolve(cloud: Cloud, group: ServerGroup) -> None:
    """Members that outlive their group must not count towards a later one of the same name."""
    if cloud.census.members(key_of(group)).any():
        for server in [server for server in cloud.servers if server.request.group == group]:
            swap(cloud, server, replace(server, request=dataclasses.replace(server.request, group=None)))
    cloud.server_groups.remove(group)
