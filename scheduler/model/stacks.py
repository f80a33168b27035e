"""The stacks that a cloud remembers: enough to update or delete one, and nothing of its template."""

from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from scheduler.errors import BadInput, did_you_mean
from scheduler.model.catalog import Amount, Name, Record

Kind = Literal["server", "server_group", "flavor", "image", "aggregate", "cluster"]
Policy = Literal["Delete", "Retain"]
Holding = tuple[Kind, str]
"""Something in the cloud that a resource made, by its key."""


class StackResource(Record, frozen=True):
    name: str
    type: str
    holds: dict[Kind, list[Name]] = {}
    deletion_policy: Policy = "Delete"
    generation: Amount = 0  # how often it has been replaced
    digests: dict[str, str] = {}  # of its properties, by name
    data: dict[str, list[str]] = {}  # what its plugin must know at the next update
    members: list["StackResource"] = []  # in the order of creation

    def holdings(self) -> list[Holding]:
        return [(kind, key) for kind, keys in self.holds.items() for key in keys]


class StackRecord(Record, frozen=True):
    name: Name
    project: Name
    resources: list[StackResource] = []
    # The hosts whose count the stack's builds changed: what it was before, and what they left.
    failed_builds: dict[Name, Annotated[list[Amount], Meta(min_length=2, max_length=2)]] = {}


def walk(resources: Iterable[StackResource], parent: str = "") -> Iterator[tuple[str, StackResource]]:
    """Each resource with its path, and then its members."""
    for resource in resources:
        path = f"{parent}.{resource.name}" if parent else resource.name
        yield path, resource
        yield from walk(resource.members, path)


class Stacks:
    """A stack holds a thing only while it exists, so one that later takes its name is safe from the stack."""

    def __init__(self) -> None:
        self._records: dict[str, StackRecord] = {}
        self._owners: dict[Holding, str] = {}

    def __iter__(self) -> Iterator[StackRecord]:
        return map(self.find, list(self._records))

    def __contains__(self, name: str) -> bool:
        return name in self._records

    def copy(self) -> "Stacks":
        other = Stacks()
        other._records, other._owners = self._records.copy(), self._owners.copy()
        return other

    def find(self, name: str) -> StackRecord:
        if name not in self._records:
            raise BadInput(f"the cloud has no stack {name!r}{did_you_mean(name, self._records)}")
        record = self._records[name]
        return replace(record, resources=[self._still_held(resource, name) for resource in record.resources])

    def owner(self, holding: Holding) -> str | None:
        return self._owners.get(holding)

    def add(self, record: StackRecord, exists: Callable[[Holding], bool]) -> None:
        if record.name in self._records:
            raise BadInput(f"there is already a stack {record.name!r}")
        self.put(record, exists)

    def put(self, record: StackRecord, exists: Callable[[Holding], bool]) -> None:
        """Add a stack, or take this one in place of the one with its name."""
        self._disown_all(record.name)
        self._records[record.name] = record
        for _, resource in walk(record.resources):
            for kind, key in filter(exists, resource.holdings()):
                if (owner := self._owners.setdefault((kind, key), record.name)) != record.name:
                    raise BadInput(f"the {kind} {key!r} already belongs to the stack {owner!r}")

    def remove(self, name: str) -> None:
        self._disown_all(name)
        del self._records[name]

    def disown(self, holding: Holding) -> None:
        self._owners.pop(holding, None)

    def _disown_all(self, name: str) -> None:
        if name in self._records:
            self._owners = {holding: owner for holding, owner in self._owners.items() if owner != name}

    def _still_held(self, resource: StackResource, stack: str) -> StackResource:
        holds = {
            kind: held
            for kind, keys in resource.holds.items()
            if (held := [key for key in keys if self._owners.get((kind, key)) == stack])
        }
        return replace(resource, holds=holds, members=[self._still_held(each, stack) for each in resource.members])
