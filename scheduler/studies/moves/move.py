"""A move as `drain`, `rebalance` and `overcommit` report it."""

import sys
from collections.abc import Iterable
from typing import Literal, Self

from msgspec import Struct, field

from scheduler.errors import CannotTell
from scheduler.model.cloud import Cloud
from scheduler.model.refusal import CANNOT_TELL, NO_VALID_HOST, Refusal
from scheduler.model.server import Server, Status
from scheduler.report.refusals import reason

Action = Literal["live_migrate", "migrate", "evacuate"]
NO_PLAN_FOUND = "no-plan-found"  # the server has no room in our best plan, and we cannot rule out a better one
IN_DOUBT = "Cannot tell whether it can move: "
CAUSES = {
    CANNOT_TELL: "beyond what the inputs tell",
    "affinity": "in an affinity group",
    "anti-affinity": "in an anti-affinity group with a member on every host that has room",
    "bare-metal": "on bare metal",
    "device-not-migratable": "tied to devices that cannot move live",
    "drained": "left with no host that is open to them",
    "encrypted-memory": "unable to move live with encrypted memory",
    "no-live-host": "left with no host that takes them live",
    "source-down": "on a host that is down",
    "too-hot": "kept off hosts that are hot, or would become so",
    "vtpm-unsupported": "held by a virtual TPM",
}


class Move(Struct, omit_defaults=True, gc=False):
    server: str
    source: str = field(name="from")
    to: str | None  # None if the server is stuck
    flavor: str
    project: str
    action: Action
    id: str | None = None
    status: Status = "ACTIVE"  # before the move
    tied: int = 0  # other hosts that were as good
    reason: str | None = None
    cause: str | None = None  # the reason in a few words, which many servers share
    loss: str | None = None  # with `each`, the one that calls for this move
    unnamed: bool = False  # Nova would refuse the move if its destination were named, so the scheduler must choose
    code: str | None = None  # of the refusal
    from_zone: str | None = None  # these two only if they differ
    to_zone: str | None = None
    if_cold: str | None = None  # where a stuck server would go if it might be rebooted

    @classmethod
    def of(cls, cloud: Cloud, server: Server, to: str | None, action: Action) -> Self:
        project = cloud.project_name(server.request.project)
        move = cls(server.name, server.host, to, server.request.flavor.name, project, action, server.id, server.status)
        if to and (old := cloud.host(server.host)).profile is not (new := cloud.host(to)).profile:
            zones = old.zones[0], new.zones[0]
            move.from_zone, move.to_zone = (None, None) if zones[0] == zones[1] else zones
        return move

    @classmethod
    def stuck(cls, cloud: Cloud, server: Server, refusal: Refusal, action: Action) -> Self:
        move = cls.of(cloud, server, None, action)
        move.reason = sys.intern(reason(refusal))  # a whole cloud may be stuck for a few reasons
        move.cause, move.code = sys.intern(_cause(server, refusal)), refusal.code
        return move

    def stuck_too(self, cloud: Cloud, server: Server) -> Self:
        """The entry of another server that is stuck for the same reason."""
        move = self.of(cloud, server, None, self.action)
        move.reason, move.cause, move.code = self.reason, self.cause, self.code
        return move

    @property
    def missing_data(self) -> str:
        """What the inputs lack, where the code is that of "cannot tell"."""
        return (self.reason or "").removeprefix(IN_DOUBT)

    @property
    def reboots(self) -> bool:
        return self.action == "migrate" and self.status == "ACTIVE"


def doubt(error: CannotTell) -> Refusal:
    return Refusal("study", CANNOT_TELL, f"{IN_DOUBT}{error}")


def _cause(server: Server, refusal: Refusal) -> str:
    """The cause in a few words, to follow "it is" or "they are"."""
    obstacle, causes = refusal.obstacle, [cause for removal in refusal.removals for cause in removal.causes]
    if refusal.code == "wrong-status":
        return f"in status {server.status}"
    if refusal.code != NO_VALID_HOST or not obstacle:
        return CAUSES.get(refusal.code, f"refused by Nova ({refusal.code})")
    if obstacle.code in ("drained", "other-zone") and any(cause.code == "other-zone" for cause in causes):
        return f"pinned to {server.request.availability_zone}"
    if obstacle.resource_class:
        return f"short of {obstacle.resource_class}"
    return CAUSES.get(obstacle.code, f"kept off the other hosts by {obstacle.stage}")


def is_surely_stuck(moves: Iterable[Move]) -> bool:
    """Whether one of them cannot be made, as opposed to our lacking the data or the time to tell."""
    return any(not move.to and move.code not in (CANNOT_TELL, NO_PLAN_FOUND) for move in moves)
