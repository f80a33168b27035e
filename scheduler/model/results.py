"""What the commands answer. Their JSON is these structures, field for field."""

from msgspec import Struct

from scheduler.model.decision import Decision


class HostLoad(Struct, gc=False):
    """A host after the plan. Amounts are by resource class."""

    placed: int  # servers that this plan put there
    servers: int
    capacity: dict[str, int]
    free: dict[str, int]


class Resource(Struct):
    path: str
    type: str


class Plan(Struct):
    """What a plan creates, in order. A request list has servers only."""

    servers: list[Decision]
    resources: dict[str, int] = {}  # by type
    not_simulated: dict[str, int] = {}
    order: list[Resource] = []
    outputs: dict[str, object] = {}


class Placed(Plan):
    hosts: dict[str, HostLoad] = {}
    notes: list[str] = []  # where real Nova may differ by chance

    @property
    def all_placed(self) -> bool:
        return all(server.host for server in self.servers)
