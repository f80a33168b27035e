"""The answer of `capacity`."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from scheduler.model.candidates import Mask

Counts = NDArray[np.int64]  # one for each host of the cloud


class Filling(NamedTuple):
    """The cloud when the next server would be refused."""

    fits: int
    servers: Counts
    limited_by: dict[str, int]
    reason: str | None = None


def telling(allowed: Mask, has_room: Mask) -> Mask:
    """The hosts that say what runs out: those with room, since the others may never have had what the flavor needs."""
    with_room = allowed & has_room
    return with_room if with_room.any() else allowed


class Room(Struct):
    """For one flavor, or for the copies of a mix or a plan."""

    flavor: str
    fits: int | None  # None if we cannot tell
    id: str | None = None
    method: Literal["closed form", "simulation"] | None = None
    hosts_with_room: int = 0
    where: dict[str, int] = {}
    runs_out: str | None = None  # what stops the most hosts
    limited_by: dict[str, int] = {}  # how many of the hosts with room each resource class or filter stops
    if_pooled: int | None = None  # `fits` and the three losses together
    lost_to_isolation: int | None = None
    lost_to_fragmentation: int | None = None
    lost_to_other_rules: int | None = None
    reason: str | None = None  # why none fits or we cannot tell; for a mix or a plan, why the next copy does not fit


class Capacity(Struct):
    capacity: list[Room]
    by: str  # what the keys of `where` are
    unit: Literal["flavor", "mix", "plan"] = "flavor"
    notes: list[str] = []
