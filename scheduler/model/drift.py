"""What a live cloud's ledgers hold beyond what its listed servers explain."""

from typing import Annotated

from msgspec import Meta

from scheduler.model.catalog import Amount, Name, Record
from scheduler.model.hardware.records import Claim

Shift = Annotated[int, Meta(ge=-(2**53), le=2**53)]


class StrayAllocation(Record, frozen=True):
    """Held in Placement by an orphan or a migration. It names a host, a host and its child, or a shared provider."""

    consumer: Name
    resources: dict[str, Amount]
    host: Name | None = None
    provider: Name | None = None


class Counters(Record, frozen=True):
    """What to add to the counters that follow from a host's size and servers, to arrive at Nova's."""

    vcpus_total: Shift = 0
    vcpus_used: Shift = 0
    free_ram_mb: Shift = 0
    free_disk_mb: Shift = 0
    num_instances: Shift = 0
    num_io_ops: Shift = 0


class Drift(Record, frozen=True):
    allocations: tuple[StrayAllocation, ...] = ()
    counters: dict[Name, Counters] = {}  # by host
    hardware: dict[Name, Claim] = {}  # by host: what is in use, though not known by which server


NO_DRIFT = Drift()
COUNTERS = Counters.__struct_fields__
