"""The cloud: its hosts and all defined in it. Once made, it changes only by `apply`, which its undo log can undo."""

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from random import Random
from typing import Any
from zlib import crc32

import msgspec
from msgspec.structs import replace

from scheduler.errors import CannotTell, NotFound, not_found
from scheduler.model.bare_metal import resources_of
from scheduler.model.block_devices import BlockDevice, has_root_volume
from scheduler.model.catalog import TENANT_KEY, Aggregate, Catalog, Flavor, Image, Section, ServerGroup, key_of
from scheduler.model.census import Census
from scheduler.model.clusters import Cluster, Clusters
from scheduler.model.drift import NO_DRIFT, Drift, drift_of, enter
from scheduler.model.edits import API_PREFIX, Edit, Writes
from scheduler.model.hardware.state import Hardware
from scheduler.model.hints import hint_lists
from scheduler.model.host import Host, HostState
from scheduler.model.journal import Journal
from scheduler.model.ports import Port
from scheduler.model.profiles import Profiles
from scheduler.model.projects import Project, QuotaUsage
from scheduler.model.providers import OtherProvider, SharedProvider
from scheduler.model.request import DEFAULT_PROJECT, NO_HINTS, Request
from scheduler.model.server import OldPlace, Reservation, Server
from scheduler.model.settings import Settings
from scheduler.model.stacks import Holding, Stacks, walk
from scheduler.model.undo import Frame, Transaction, UndoLog

CACHED_REQUESTS = 100_000
OCCUPANTS = ("server", "reservation", "old_place")  # the sections whose records take room on a host


class Cloud:
    """Whatever is derived from it stays current by three journals.

    `journal` lists the hosts that changed in any way. `unusual` leaves out the finished builds, and the deletes, of
    servers that claim no hardware. `descriptions` lists the hosts that changed in more than their use.
    All are replaced when hosts come or go or the settings change, and then nothing that was derived holds.
    """

    # Python is slow to read the attributes of an object that has so many, unless they are listed.
    __slots__ = (
        "__weakref__",
        "_hosts_by_name",
        "_is_resized",
        "_is_unsettled",
        "_log",
        "_newest",
        "_quota_usage",
        "_random",
        "_redescribed",
        "_requests",
        "_shared_by_name",
        "aggregates",
        "census",
        "clock",
        "clusters",
        "custom_traits",
        "descriptions",
        "flavors",
        "hosts",
        "images",
        "journal",
        "old_places",
        "profiles",
        "projects",
        "recorded_release",
        "reserved_nodes",
        "revision",
        "sections",
        "server_groups",
        "servers",
        "settings",
        "shared_providers",
        "stacks",
        "taken_at",
        "unusual",
    )

    def __init__(
        self,
        settings: Settings,
        hosts: Iterable[Host],
        aggregates: Iterable[Aggregate] = (),
        shared_providers: Iterable[SharedProvider] = (),
        custom_traits: Iterable[str] = (),
        may_assume_traits: bool = True,
    ) -> None:
        self.settings = settings
        self.hosts: list[HostState] = []
        self.aggregates = Section[str, Aggregate]()
        self.shared_providers = [OtherProvider(record) for record in shared_providers]
        self.custom_traits = tuple(custom_traits)  # defined in Placement, though perhaps on no provider
        self.flavors = Catalog[Flavor]("flavor")
        self.images = Catalog[Image]("image")
        self.server_groups = Catalog[ServerGroup]("server group")
        self.servers = Catalog[Server]("server")
        self.projects = Catalog[Project]("project")
        self.old_places = Section[str, OldPlace]()  # by the key of the server
        self.stacks = Stacks()
        self.clusters = Clusters()
        self.profiles = Profiles(self.hosts, self.aggregates, self.shared_providers, may_assume_traits)
        self.reserved_nodes: dict[str, Host] = {}  # as in the file, where only their servers had them reserved
        self.recorded_release: int | None = None
        self.taken_at: str | None = None
        self.revision = 0  # counts the edits that changed more than what hosts hold
        self.journal, self.unusual, self.descriptions = Journal(0), Journal(0), Journal(0)
        self.census = Census(self.hosts, self.journal, self.descriptions)
        self.sections: dict[str, Section[Any, Any]] = {
            "flavor": self.flavors.records,
            "image": self.images.records,
            "server_group": self.server_groups.records,
            "server": self.servers.records,
            "project": self.projects.records,
            **{kind: Section() for kind in ("settings", "host", "drift", "reservation")},
            "old_place": self.old_places,
            "aggregate": self.aggregates,
            "stack": self.stacks.records,
            "stack_owner": self.stacks.owners,
            "cluster": self.clusters.records,
            "cluster_owner": self.clusters.owners,
        }
        self._log = UndoLog(self._restore, self._rebuild)
        self.clock = self._log.clock
        self._random = Random(0)
        self._quota_usage: QuotaUsage | None = None  # kept only once it has been asked for
        self._hosts_by_name: dict[str, HostState] = {}
        self._shared_by_name = {provider.name: provider for provider in self.shared_providers}
        self._requests: dict[Hashable, Request] = {}
        self._redescribed: set[str] = set()  # hosts whose profile is yet to be found
        self._is_unsettled = self._is_resized = False
        self._newest: HostState | None = None  # while it is known to be unused

        records: list[tuple[str, str, object]] = [("settings", "", settings), ("drift", "", NO_DRIFT)]
        records += [("host", host.name, host) for host in hosts]
        records += [("aggregate", aggregate.name, aggregate) for aggregate in aggregates]
        self._write(records)

    # Reading

    @property
    def drift(self) -> Drift:
        """Already entered in the ledgers. Only whoever makes the cloud sets it."""
        record: Drift = self.sections["drift"][""]
        return record

    @drift.setter
    def drift(self, record: Drift) -> None:
        self.sections["drift"][""] = record

    def host(self, name: str) -> HostState:
        try:
            return self._hosts_by_name[name]
        except KeyError:
            raise not_found("host", name, self._hosts_by_name) from None

    def nodes(self, name: str) -> Sequence[HostState]:
        """The host of that name, or else the nodes of that compute service."""
        if host := self._hosts_by_name.get(name):
            return (host,)
        if name not in self.census.services:
            raise not_found("host", name, [*self._hosts_by_name, *self.census.services])
        return self.census.services[name]

    def record_to_save(self, host: HostState) -> Host:
        """A deployed node that the file showed as reserved stays so."""
        written = self.reserved_nodes.get(host.name)
        if written and host.servers and host.record.resources == resources_of(host, reserved=False):
            return replace(host.record, resources=written.resources)
        return host.record

    def held(self, holding: Holding) -> Server | ServerGroup | Flavor | Image | Aggregate | Cluster | None:
        kind, key = holding
        return self.clusters.find(key) if kind == "cluster" and key in self.clusters else self.sections[kind].get(key)

    def api_records(self, kind: str) -> Section[str, Any]:
        """What only the served APIs know, such as keypairs. No decision reads it."""
        if API_PREFIX + kind not in self.sections:
            self.sections[API_PREFIX + kind] = Section()
        return self.sections[API_PREFIX + kind]

    def before_resize(self, key: str) -> Server:
        """A server that has an old place, as it would be if its resize were reverted."""
        server, old = self.servers.records[key], self.old_places[key]
        request = dataclasses.replace(server.request, flavor=old.request.flavor)
        return replace(
            server, host=old.host, request=request, allocation=old.allocation, claim=old.claim, status=old.status
        )

    def hosted_servers(self) -> list[Server]:
        """Without those that are shelved or have failed to find a host."""
        return [server for server in self.servers if server.host]

    def cell_of(self, server: Server) -> str | None:
        """None in a cloud of one cell."""
        if len(cells := self.profiles.cells) < 2:
            return None
        if server.host:
            return self.host(server.host).profile.cell
        if (server.cell or "") not in cells:
            raise CannotTell("the cloud has several cells, and the server names none of them as its `cell`")
        return server.cell or ""

    def project_id(self, reference: str) -> str:
        """What Nova knows a project by, given its name or id. A project that the cloud does not list is as named."""
        project = self.projects.get(reference)
        return key_of(project) if project else reference

    def project_name(self, project_id: str) -> str:
        """The name, if the cloud has one that means this project alone."""
        project = self.projects.records.get(project_id)
        return (project and self.projects.reference_to(project)) or project_id

    def mentioned_projects(self) -> set[str]:
        """The ids of all that the cloud lists, or that its servers, groups, flavors and aggregates name."""
        named = {server.request.project for server in self.servers} | self.projects.records.keys()
        named.update(group.project for group in self.server_groups if group.project)
        named.update(project for flavor in self.flavors for project in flavor.projects)
        for aggregate in self.aggregates.values():
            lists = (value for key, value in aggregate.metadata.items() if key.startswith(TENANT_KEY))
            named.update(name.strip() for names in lists for name in names.split(","))
        listed = {project.name for project in self.projects if project.id}
        return named - listed - {""} | self.projects.records.keys()

    def quota_usage(self) -> QuotaUsage:
        if self._quota_usage is None:
            self._quota_usage = QuotaUsage()
            for server in self.servers:
                self._quota_usage.count(server, 1)
        return self._quota_usage

    def zones(self) -> list[str]:
        """The zones that have an enabled host."""
        return self.profiles.zones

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
        ports: tuple[Port, ...] = (),
        block_devices: tuple[BlockDevice, ...] = (),
    ) -> Request:
        """Resolve names and ids. Equal arguments give the same object."""
        texts = hint_lists(hints) if hints else NO_HINTS
        if block_devices:
            boot_from_volume = boot_from_volume or any(device.is_root for device in block_devices)
        its_flavor, its_image = self.flavors.find(flavor), self.images.find(image) if image else None
        group = self.server_groups.find(texts["group"][0]) if "group" in texts else None
        project = self.project_id(project)
        # A cached request keeps what it found alive, so these identities cannot be reused.
        key = (
            id(its_flavor), id(its_image), id(group), project, availability_zone, boot_from_volume, host, ports,
            block_devices, tuple(texts.items()) if texts else (),
        )  # fmt: skip
        if not (request := self._requests.get(key)):
            if len(self._requests) >= CACHED_REQUESTS:
                self._requests.clear()
            boot_from_volume = boot_from_volume or bool(its_image and has_root_volume(its_image))
            request = self._requests[key] = Request(
                self.settings, its_flavor, its_image, project, availability_zone or None, boot_from_volume, host, group,
                texts, ports, block_devices,
            )  # fmt: skip
        return request

    def with_flavor(self, request: Request, flavor: Flavor) -> Request:
        """Equal arguments give the same object, so like servers that are resized alike still share one."""
        if (key := (request, id(flavor))) not in self._requests:
            self._requests[key] = dataclasses.replace(request, flavor=flavor)
        return self._requests[key]

    def emptied(self, hosts: Iterable[Host] | None = None) -> "Cloud":
        """Another cloud, with these hosts (by default all) and no servers: where a request could ever go."""
        records = [host.record for host in self.hosts] if hosts is None else list(hosts)
        names = {record.name for record in records}
        empty = Cloud(
            self.settings,
            records,
            [replace(each, hosts=tuple(filter(names.__contains__, each.hosts))) for each in self.aggregates.values()],
            [each.record for each in self.shared_providers if isinstance(each.record, SharedProvider)],
            self.custom_traits,
            self.profiles.assumes_traits,
        )
        empty._write(
            (kind, *item)
            for kind in ("flavor", "image", "server_group", "project")
            for item in self.sections[kind].items()
        )
        return empty

    # Changing

    def apply(self, *edits: Edit) -> None:
        """Each edit happens whole or raises `BadInput`. To make several one, use a transaction."""
        for edit in edits:
            self._write(edit.writes(self))

    def populate(self, servers: Iterable[Server]) -> None:
        """Part of making a cloud: `PutServer` for many, unchecked. Each is entered before the next is asked for."""
        self._write(("server", server.id or server.name, server) for server in servers)

    def transaction(self, keep: bool = True, on_roll_back: Callable[[], None] | None = None) -> Transaction:
        """Without `keep` it is a what-if: it always ends with the cloud as it was."""
        return Transaction(self._log, keep, on_roll_back)

    def go_back(self, transaction: Transaction) -> None:
        """For a what-if just within an open transaction: see the cloud as it was when that began."""
        frame = transaction.frame
        added = self._added_since(frame)
        leaving = [*added, *((kind, key) for kind, key in frame.before if kind in OCCUPANTS)]
        self._write((kind, key, None) for kind, key in leaving)
        self._write((kind, key, record) for (kind, key), (record, _) in frame.before.items())

    def random(self) -> Random:
        """The source of Nova's random choices. Ask for it before each use, so that a rollback takes the draws back."""
        if self._log.frames and not (frame := self._log.frames[-1]).random_state:
            frame.random_state = self._random.getstate()
        return self._random

    def seed(self, seed: int) -> None:
        """Start the draws from `seed` and from what runs where, so that a run on a saved cloud draws afresh."""
        placed = [(key, server.host) for key, server in self.servers.records.items()]
        failed = [(host.name, host.record.failed_builds) for host in self.hosts if host.record.failed_builds]
        scaled = [(cluster.name, cluster.last_index) for cluster in self.clusters.records.values()]
        replaced = [(path, each.generation) for s in self.stacks.records.values() for path, each in walk(s.resources)]
        history = [*placed, *failed, *scaled, *replaced]
        self.random().seed(seed + (crc32(msgspec.json.encode(history)) << 32 if history else 0))

    def _write(self, writes: Writes) -> None:
        log = self._log
        was_torn, log.is_torn = log.is_torn, True
        for kind, key, new in writes:
            section = self.sections[kind]
            if (old := section.get(key)) is new:
                continue
            if old is None:
                rank = log.last_rank = log.last_rank + 1
            else:
                log.note(kind, key, old, rank := section.ranks[key])
            if kind not in OCCUPANTS:
                self._store(kind, key, new, rank)
                continue
            if old:
                self._count(key, old, -1)
            section.store(key, new, rank)
            if new:
                self._count(key, new, 1, old is None)
        if self._is_unsettled:
            self._settle()
        log.is_torn = was_torn

    def _added_since(self, frame: Frame) -> list[tuple[str, Any]]:
        sections = self.sections.items() if frame.last_rank != self._log.last_rank else ()
        return [(kind, key) for kind, section in sections for key in section.newer_than(frame.last_rank)]

    def _restore(self, frame: Frame) -> None:
        if frame.random_state:
            self._random.setstate(frame.random_state)
        entered = self.drift
        added = self._added_since(frame)
        # All leave before any returns, since two may have held the same CPUs or devices in turn.
        for kind, key in dict.fromkeys([*added, *frame.before]):
            if kind in OCCUPANTS and (occupant := self.sections[kind].get(key)):
                self._count(key, occupant, -1)
        for kind, key in added:
            self._store(kind, key, None)
        disordered = {kind for kind, key in frame.before if key not in self.sections[kind]}
        for (kind, key), (record, rank) in frame.before.items():
            self._store(kind, key, record, rank)
        for kind in disordered:
            self.sections[kind].sort()
        if self._is_unsettled:
            self._settle()
        if self.drift is not entered:  # hosts have come back
            enter(self, entered)
        for (kind, key), (record, _) in frame.before.items():
            if kind in OCCUPANTS:
                self._count(key, record, 1)

    def _rebuild(self, frame: Frame) -> None:
        """As `_restore`, but from the records alone: Ctrl-C may have left any ledger or cache half written."""
        with suppress(KeyError, NotFound):  # it was stopped among the hosts
            self.drift = drift_of(self)
        records = {
            (kind, key): (record, rank)
            for kind, section in self.sections.items()
            for key, record in section.items()
            if (rank := section.ranks.get(key, frame.last_rank + 1)) <= frame.last_rank
        }
        frame.before = records | frame.before  # so that a second Ctrl-C loses nothing either
        frame.before = dict(sorted(frame.before.items(), key=lambda item: item[1][1]))
        for section in self.sections.values():
            section.clear()
        self.hosts.clear()
        self._newest = None
        self._hosts_by_name.clear()
        self.profiles.clear()
        self._quota_usage = None
        for provider in self.shared_providers:
            provider.free.update(provider.capacity)
        self.census = Census(self.hosts, self.journal, self.descriptions)
        for (kind, key), (record, rank) in frame.before.items():
            self._store(kind, key, record, rank)
        self._settle()
        enter(self)
        for (kind, key), (record, _) in frame.before.items():
            if kind in OCCUPANTS:
                self._count(key, record, 1, is_last=True)
        if frame.random_state:
            self._random.setstate(frame.random_state)

    def _store(self, kind: str, key: Any, new: Any, rank: int = 0) -> None:
        section = self.sections[kind]
        old = section.get(key)
        section.store(key, new, rank)
        if kind == "host":
            self._describe(key, new)
        elif kind == "aggregate":
            self._is_unsettled = True
            self._redescribed |= self.profiles.regroup(key, old, new)
        elif kind == "settings":
            self.settings, self._is_unsettled, self._is_resized = new, True, True
            self._requests.clear()
            for host in self.hosts:
                host.describe(host.record, new)

    def _describe(self, name: str, record: Host | None) -> None:
        if record is None:
            del self._hosts_by_name[name]
            self._is_resized = True
        elif (host := self._hosts_by_name.get(name)) and host.is_built_as(record):
            is_same_host = _without_tuning(record) == _without_tuning(host.record)
            host.describe(record, self.settings)
            if is_same_host and not self._is_resized:
                self.journal.record(host.index)
                self.unusual.record(host.index)
                return
        else:
            last = self._newest  # like hosts come in runs, and share their hardware
            is_alike = (
                last and last.record.numa_nodes is record.numa_nodes and last.record.pci_devices is record.pci_devices
            )
            hardware = last.hardware if last and is_alike else Hardware.of(record.numa_nodes, record.pci_devices)
            self._newest = HostState(len(self.hosts), record, self.settings, hardware, self._shared_by_name)
            self._hosts_by_name[name] = self._newest
            self.hosts.append(self._newest)
            self._is_resized = True
        self._redescribed.add(name)
        self._is_unsettled = True

    def _settle(self) -> None:
        """Bring profiles and journals up to the hosts and aggregates that were just stored."""
        moved = self._renumber() if self._is_resized else {}
        stored = [self._hosts_by_name[name] for name in self._redescribed if name in self._hosts_by_name]
        hosts = self.profiles.assign(stored, self.settings)
        if self._is_resized:
            self.journal, self.unusual, self.descriptions = (Journal(len(self.hosts)) for _ in range(3))
            self.census = self.census.resized(self.journal, self.descriptions, moved)
        else:
            for host in hosts:
                for journal in self.journal, self.unusual, self.descriptions:
                    journal.record(host.index)
        self.revision += 1
        self._redescribed.clear()
        self._newest, self._is_unsettled, self._is_resized = None, False, False

    def _renumber(self) -> dict[int, int]:
        """List the hosts in the order of their records. Returns the new index for each that has another."""
        self.hosts[:] = map(self._hosts_by_name.__getitem__, self.sections["host"])
        moved = {host.index: index for index, host in enumerate(self.hosts) if host.index != index}
        for index in moved.values():
            self.hosts[index].index = index
        return moved

    def _count(self, key: Any, occupant: Server | Reservation, sign: int, is_last: bool = False) -> None:
        """Enter a server in its host's ledgers (1), or strike it out (-1)."""
        if self._quota_usage is not None and isinstance(occupant, Server):
            self._quota_usage.count(occupant, sign)
        if not occupant.host:
            return
        host, request = self._hosts_by_name[occupant.host], occupant.request
        is_routine = not occupant.claim
        if isinstance(occupant, Server):
            if sign < 0:
                del host.unsorted_servers[key]
            else:
                host.unsorted_servers[key] = occupant
                if not is_last:
                    host.sort_servers = self.servers.records.sort
            flavor = request.flavor
            host.vcpus_used += sign * flavor.vcpus
            host.free_ram_mb -= sign * flavor.ram
            host.free_disk_mb -= sign * request.disk_mb_used
            if host.record.disk_available_least is not None:
                host.cap_free_disk()
            host.num_instances += sign
        elif usage := occupant.usage:
            host.vcpus_used += sign * usage.vcpus
            host.free_ram_mb -= sign * usage.ram_mb
            host.free_disk_mb -= sign * usage.disk_mb
            host.num_io_ops += sign * usage.io_ops
            host.num_instances += sign * usage.instances
            is_routine = is_routine and not usage.io_ops and usage.instances == 1
        if claim := occupant.claim:
            host.hardware = host.hardware.after(claim, sign)
            if (claim.lost or claim.pooled) and not host.has_had_vague_claim:
                host.has_had_vague_claim = True
                self.descriptions.record(host.index)
                self.revision += 1
        free, allocation = host.free, occupant.allocation
        for resource_class, amount in allocation.demand:
            free[resource_class] = free.get(resource_class, 0) - sign * amount
        for provider, resource_class, amount in allocation.shares:
            host.provider(provider).free[resource_class] -= sign * amount
        if request.group and (isinstance(occupant, Server) or occupant.usage):
            self.census.count_member(key_of(request.group), host.index, sign)
        self.journal.record(host.index)
        if not is_routine:
            self.unusual.record(host.index)


def _without_tuning(host: Host) -> Host:
    """Ratios and failed builds change often, and bear only on what is free and on weights."""
    ratios = {f"{name}_allocation_ratio": None for name in ("cpu", "ram", "disk", "numa_ram")}
    return replace(host, failed_builds=0, **ratios)
