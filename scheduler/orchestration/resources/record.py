"""What the types that add a flavor, an image, a server group or an aggregate to the cloud share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TypeVar

import msgspec

from scheduler.errors import BadInput, CannotTell
from scheduler.model.catalog import Aggregate, Flavor, Image, ServerGroup
from scheduler.model.cloud import Cloud
from scheduler.orchestration.conversions import to_mapping, to_text
from scheduler.orchestration.properties import Properties
from scheduler.orchestration.resource import Replaceable
from scheduler.orchestration.values import Value

T = TypeVar("T")
Record = TypeVar("Record", Aggregate, Flavor, Image, ServerGroup)


def validated(kind: type[Record], **fields: object) -> Record:
    try:
        return msgspec.convert({name: value for name, value in fields.items() if value is not None}, kind)
    except msgspec.ValidationError as error:
        raise BadInput(f"Nova would refuse this: {str(error).replace('`$.', '`')}") from None


def to_metadata(value: Value) -> dict[str, str]:
    return {to_text(key): to_text(item) for key, item in to_mapping(value).items() if item is not None}


class RecordResource(Replaceable[Record]):
    """Others refer to the record by name, which is unique in the cloud."""

    _added: Record | None = None

    @abstractmethod
    def add(self, cloud: Cloud) -> Record | None:
        """Put `self.spec` into the cloud. None if an equal record is there already, and serves instead."""

    @abstractmethod
    def remove(self, cloud: Cloud, record: Record) -> None: ...

    def detail(self, properties: Properties, name: str, convert: Callable[[Value], T]) -> T | None:
        """A property that only placing needs, so a plan does not mind if it is unknown."""
        try:
            return properties.get(name, convert)
        except CannotTell:
            if self.site.run.scheduler:
                raise
            return None

    def build(self, properties: Properties) -> None:
        if scheduler := self.site.run.scheduler:
            self._added = self.add(scheduler.cloud)

    def delete(self) -> None:
        if self._added and (scheduler := self.site.run.scheduler):
            self.remove(scheduler.cloud, self._added)
        self._added = None

    def reference(self) -> Value:
        return (self._added or self.spec).name
