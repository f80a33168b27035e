"""Senlin's arithmetic: how large a cluster is to be, and how a change is shared among zones."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from scheduler.errors import BadInput

Adjustment = Literal["EXACT_CAPACITY", "CHANGE_IN_CAPACITY", "CHANGE_IN_PERCENTAGE"]
Event = Literal["CLUSTER_SCALE_IN", "CLUSTER_SCALE_OUT"]
MAX_NUMBER = 1e9


def resized(size: int, adjustment: Adjustment, number: float, min_step: int | None) -> int:
    """The size that a resize asks for, before the bounds."""
    if not abs(number) <= MAX_NUMBER:
        raise BadInput(f"the number must be from {-MAX_NUMBER:,.0f} to {MAX_NUMBER:,.0f}")
    if min_step is not None and (min_step < 0 or adjustment != "CHANGE_IN_PERCENTAGE"):
        raise BadInput("a minimum step goes only with a percentage, and cannot be negative")
    if adjustment == "EXACT_CAPACITY" and number < 0:
        raise BadInput("a size cannot be negative")
    if adjustment != "CHANGE_IN_PERCENTAGE":
        return int(number) + (size if adjustment == "CHANGE_IN_CAPACITY" else 0)
    share = number * size / 100
    # Less than a node counts as one, and other fractions are dropped. To Senlin, a share of nothing is a shrinking.
    step = max(int(abs(share)), share != 0, min_step or 0)
    return size + step if share > 0 else size - step


@dataclass(frozen=True)
class Step:
    """What one scaling event does."""

    adjustment: Adjustment = "CHANGE_IN_CAPACITY"
    number: float = 1
    min_step: int = 1
    best_effort: bool = False
    cooldown: int = 0

    def count(self, size: int, direction: int) -> int:
        """How many nodes come (1) or go (-1). Unlike a resize, this rounds every percentage down."""
        if self.adjustment == "CHANGE_IN_PERCENTAGE":
            return max(int(self.number * size / 100), self.min_step)
        return direction * (int(self.number) - size) if self.adjustment == "EXACT_CAPACITY" else int(self.number)


def zone_shares(weights: Mapping[str, int], present: Mapping[str, int], change: int) -> dict[str, int]:
    """How many nodes each zone gains or loses. The heaviest zone gains first, and the lightest loses first."""
    total, whole = sum(present.get(zone, 0) for zone in weights) + change, sum(weights.values())
    shares, left = {}, abs(change)
    for zone in sorted(weights, key=weights.__getitem__, reverse=change > 0):
        due, has = total * weights[zone] / whole, present.get(zone, 0)
        room = math.ceil(due) - has if change > 0 else min(has - math.floor(due), has)
        shares[zone] = min(max(room, 0), left)
        left -= shares[zone]
    return shares
