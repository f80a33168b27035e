"""The cloud: hosts, what is defined in it, and the only code that changes what hosts hold."""

import json
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from scheduler.errors import BadInput, did_you_mean
from scheduler.model.catalog import Aggregate, Catalog, Flavor, Image, ServerGroup, key_of
from scheduler.model.census import Census
from scheduler.model.clusters import Cluster, Clusters
from scheduler.model.drift import NO_DRIFT
from scheduler.model.hardware.state import Hardware
from scheduler.model.host import Host, HostState, Profile
from scheduler.model.journal import Journal
from scheduler.model.providers import OtherProvider, SharedProvider
from scheduler.model.request import DEFAULT_PROJECT, Footprint, NeedsCache, Request
from scheduler.model.server import Server
from scheduler.model.settings import Settings
from scheduler.model.stacks import Holding, Stacks

ZONE_KEY = "availability_zone"
DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"
OWN_TRAITS = ("COMPUTE_NODE", "OWNER_NOVA")  # every compute reports these
SERVER_HINTS = ("same_host", "different_host")  # even an empty list of these lifts Placement's limit
CACHED_REQUESTS = 100_000


class Cloud:
    def __init__(
        self,
        settings: Settings,
        hosts: Iterable[Host],
        aggregates: Iterable[Aggregate] = (),
        shared_providers: Iterable[SharedProvider] = (),
        custom_traits: Iterable[str] = (),
    ) -> None:
        self.settings = settings
        self.hosts = list(_host_states(hosts, settings))
        self.aggregates = {aggregate.name: aggregate for aggregate in aggregates}
        self.shared_providers = [OtherProvider(record) for record in shared_providers]
        self.custom_traits = tuple(custom_traits)  # defined in Placement, though perhaps on no provider
        self.flavors = Catalog[Flavor]("flavor")
        self.images = Catalog[Image]("image")
        self.server_groups = Catalog[ServerGroup]("server group")
        self.servers = Catalog[Server]("server")
        self.stacks = Stacks()
        self.clusters = Clusters()
        self.drift = NO_DRIFT  # already entered in the ledgers
        self.recorded_release: int | None = None
        self.journal = Journal(len(self.hosts))
        self.census = Census(self.hosts, self.journal)
        self.needs = NeedsCache(settings)
        self.revision = 0  # counts changes to the hosts' profiles; nothing derived from them outlives one
        self._hosts_by_name = {host.name: host for host in self.hosts}
        self._requests: dict[Hashable, Request] = {}
        self._assign_profiles()

    def host(self, name: str) -> HostState:
        if name not in self._hosts_by_name:
            raise BadInput(f"the cloud has no host {name!r}{did_you_mean(name, self._hosts_by_name)}")
        return self._hosts_by_name[name]

    def held(self, holding: Holding) -> Server | ServerGroup | Flavor | Image | Aggregate | Cluster | None:
        kind, key = holding
        if kind == "cluster":
            return self.clusters.find(key) if key in self.clusters else None
        if kind == "aggregate":
            return self.aggregates.get(key)
        catalog: Catalog[Server | ServerGroup | Flavor | Image] = getattr(self, f"{kind}s")
        return next((item for item in catalog.by_key(key) if key_of(item) == key), None)

    def has(self, holding: Holding) -> bool:
        return self.held(holding) is not None

    def request(
        self,
        flavor: str,
        *,
        image: str | None = None,
        project: str = DEFAULT_PROJECT,
        availability_zone: str | None = None,
        boot_from_volume: bool = False,
        host: str | None = None,
        hints: Mapping[str, object] | None = None,
    ) -> Request:
        """Resolve names and ids. Equal arguments give the same object."""
        texts = {key: _hint_values(value) for key, value in (hints or {}).items() if value not in (None, "")}
        texts = {key: values for key, values in texts.items() if values or key in SERVER_HINTS}
        found = (
            self.flavors.find(flavor),
            self.images.find(image) if image else None,
            self.server_groups.find(texts["group"][0]) if "group" in texts else None,
        )
        # A cached request keeps what it found alive, so these identities cannot be reused.
        key = (*map(id, found), project, availability_zone, boot_from_volume, host, *texts.items())
        if key not in self._requests:
            if len(self._requests) >= CACHED_REQUESTS:
                self._requests.clear()
            self._requests[key] = Request(
                self.needs, *found[:2], project, availability_zone or None, boot_from_volume, host, found[2], texts
            )
        return self._requests[key]

    # Aggregates and zones

    def add_aggregate(self, aggregate: Aggregate) -> None:
        """Nova's API keeps a host from joining a second zone, though its database can hold one that is in two."""
        if aggregate.name in self.aggregates:
            raise BadInput(f"there is already an aggregate {aggregate.name!r}")
        zone = aggregate.metadata.get(ZONE_KEY)
        for host in map(self.host, aggregate.hosts):
            for other in host.profile.aggregate_values(ZONE_KEY):
                if zone and zone != other:
                    raise BadInput(f"{host.name} cannot join zone {zone!r}: it is in {other!r}")
        self.aggregates[aggregate.name] = aggregate
        self._assign_profiles()

    def remove_aggregate(self, name: str) -> None:
        del self.aggregates[name]
        self._assign_profiles()

    def set_aggregates(self, aggregates: dict[str, Aggregate]) -> None:
        self.aggregates = aggregates
        self._assign_profiles()

    def zones(self) -> list[str]:
        """The zones that have an enabled host."""
        return self._zones

    def _assign_profiles(self) -> None:
        memberships: list[list[str]] = [[] for _ in self.hosts]
        in_placement: defaultdict[str, list[str]] = defaultdict(list)  # by host
        for aggregate in self.aggregates.values():
            for name in dict.fromkeys(aggregate.hosts):
                memberships[self.host(name).index].append(aggregate.name)
            for name in {*aggregate.hosts, *aggregate.only_in_placement}.difference(aggregate.only_in_nova):
                in_placement[name].append(aggregate.name)
        profiles: dict[Hashable, Profile] = {}
        self.first_of_each_profile: list[HostState] = []
        for host, names in zip(self.hosts, memberships, strict=True):
            record = host.record
            mirrored = tuple(in_placement.get(host.name, ()))
            key = (*names, mirrored, *_alike(record), json.dumps(record.cpu_info) if record.cpu_info else "")
            if key not in profiles:
                profiles[key] = self._profile(len(profiles), record, names, mirrored)
                self.first_of_each_profile.append(host)
            host.profile = profiles[key]
        self.profiles = list(profiles.values())
        self.profile_of = np.array([host.profile.index for host in self.hosts], np.intp)
        default, enabled = [self.settings.default_zone], [profile for profile in self.profiles if not profile.disabled]
        self._zones = sorted({zone for profile in enabled for zone in profile.aggregate_values(ZONE_KEY) or default})
        self.revision += 1

    def _profile(self, index: int, record: Host, aggregates: list[str], in_placement: tuple[str, ...]) -> Profile:
        disabled = record.status == "disabled" or DISABLED_TRAIT in record.traits
        return Profile(
            index,
            tuple(self.aggregates[name] for name in aggregates),
            disabled,
            record.state == "down",
            record.hypervisor_type,
            record.hypervisor_version,
            record.supported_instances,
            record.cpu_info,
            frozenset([*record.traits, *OWN_TRAITS, *[DISABLED_TRAIT] * disabled]),
            tuple(provider for provider in self.shared_providers if not provider.aggregates.isdisjoint(in_placement)),
            record.unknown,
            tuple(self.aggregates[name] for name in in_placement),
        )

    # Usage

    def add(self, server: Server) -> None:
        """Put a server on its host, whether or not it fits."""
        host = self._hosts_by_name[server.host]
        self.servers.add(server)
        host.servers[server.id or server.name] = server
        self.count(host, server.request, server.footprint, 1)

    def delete(self, server: Server) -> None:
        host = self._hosts_by_name[server.host]
        self.servers.remove(server)
        del host.servers[server.id or server.name]
        self.count(host, server.request, server.footprint, -1)

    def retire(self, server: Server) -> None:
        """Delete a server for good, as opposed to moving it: its stack and its cluster no longer hold it."""
        self.delete(server)
        self.stacks.disown(("server", server.id or server.name))
        self.clusters.disown(server.id or server.name)

    def set_metadata(self, server: Server, metadata: dict[str, str] | None) -> None:
        host, changed = self._hosts_by_name[server.host], replace(server, metadata=metadata)
        self.servers.replace(changed)
        host.servers[key_of(server)] = changed
        self.journal.record(host.index)

    def count(self, host: HostState, request: Request, footprint: Footprint, sign: int) -> None:
        """Enter one server in the ledgers (1), or strike it out (-1)."""
        if footprint.claim:
            host.hardware = host.hardware.after(footprint.claim, sign)
        free = host.free
        for resource_class, amount in footprint.demand:
            free[resource_class] = free.get(resource_class, 0) - sign * amount
        for provider, resource_class, amount in footprint.shares:
            provider.free[resource_class] -= sign * amount
        host.vcpus_used += sign * footprint.vcpus
        host.free_ram_mb -= sign * footprint.ram_mb
        host.free_disk_mb -= sign * footprint.disk_mb
        host.num_io_ops += sign * footprint.io_ops
        host.num_instances += sign
        if request.group:
            self.census.count_member(key_of(request.group), host.index, sign)
        self.journal.record(host.index, not (footprint.claim or footprint.io_ops))

    def set_failed_builds(self, host: HostState, failed_builds: int) -> None:
        host.failed_builds = failed_builds
        self.journal.record(host.index)


def _host_states(hosts: Iterable[Host], settings: Settings) -> Iterator[HostState]:
    last, hardware = None, Hardware()
    for index, host in enumerate(hosts):
        if last != (last := (host.numa_nodes, host.pci_devices)):  # like hosts come in runs
            hardware = Hardware.of(host.numa_nodes, host.pci_devices)
        yield HostState(index, host, settings, hardware)


_alike = attrgetter(
    "status", "state", "hypervisor_type", "hypervisor_version", "supported_instances", "traits", "unknown"
)


def _hint_values(value: object) -> tuple[str, ...]:
    """Nova keeps every hint as a list of strings."""
    values = value if isinstance(value, list | tuple) else [value]
    return tuple(
        str(item) if isinstance(item, str | bool) else json.dumps(item, default=str)
        for item in values
        if item not in (None, "")
    )
