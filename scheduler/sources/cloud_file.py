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
from scheduler.model.host import ComputeDefaults, Host
from scheduler.model.request import DEFAULT_PROJECT, Request
from scheduler.model.server import Server, Usage
from scheduler.sources.atomic import write_atomically
from scheduler.sources.document import Document
from scheduler.sources.switch import Switch, is_on

T = TypeVar("T")


class ServerEntry(Record, frozen=True):
    name: Name
    host: Name
    flavor: str | Flavor
    id: Name | None = None
    image: Name | None = None
    project: Name = DEFAULT_PROJECT
    group: Name | None = None
    availability_zone: Name | None = None
    boot_from_volume: Switch = False
    metadata: dict[str, str] | None = None
    usage: Usage | None = None


class CloudFile(Record, frozen=True):
    hosts: list[Host]
    aggregates: list[Aggregate] = []
    flavors: list[Flavor] = []
    images: list[Image] = []
    server_groups: list[ServerGroup] = []
    servers: list[ServerEntry] = []


def load_cloud(path: Path, defaults: ComputeDefaults, default_zone: str) -> Cloud:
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
    each("hosts", file.hosts, lambda host: _add_hosts(hosts, host))
    each("aggregates", file.aggregates, lambda aggregate: _add_aggregate(aggregates, aggregate, hosts))
    cloud = Cloud(hosts.values(), aggregates.values(), defaults, default_zone)
    each("flavors", file.flavors, cloud.flavors.add)
    each("images", file.images, cloud.images.add)
    each("server_groups", file.server_groups, cloud.server_groups.add)
    requests: dict[bytes, Request] = {}
    each("servers", file.servers, lambda server: _add_server(cloud, server, requests))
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


def _add_server(cloud: Cloud, entry: ServerEntry, requests: dict[bytes, Request]) -> None:
    volume = is_on(entry.boot_from_volume)
    key = msgspec.json.encode((entry.flavor, entry.image, entry.project, entry.availability_zone, volume, entry.group))
    if key not in requests:
        requests[key] = Request(
            cloud.flavors.find(entry.flavor) if isinstance(entry.flavor, str) else entry.flavor,
            cloud.images.find(entry.image) if entry.image else None,
            entry.project,
            entry.availability_zone,
            volume,
            group=cloud.server_groups.find(entry.group) if entry.group else None,
        )
    cloud.add(Server(entry.name, entry.id, cloud.host(entry.host), requests[key], entry.metadata, entry.usage))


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
        [_server_entry(cloud, server) for server in cloud.servers],
    )


def _server_entry(cloud: Cloud, server: Server) -> ServerEntry:
    request = server.request
    # Nova lets a server outlive its flavor, image and group. It keeps a copy of the flavor.
    return ServerEntry(
        server.name,
        server.host.name,
        cloud.flavors.reference_to(request.flavor) or request.flavor,
        server.id,
        cloud.images.reference_to(request.image) if request.image else None,
        request.project,
        cloud.server_groups.reference_to(request.group) if request.group else None,
        request.availability_zone,
        request.boot_from_volume,
        server.metadata,
        server.usage,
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
