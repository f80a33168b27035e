"""The things that requests name: flavors, images, server groups and aggregates."""

from collections.abc import Iterator
from typing import Annotated, Generic, Literal, Protocol, TypeVar

from msgspec import Meta, Struct

from scheduler.errors import BadInput, did_you_mean

# Nova and Placement keep amounts in 32-bit columns.
MAX_AMOUNT = 2**31 - 1
Amount = Annotated[int, Meta(ge=0, le=MAX_AMOUNT)]
Positive = Annotated[int, Meta(ge=1, le=MAX_AMOUNT)]
Ratio = Annotated[float, Meta(ge=0, le=1e6)]
Name = Annotated[str, Meta(min_length=1)]
Policy = Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]


class Record(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """An entry of the cloud file."""


class Flavor(Record, frozen=True):
    name: Name
    vcpus: Positive
    ram: Positive
    disk: Amount = 0
    ephemeral: Amount = 0
    swap: Amount = 0
    extra_specs: dict[str, str] = {}
    id: Name | None = None


class Image(Record, frozen=True):
    name: Name
    id: Name | None = None
    disk_format: str = "qcow2"
    min_ram: Amount = 0
    min_disk: Amount = 0
    properties: dict[str, str] = {}


class GroupRules(Record, frozen=True):
    max_server_per_host: Positive | None = None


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


def key_of(item: Named) -> str:
    """The reference that means this item and no other."""
    return item.id or item.name


class Catalog(Generic[Item]):
    """Items found by id or by name. As in OpenStack, names may repeat where ids tell the items apart."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._by_key: dict[str, Item] = {}
        self._keys_by_name: dict[str, dict[str, None]] = {}  # only of items that have an id
        self._last_number: dict[str, int] = {}  # by name, so that `new_id` does not walk past the same ids again

    def __iter__(self) -> Iterator[Item]:
        return iter(self._by_key.values())

    def __len__(self) -> int:
        return len(self._by_key)

    def __contains__(self, reference: str) -> bool:
        return reference in self._by_key or reference in self._keys_by_name

    def copy(self) -> "Catalog[Item]":
        other = Catalog[Item](self.kind)
        other._by_key = self._by_key.copy()
        other._keys_by_name = {name: keys.copy() for name, keys in self._keys_by_name.items()}
        other._last_number = self._last_number.copy()
        return other

    def add(self, item: Item) -> None:
        key = item.id or item.name
        if key in self._by_key:
            raise BadInput(f"there is already a {self.kind} {key!r}")
        self._by_key[key] = item
        if item.id:
            self._keys_by_name.setdefault(item.name, {})[key] = None

    def replace(self, item: Item) -> None:
        self._by_key[key_of(item)] = item

    def remove(self, item: Item) -> None:
        del self._by_key[item.id or item.name]
        if item.id:
            del self._keys_by_name[item.name][item.id]
            if not self._keys_by_name[item.name]:
                del self._keys_by_name[item.name]
                self._last_number.pop(item.name, None)

    def get(self, reference: str) -> Item | None:
        """The item with this id or name, if there is one. A name that several items share is an error."""
        item, keys = self._by_key.get(reference), self._keys_by_name.get(reference)
        if not keys or (item and item.id):
            return item
        first = next(iter(keys))
        if item or len(keys) > 1:
            raise BadInput(f"more than one {self.kind} is named {reference!r}; use an id, such as {first!r}")
        return self._by_key[first]

    def matching(self, reference: str) -> list[Item]:
        """Every item with this id or name."""
        keys = dict.fromkeys([reference, *self._keys_by_name.get(reference, ())])
        return [self._by_key[key] for key in keys if key in self._by_key]

    def by_key(self, reference: str) -> list[Item]:
        """As `matching`, but an item whose key this is stands alone. Stacks refer to their servers so."""
        return [self._by_key[reference]] if reference in self._by_key else self.matching(reference)

    def find(self, reference: str) -> Item:
        item = self.get(reference)
        if item is None:
            hint = did_you_mean(reference, {known.name for known in self})
            raise BadInput(f"the cloud has no {self.kind} {reference!r}{hint}")
        return item

    def reference_to(self, item: Item) -> str | None:
        """The name if it finds this item alone, else the id, or None if the catalog has no such item."""
        if self._by_key.get(key_of(item)) != item:
            return None
        return item.name if self.matching(item.name) == [item] else key_of(item)

    def new_id(self, name: str) -> str:
        """An id that no item has, and that is the same in every run."""
        number = len(self._keys_by_name.get(name, ())) + 2
        while f"{name}#{number}" in self:
            number = self._last_number[name] = max(number, self._last_number.get(name, 0)) + 1
        return f"{name}#{number}"
