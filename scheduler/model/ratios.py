"""Changing a host's ratio while its servers run, as an operator does in Placement."""

from msgspec.structs import replace

from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.names import MEMORY_MB


def set_ram_ratio(cloud: Cloud, host: HostState, ratio: float | None) -> None:
    """With None the host follows the configuration again. It may be left over-full."""
    host.record = replace(host.record, ram_allocation_ratio=ratio)
    host.ram_allocation_ratio = ratio or host.settings.ram_allocation_ratio
    inventory = replace(host.inventories[MEMORY_MB], allocation_ratio=host.ram_allocation_ratio)
    host.free[MEMORY_MB] += inventory.capacity - host.capacity[MEMORY_MB]
    host.inventories[MEMORY_MB], host.capacity[MEMORY_MB] = inventory, inventory.capacity
    cloud.journal.record(host.index)
