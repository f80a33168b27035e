"""A server that runs on a host."""

from typing import Annotated

from msgspec import Meta, Struct

from scheduler.model.catalog import Record
from scheduler.model.request import Footprint, Request

MAX_MEASURE = 1e18  # keeps infinity out of every sum
Measure = Annotated[float, Meta(ge=0, le=MAX_MEASURE)]


class Usage(Record, frozen=True):
    """What a server really uses, as opposed to what it is allocated."""

    vcpus: Measure | None = None
    memory_mb: Measure | None = None
    disk_gb: Measure | None = None
    throughput: Measure | None = None  # work done, in any unit
    throughput_alone: Measure | None = None  # the same, with a host to itself


class Server(Struct, frozen=True, eq=False):
    """It names its host and never changes, so that the forks of a cloud can share it."""

    name: str
    id: str | None
    host: str
    request: Request
    footprint: Footprint
    metadata: dict[str, str] | None = None
    usage: Usage | None = None
