"""A server that runs on a host."""

from typing import Annotated

from msgspec import Meta, Struct

from scheduler.model.catalog import Record
from scheduler.model.request import Footprint, Request


class Usage(Record, frozen=True):
    """What a server really uses, as opposed to what it is allocated."""

    vcpus: Annotated[float, Meta(ge=0)] | None = None
    memory_mb: Annotated[float, Meta(ge=0)] | None = None


class Server(Struct, frozen=True, eq=False):
    """It names its host and never changes, so that the forks of a cloud can share it."""

    name: str
    id: str | None
    host: str
    request: Request
    footprint: Footprint
    metadata: dict[str, str] | None = None
    usage: Usage | None = None
