"""A copy of a cloud to try things on."""

from collections.abc import Iterable

from msgspec.structs import replace

from scheduler.model.catalog import Aggregate
from scheduler.model.cloud import Cloud
from scheduler.model.drift import COUNTERS
from scheduler.model.host import Host, HostState
from scheduler.model.providers import Provider, SharedProvider
from scheduler.model.settings import Settings


def emptied(
    cloud: Cloud,
    hosts: Iterable[Host] | None = None,
    aggregates: Iterable[Aggregate] | None = None,
    settings: Settings | None = None,
) -> Cloud:
    """The cloud without its servers, and perhaps with other hosts, aggregates or settings."""
    records = [host.record for host in cloud.hosts] if hosts is None else list(hosts)
    names = {record.name for record in records}
    copy = Cloud(
        settings or cloud.settings,
        records,
        [
            each if names.issuperset(each.hosts) else replace(each, hosts=tuple(filter(names.__contains__, each.hosts)))
            for each in (cloud.aggregates.values() if aggregates is None else aggregates)
        ],
        [each.record for each in cloud.shared_providers if isinstance(each.record, SharedProvider)],
        cloud.custom_traits,
    )
    copy.flavors, copy.images, copy.server_groups = (
        cloud.flavors.copy(),
        cloud.images.copy(),
        cloud.server_groups.copy(),
    )
    if settings is None:
        copy.needs = cloud.needs
    return copy


def fork(
    cloud: Cloud,
    hosts: Iterable[Host] | None = None,
    aggregates: Iterable[Aggregate] | None = None,
    settings: Settings | None = None,
) -> Cloud:
    """The cloud with its servers. `hosts` may change ratios, traits and status, and may add new hosts at the end."""
    copy = emptied(cloud, hosts, aggregates, settings)
    unused = copy.hosts if hosts is None and settings is None else emptied(cloud).hosts
    for old, new in zip(cloud.shared_providers, copy.shared_providers, strict=True):
        _carry_allocations(old, new)
    for old_host, new_host, baseline in zip(cloud.hosts, copy.hosts, unused, strict=False):
        for old, new in zip(old_host.children, new_host.children, strict=True):
            _carry_allocations(old, new)
        _carry_allocations(old_host, new_host)
        for name in COUNTERS:
            setattr(new_host, name, getattr(new_host, name) + getattr(old_host, name) - getattr(baseline, name))
        new_host.hardware, new_host.failed_builds = old_host.hardware, old_host.failed_builds
        new_host.servers = old_host.servers.copy()
    copy.servers, copy.drift, copy.recorded_release = cloud.servers.copy(), cloud.drift, cloud.recorded_release
    for host in copy.hosts:
        if host.children or host.profile.shared:
            _point_shares(copy, host)
    copy.stacks = cloud.stacks.copy()
    copy.clusters = cloud.clusters.copy()
    copy.census.take_members(cloud.census)
    return copy


def _carry_allocations(old: Provider, new: Provider) -> None:
    for name, free in old.free.items():
        new.free[name] = new.capacity.get(name, 0) - old.capacity.get(name, 0) + free


def _point_shares(cloud: Cloud, host: HostState) -> None:
    """A server that holds part of another provider must give it back to the fork's copy of that provider."""
    others = {provider.name: provider for provider in (*host.profile.shared, *host.children)}
    for key, server in host.servers.items():
        if shares := server.footprint.shares:
            shares = tuple(share._replace(provider=others[share.provider.name]) for share in shares)
            host.servers[key] = replace(server, footprint=replace(server.footprint, shares=shares))
            cloud.servers.replace(host.servers[key])
