"""The answer of `drain`."""

from msgspec import Struct, field

from scheduler.model.providers import SHARING_TRAIT
from scheduler.model.server import Server


class Move(Struct, omit_defaults=True, gc=False):
    server: str
    source: str = field(name="from")
    to: str | None  # None if the server is stuck
    flavor: str
    project: str
    action: str  # migrate or evacuate
    id: str | None = None
    tied: int = 0  # other hosts that were as good
    reason: str | None = None
    loss: str | None = None  # with `each`, the one that calls for this move
    unnamed: bool = False  # Nova would refuse the move if its destination were named, so the scheduler must choose

    @classmethod
    def of(
        cls, server: Server, moved: Server | None, tied: int = 0, reason: str | None = None, action: str = "migrate"
    ) -> "Move":
        """From the server as it is, and as it would be after the move."""
        flavor, project = server.request.flavor.name, server.request.project
        to, unnamed = (moved.host, not _may_name_host(moved)) if moved else (None, False)
        return cls(server.name, server.host, to, flavor, project, action, server.id, tied, reason, unnamed=unnamed)


def _may_name_host(moved: Server) -> bool:
    """Nova asks for it with `in_tree` on the unnumbered group, which must exist and then gets no shared provider."""
    query = moved.request.needs.queries[0]
    if query.groups[0].suffix:
        return False
    unnumbered = dict(query.groups[0].demand)
    return not any(
        SHARING_TRAIT in share.provider.traits and share.resource_class in unnumbered
        for share in moved.footprint.shares
    )


class Loss(Struct, gc=False):
    """Of one host, aggregate or zone."""

    name: str
    servers: int
    stuck: int
    survived: bool


class Drain(Struct):
    moves: list[Move]  # in order, the stuck ones last; with `each`, every loss starts from the same cloud
    drained: list[str] = []
    each: str | None = None  # host, aggregate or zone
    losses: list[Loss] = []
    not_survived: list[str] = []
    notes: list[str] = []
    project: str | None = None  # if only its servers are moved
    staying: int = 0  # servers of other projects on the drained hosts

    @property
    def all_moved(self) -> bool:
        return all(move.to for move in self.moves)
