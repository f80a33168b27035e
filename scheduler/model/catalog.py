"""The things that requests name: flavors, images, server groups and aggregates."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import Annotated, Generic, Literal, Protocol, TypeVar

from msgspec import Meta, Struct, ValidationError, convert

from scheduler.errors import BadInput, Conflict, not_found

ZONE_KEY, TENANT_KEY = "availability_zone", "filter_tenant_id"  # of an aggregate's metadata
ALIAS_KEY, SPEC_SCOPE = "pci_passthrough:alias", "aggregate_instance_extra_specs:"  # of a flavor's extra specs

# Nova and Placement keep amounts in 32-bit columns.
MAX_AMOUNT = 2**31 - 1  #: An amount of a resource, as in Placement
Amount = Annotated[int, Meta(ge=0, le=MAX_AMOUNT)]
Shift = Annotated[int, Meta(ge=-(2**53), le=2**53)]
Positive = Annotated[int, Meta(ge=1, le=MAX_AMOUNT)]
Ratio = Annotated[float, Meta(ge=0, le=1e6)]
Name = Annotated[str, Meta(min_length=1)]
Policy = Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]
ImageStatus = Literal[
    "active", "deactivated", "deleted", "importing", "killed", "pending_delete", "queued", "saving", "uploading"
]


Valid = TypeVar("Valid")


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An entry of the cloud file."""


def validated(kind: type[Valid], /, **fields: object) -> Valid:
    """The record that a plan describes. A field that is None gets its default."""
    try:
        return convert({name: value for name, value in fields.items() if value is not None}, kind)
    except ValidationError as error:
        raise BadInput(f"OpenStack would refuse this: {str(error).replace('`$.', '`')}") from None


class Flavor(Record, frozen=True):
    name: Name
    vcpus: Positive
    ram: Positive  # in MB, as is swap
    disk: Amount = 0  # in GB, as is ephemeral
    ephemeral: Amount = 0
    swap: Amount = 0
    extra_specs: dict[str, str] = {}
    id: Name | None = None
    is_public: bool = True
    projects: tuple[Name, ...] = ()  # that may use it, if it is private


class Image(Record, frozen=True):
    name: Name
    id: Name | None = None
    disk_format: str = "qcow2"
    min_ram: Amount = 0
    min_disk: Amount = 0
    properties: dict[str, str] = {}
    size: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0  # in bytes
    status: ImageStatus = "active"


class GroupRules(Record, frozen=True):
    max_server_per_host: Positive | None = None

    @property
    def members_per_host(self) -> int:
        """The most that anti-affinity allows."""
        return self.max_server_per_host or 1


class ServerGroup(Record, frozen=True):
    name: Name
    policy: Policy
    rules: GroupRules = GroupRules()
    id: Name | None = None
    project: Name | None = None

    def __post_init__(self) -> None:
        if self.rules.max_server_per_host and self.policy != "anti-affinity":
            raise ValueError("Nova allows max_server_per_host only with the anti-affinity policy")


class Aggregate(Record, frozen=True):
    name: Name
    hosts: tuple[Name, ...] = ()
    metadata: dict[str, str] = {}
    only_in_nova: tuple[Name, ...] = ()  # those of `hosts` that Placement's copy of the aggregate lacks
    only_in_placement: tuple[Name, ...] = ()


class Named(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def id(self) -> str | None: ...


Item = TypeVar("Item", bound=Named)
Key = TypeVar("Key")
Value = TypeVar("Value")


def key_of(item: Named) -> str:
    """The reference that means this item and no other."""
    return item.id or item.name


class Section(dict[Key, Value]):
    """Records of one kind, in the order in which they were added. Only the cloud writes to it."""

    __slots__ = ("ranks",)

    def __init__(self) -> None:
        self.ranks: dict[Key, int] = {}  # so that a rollback can put a record back in its place

    def store(self, key: Key, record: Value | None, rank: int = 0) -> None:
        """None removes the record. Unless a new one has the latest rank, call `sort` afterwards."""
        if record is None:
            del self[key], self.ranks[key]
        else:
            self[key], self.ranks[key] = record, rank

    def newer_than(self, rank: int) -> list[Key]:
        """The keys of the records that rank later, from the last back."""
        return list(takewhile(lambda key: self.ranks[key] > rank, reversed(self)))

    def sort(self, part: dict[Key, Value] | None = None) -> None:
        """Put the records, or a mapping with some of them, in their order."""
        records = self if part is None else part
        keys = sorted(records, key=self.ranks.__getitem__)
        values = list(map(records.__getitem__, keys))
        try:
            dict.clear(records)
        finally:  # not even Ctrl-C may lose them
            records.update(zip(keys, values, strict=True))

    def clear(self) -> None:
        super().clear()
        self.ranks.clear()


class NamedSection(Section[str, Item]):
    """By key, with an index of the names of those that have an id."""

    __slots__ = ("keys_by_name",)

    def __init__(self) -> None:
        super().__init__()
        self.keys_by_name: dict[str, tuple[str] | set[str]] = {}  # a set is large, and few names repeat

    def clear(self) -> None:
        super().clear()
        self.keys_by_name.clear()

    def store(self, key: str, record: Item | None, rank: int = 0) -> None:
        index = self.keys_by_name
        if index and key in self and (old := self[key]).id:
            if isinstance(keys := index[old.name], set) and len(keys) > 1:
                keys.remove(key)
            else:
                del index[old.name]
        if record is None:
            del self[key], self.ranks[key]
            return
        if record.id:
            if isinstance(others := index.get(record.name), set):
                others.add(key)
            else:
                index[record.name] = {*others, key} if others else (key,)
        self[key], self.ranks[key] = record, rank


class Catalog(Generic[Item]):
    """Items found by id or by name. As in OpenStack, names may repeat where ids tell the items apart."""

    def __init__(self, kind: str, items: Iterable[Item] = ()) -> None:
        self.kind = kind
        self.records = NamedSection[Item]()
        self._keys_by_name = self.records.keys_by_name
        for rank, item in enumerate(items):
            self.records.store(key_of(item), item, rank)

    def __iter__(self) -> Iterator[Item]:
        return iter(self.records.values())

    def __len__(self) -> int:
        return len(self.records)

    def __contains__(self, reference: str) -> bool:
        return reference in self.records or reference in self._keys_by_name

    def get(self, reference: str) -> Item | None:
        """The item with this id or name, if there is one. A name that several items share is an error."""
        item, keys = self.records.get(reference), self._keys_by_name.get(reference)
        if not keys or (item and item.id):
            return item
        first = min(keys, key=self.records.ranks.__getitem__)
        if item or len(keys) > 1:
            raise Conflict(f"more than one {self.kind} is named {reference!r}; use an id, such as {first!r}")
        return self.records[first]

    def find(self, reference: str) -> Item:
        if item := self.get(reference):
            return item
        raise not_found(self.kind, reference, {known.name for known in self})

    def matching(self, reference: str) -> list[Item]:
        """Every item with this id or name."""
        keys = {reference, *self._keys_by_name.get(reference, ())} & self.records.keys()
        return [self.records[key] for key in sorted(keys, key=self.records.ranks.__getitem__)]

    def by_key(self, reference: str) -> list[Item]:
        """As `matching`, but an item whose key this is stands alone. Stacks refer to their servers so."""
        return [self.records[reference]] if reference in self.records else self.matching(reference)

    def reference_to(self, item: Item) -> str | None:
        """The name if it finds this item alone, else the id, or None if the catalog has no such item."""
        if self.records.get(key_of(item)) != item:
            return None
        return (
            item.name
            if len(self._keys_by_name.get(item.name, ())) < 2 and self.matching(item.name) == [item]
            else key_of(item)
        )

    def free_name(self, name: str) -> str:
        """The name, or one made from it if it is taken."""
        return self.new_id(name) if name in self else name

    def new_id(self, name: str) -> str:
        """An id that no item has. It follows from what the catalog holds, whatever came and went before."""

        def is_free(number: int) -> bool:
            return f"{name}#{number}" not in self

        # Deletes leave long runs of numbers that are taken, so look for the end of a run by bisection.
        first = last = len(self._keys_by_name.get(name, ())) + 2
        while not is_free(last):
            last *= 2
        return f"{name}#{bisect_left(range(last), True, first, key=is_free)}"
