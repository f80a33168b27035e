"""What a user asks Nova for, and what that takes from a host."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from scheduler.model.catalog import Flavor, Image, ServerGroup
from scheduler.model.host import DISK_GB, MEMORY_MB, VCPU
from scheduler.model.image_properties import recognise

DEFAULT_PROJECT = "demo"

Demand = tuple[tuple[str, int], ...]


class Footprint(Struct, frozen=True):
    """One server's entries in a host's two ledgers."""

    demand: Demand
    vcpus: int
    ram_mb: int
    disk_mb: int
    io_ops: int


@dataclass(frozen=True, eq=False)
class Request:
    """Everything that can bear on a placement. Like servers share one, and the engine compiles it once."""

    flavor: Flavor
    image: Image | None = None
    project: str = DEFAULT_PROJECT
    availability_zone: str | None = None
    boot_from_volume: bool = False
    host: str | None = None
    group: ServerGroup | None = None
    hints: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @cached_property
    def image_properties(self) -> Mapping[str, str]:
        """Those that Nova knows, in its own spelling. The scheduler never sees the others."""
        return recognise(self.image.properties) if self.image else {}

    @cached_property
    def demand(self) -> Demand:
        """The amounts that Placement is asked for."""
        flavor = self.flavor
        disk = self._root_gb + flavor.ephemeral + math.ceil(flavor.swap / 1024)
        amounts = {VCPU: flavor.vcpus, MEMORY_MB: flavor.ram, DISK_GB: disk}
        return tuple((resource_class, amount) for resource_class, amount in amounts.items() if amount)

    @cached_property
    def running(self) -> Footprint:
        """As the compute counts a finished build. Its disk counter is whole gigabytes, so swap is rounded down."""
        flavor = self.flavor
        disk_gb = self._root_gb + flavor.ephemeral + flavor.swap // 1024
        return Footprint(self.demand, flavor.vcpus, flavor.ram, disk_gb * 1024, io_ops=0)

    @cached_property
    def building(self) -> Footprint:
        """As the scheduler counts a server while it places the rest of the request: root disk always, swap never."""
        flavor = self.flavor
        return Footprint(self.demand, flavor.vcpus, flavor.ram, (flavor.disk + flavor.ephemeral) * 1024, io_ops=1)

    @property
    def _root_gb(self) -> int:
        return 0 if self.boot_from_volume else self.flavor.disk
