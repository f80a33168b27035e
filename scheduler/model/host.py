"""A compute host: as the cloud file describes it, what it shares with like hosts, and what runs on it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from scheduler.model.catalog import Aggregate, Amount, Name, Positive, Record

if TYPE_CHECKING:
    from scheduler.model.server import Server

VCPU, MEMORY_MB, DISK_GB = "VCPU", "MEMORY_MB", "DISK_GB"

Ratio = Annotated[float, Meta(ge=0, le=1e6)]


class Host(Record, frozen=True):
    """A ratio or reserved amount that is None comes from the configuration."""

    name: Name
    vcpus: Amount
    memory_mb: Positive
    disk_gb: Amount
    cpu_allocation_ratio: Ratio | None = None
    ram_allocation_ratio: Ratio | None = None
    disk_allocation_ratio: Ratio | None = None
    reserved_host_cpus: Amount | None = None
    reserved_host_memory_mb: Amount | None = None
    reserved_host_disk_mb: Amount | None = None
    status: Literal["enabled", "disabled"] = "enabled"
    state: Literal["up", "down"] = "up"
    failed_builds: Amount = 0
    hypervisor_type: str = "QEMU"
    hypervisor_version: Amount = 8002000
    supported_instances: tuple[tuple[str, str, str], ...] = (("x86_64", "kvm", "hvm"), ("x86_64", "qemu", "hvm"))
    host_ip: str | None = None
    cpu_info: dict[str, Any] = {}
    metrics: dict[str, float] = {}
    traits: tuple[Name, ...] = ()
    resources: dict[str, Amount] = {}


class ComputeDefaults(NamedTuple):
    """What nova-compute takes from `[DEFAULT]` for a host that has no value of its own."""

    cpu_allocation_ratio: float
    ram_allocation_ratio: float
    disk_allocation_ratio: float
    reserved_host_cpus: int
    reserved_host_memory_mb: int
    reserved_host_disk_mb: int


class Inventory(NamedTuple):
    """Placement's record of one resource class. One server may take at most `total`: Nova sets `max_unit` to it."""

    total: int
    reserved: int = 0
    allocation_ratio: float = 1.0

    @property
    def capacity(self) -> int:
        return max(0, int((self.total - self.reserved) * self.allocation_ratio))


@dataclass(frozen=True, eq=False)
class Profile:
    """What like hosts share and no boot changes. A rule that reads only this runs once for all of them."""

    index: int
    aggregates: tuple[Aggregate, ...]
    disabled: bool
    down: bool
    hypervisor_type: str
    hypervisor_version: int
    supported_instances: tuple[tuple[str, str, str], ...]
    cpu_info: dict[str, Any]
    traits: frozenset[str]

    def aggregate_values(self, key: str) -> list[str]:
        """The whole value of `key` in each aggregate that has it."""
        return [aggregate.metadata[key] for aggregate in self.aggregates if key in aggregate.metadata]

    @cached_property
    def metadata(self) -> dict[str, list[str]]:
        """All aggregates' metadata as most filters read it: each value split at commas."""
        pieces: dict[str, set[str]] = {}
        for aggregate in self.aggregates:
            for key, value in aggregate.metadata.items():
                pieces.setdefault(key, set()).update(piece.strip() for piece in value.split(","))
        return {key: sorted(values) for key, values in pieces.items()}


class HostState:
    """A host and its two ledgers. Only the cloud writes to it.

    `free` is Placement's ledger, and decides what fits. The counters are Nova's own, and are what weighers read:
    in them reserved amounts count as used, and no ratio applies.
    """

    __slots__ = (
        "capacity",
        "cpu_allocation_ratio",
        "failed_builds",
        "free",
        "free_disk_mb",
        "free_ram_mb",
        "index",
        "inventories",
        "name",
        "num_instances",
        "num_io_ops",
        "profile",
        "record",
        "servers",
        "vcpus_total",
        "vcpus_used",
    )
    profile: Profile

    def __init__(self, index: int, record: Host, defaults: ComputeDefaults) -> None:
        self.index = index
        self.name = record.name
        self.record = record
        self.servers: dict[str, Server] = {}

        def own_or(own: int | None, default: int) -> int:
            return default if own is None else own

        reserved_cpus = own_or(record.reserved_host_cpus, defaults.reserved_host_cpus)
        reserved_ram = own_or(record.reserved_host_memory_mb, defaults.reserved_host_memory_mb)
        reserved_disk_mb = own_or(record.reserved_host_disk_mb, defaults.reserved_host_disk_mb)
        # To Nova a ratio of 0 means "not set".
        self.cpu_allocation_ratio = record.cpu_allocation_ratio or defaults.cpu_allocation_ratio
        ram_ratio = record.ram_allocation_ratio or defaults.ram_allocation_ratio
        disk_ratio = record.disk_allocation_ratio or defaults.disk_allocation_ratio

        self.inventories = {
            VCPU: Inventory(record.vcpus, reserved_cpus, self.cpu_allocation_ratio),
            MEMORY_MB: Inventory(record.memory_mb, reserved_ram, ram_ratio),
            DISK_GB: Inventory(record.disk_gb, math.ceil(reserved_disk_mb / 1024), disk_ratio),
        }
        for resource_class, total in record.resources.items():
            self.inventories[resource_class] = Inventory(total)
        self.capacity = {name: inventory.capacity for name, inventory in self.inventories.items()}
        self.free = self.capacity.copy()

        self.vcpus_total = record.vcpus
        self.vcpus_used = reserved_cpus
        self.free_ram_mb = record.memory_mb - reserved_ram
        self.free_disk_mb = (record.disk_gb - reserved_disk_mb // 1024) * 1024  # rounded down here, up in Placement
        self.num_instances = 0
        self.num_io_ops = 0
        self.failed_builds = record.failed_builds

    def __repr__(self) -> str:
        return f"<host {self.name}>"
