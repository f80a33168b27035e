"""The cloud file: reading it, and writing it back."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import msgspec
import yaml
from msgspec.structs import replace

from scheduler.errors import BadInput, DryfitError, did_you_mean
from scheduler.model import host_ranges
from scheduler.model.catalog import Aggregate, Flavor, Image, Name, Record, ServerGroup
from scheduler.model.cloud import Cloud
from scheduler.model.clusters import Cluster
from scheduler.model.host import Host
from scheduler.model.providers import SharedProvider
from scheduler.model.settings import Settings
from scheduler.model.stacks import StackRecord
from scheduler.sources.atomic import write_atomically
from scheduler.sources.document import Document
from scheduler.sources.server_entries import ServerEntry, ServerLoader, server_entry

T = TypeVar("T")


class CloudFile(Record, frozen=True):
    hosts: list[Host]
    aggregates: list[Aggregate] = []
    flavors: list[Flavor] = []
    images: list[Image] = []
    server_groups: list[ServerGroup] = []
    shared_providers: list[SharedProvider] = []
    traits: list[Name] = []
    servers: list[ServerEntry] = []
    clusters: list[Cluster] = []
    stacks: list[StackRecord] = []


def load_cloud(path: Path, settings: Settings) -> Cloud:
    document = Document(path)
    file = document.convert(CloudFile)

    def each(section: str, entries: Iterable[T], take: Callable[[T], None]) -> None:
        for position, entry in enumerate(entries):
            try:
                take(entry)
            except DryfitError as error:
                raise error.at(document.where(section, position)) from None

    hosts: dict[str, Host] = {}
    aggregates: dict[str, Aggregate] = {}
    shared: dict[str, SharedProvider] = {}
    each("hosts", file.hosts, lambda host: _add_hosts(hosts, host))
    each("aggregates", file.aggregates, lambda aggregate: _add_aggregate(aggregates, aggregate, hosts))
    each("shared_providers", file.shared_providers, lambda provider: _add_shared(shared, provider, aggregates))
    cloud = Cloud(settings, hosts.values(), aggregates.values(), shared.values(), file.traits)
    each("flavors", file.flavors, cloud.flavors.add)
    each("images", file.images, cloud.images.add)
    each("server_groups", file.server_groups, cloud.server_groups.add)
    loader = ServerLoader(cloud)
    each("servers", file.servers, loader.reserve)
    each("servers", file.servers, loader.add)
    each("clusters", file.clusters, lambda cluster: cloud.clusters.add(cluster, lambda key: cloud.has(("server", key))))
    each("stacks", file.stacks, lambda stack: cloud.stacks.add(stack, cloud.has))
    return cloud


def _add_hosts(hosts: dict[str, Host], entry: Host) -> None:
    for name in host_ranges.expand(entry.name):
        if name in hosts:
            raise BadInput(f"there is already a host {name!r}")
        hosts[name] = entry if name == entry.name else replace(entry, name=name)
    if len(hosts) > host_ranges.MAX_HOSTS:
        raise BadInput(f"more than the limit of {host_ranges.MAX_HOSTS:,} hosts")


def _add_aggregate(aggregates: dict[str, Aggregate], entry: Aggregate, hosts: dict[str, Host]) -> None:
    if entry.name in aggregates:
        raise BadInput(f"there is already an aggregate {entry.name!r}")
    members: dict[str, None] = {}
    for pattern in entry.hosts:
        for name in host_ranges.expand(pattern):
            if name not in hosts:
                raise BadInput(f"the cloud has no host {name!r}{did_you_mean(name, hosts)}")
            members[name] = None
    aggregates[entry.name] = replace(entry, hosts=tuple(members))


def _add_shared(shared: dict[str, SharedProvider], entry: SharedProvider, aggregates: dict[str, Aggregate]) -> None:
    if entry.name in shared:
        raise BadInput(f"there is already a shared provider {entry.name!r}")
    for name in entry.aggregates:
        if name not in aggregates:
            raise BadInput(f"the cloud has no aggregate {name!r}{did_you_mean(name, aggregates)}")
    shared[entry.name] = entry


def describe(cloud: Cloud) -> CloudFile:
    """The cloud as its file would give it. Runs of like hosts become ranges."""
    runs: list[tuple[Host, list[str]]] = []
    for host in cloud.hosts:
        record = replace(host.record, name="", failed_builds=host.failed_builds)
        if runs and runs[-1][0] == record:
            runs[-1][1].append(host.name)
        else:
            runs.append((record, [host.name]))
    return CloudFile(
        [replace(record, name=pattern) for record, names in runs for pattern in host_ranges.fold(names)],
        [replace(each, hosts=tuple(host_ranges.fold(each.hosts))) for each in cloud.aggregates.values()],
        list(cloud.flavors),
        list(cloud.images),
        list(cloud.server_groups),
        [each.record for each in cloud.shared_providers if isinstance(each.record, SharedProvider)],
        list(cloud.custom_traits),
        [server_entry(cloud, server) for server in cloud.servers],
        list(cloud.clusters),
        list(cloud.stacks),
    )


def save_cloud(cloud: Cloud, path: Path) -> None:
    """Write JSON if the suffix is `.json`, else YAML."""
    as_json = msgspec.json.encode(describe(cloud))
    if path.suffix.lower() == ".json":
        write_atomically(path, msgspec.json.format(as_json, indent=1) + b"\n")
        return
    plain = msgspec.json.decode(as_json)  # nothing is shared any more, so no anchors are written
    text = yaml.dump(
        plain, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120
    )
    write_atomically(path, text.encode())
