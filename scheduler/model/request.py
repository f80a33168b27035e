"""What a user asks Nova for, and what that takes from a host."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from scheduler.errors import CannotTell, Crash, Refusal
from scheduler.model.catalog import Flavor, Image, ServerGroup
from scheduler.model.features import check_features, implied_by_features
from scheduler.model.hardware.aliases import device_requests
from scheduler.model.hardware.cpu_policy import stated_policy
from scheduler.model.hardware.guest import Guest, guest_topology
from scheduler.model.hardware.records import Claim
from scheduler.model.image_properties import recognise
from scheduler.model.names import DISK_GB, MEMORY_MB, VCPU
from scheduler.model.providers import Allocation, Demand, Share
from scheduler.model.query import Query, build_query
from scheduler.model.settings import Settings
from scheduler.model.specs import Specs

DEFAULT_PROJECT = "demo"
CACHED_NEEDS = 4096


class Footprint(Struct, frozen=True):
    """One server's entries in the ledgers."""

    demand: Demand  # of the host, in Placement
    vcpus: int
    ram_mb: int
    disk_mb: int
    io_ops: int
    shares: tuple[Share, ...] = ()
    claim: Claim | None = None

    def with_allocation(self, allocation: Allocation | None) -> "Footprint":
        return replace(self, demand=allocation.demand, shares=allocation.shares) if allocation else self


class Needs(Struct, frozen=True):
    """What follows from a flavor and an image."""

    specs: Specs
    guest: Guest
    queries: tuple[Query, ...]  # Nova takes the candidates of them all, the first query's first

    @classmethod
    def of(cls, flavor: Flavor, image: Image | None, disk_gb: int, settings: Settings) -> "Needs":
        """Raises `Refusal` where Nova's API would, and `Crash` where its scheduler would."""
        specs = Specs(flavor, recognise(image.properties, settings.release) if image else {}, settings.release)
        check_features(specs)
        devices = device_requests(specs, settings.pci_aliases, settings.ask_placement_for_pci)
        guest, implied = guest_topology(specs)._replace(devices=devices), implied_by_features(specs)
        pinnings = [True, False] if settings.pcpu_fallback and stated_policy(specs) == "dedicated" else [True]
        return cls(specs, guest, tuple(build_query(specs, guest, implied, disk_gb, pinned) for pinned in pinnings))


@dataclass(frozen=True, eq=False)
class Request:
    """Everything that can bear on a placement. Like servers share one, and the engine compiles it once."""

    needs_of: "NeedsCache" = field(repr=False)
    flavor: Flavor
    image: Image | None = None
    project: str = DEFAULT_PROJECT
    availability_zone: str | None = None
    boot_from_volume: bool = False
    host: str | None = None
    group: ServerGroup | None = None
    hints: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    ignored_host: str | None = None  # the one that a resize must leave
    fitted: Guest | None = None  # the topology as an earlier server of the same request left it

    @cached_property
    def needs(self) -> Needs:
        return self.needs_of(self.flavor, self.image, self._disk_gb(math.ceil(self.flavor.swap / 1024)))

    @cached_property
    def image_properties(self) -> Mapping[str, str]:
        """Those that Nova knows, in its own spelling. The scheduler never sees the others."""
        try:
            return recognise(self.image.properties, self.needs_of.settings.release) if self.image else {}
        except Refusal:
            return {}  # only a server that already runs gets here

    @property
    def guest(self) -> Guest:
        """The NUMA topology and the devices that are asked for."""
        return self.fitted or self.needs.guest

    @cached_property
    def running(self) -> Footprint:
        """As the compute counts a finished build. Its disk counter is whole gigabytes, so swap is rounded down."""
        flavor = self.flavor
        return Footprint(self._demand, flavor.vcpus, flavor.ram, self._disk_gb(flavor.swap // 1024) * 1024, io_ops=0)

    @cached_property
    def building(self) -> Footprint:
        """As the scheduler counts a server while it places the rest of the request: root disk always, swap never."""
        flavor = self.flavor
        return Footprint(self._demand, flavor.vcpus, flavor.ram, (flavor.disk + flavor.ephemeral) * 1024, io_ops=1)

    @property
    def _demand(self) -> Demand:
        try:
            return self.needs.queries[0].demand
        except (Refusal, Crash, CannotTell):
            # Only a server that already runs gets here, perhaps from before a rule existed.
            disk_gb = self._disk_gb(math.ceil(self.flavor.swap / 1024))
            return (VCPU, self.flavor.vcpus), (MEMORY_MB, self.flavor.ram), (DISK_GB, disk_gb)

    def _disk_gb(self, swap_gb: int) -> int:
        return (0 if self.boot_from_volume else self.flavor.disk) + self.flavor.ephemeral + swap_gb


class NeedsCache:
    """Many requests differ only in project, zone or hints."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._known: dict[tuple[int, int, int], tuple[Needs, Image | None]] = {}

    def __call__(self, flavor: Flavor, image: Image | None, disk_gb: int) -> Needs:
        key = id(flavor), id(image), disk_gb  # an entry keeps both alive, so their identities cannot be reused
        if key not in self._known:
            if len(self._known) >= CACHED_NEEDS:
                self._known.clear()
            self._known[key] = Needs.of(flavor, image, disk_gb, self.settings), image
        return self._known[key][0]
