"""A place in a template or an environment file."""

import logging
from collections.abc import Collection
from typing import TYPE_CHECKING, TypeVar
from weakref import WeakKeyDictionary

from msgspec import Struct

from scheduler.errors import BadInput, CannotTell, DryfitError, printable
from scheduler.orchestration.budget import may_reread
from scheduler.orchestration.conversions import as_sent, to_mapping, unknown_name
from scheduler.orchestration.values import Value
from scheduler.sources.document import Document

if TYPE_CHECKING:
    from scheduler.sources.yaml_tree import ShortForm

LOG = logging.getLogger(__name__)
_TOLD = WeakKeyDictionary[Document, set[object]]()  # weakly, so that a server does not keep the templates that it got

Error = TypeVar("Error", bound=DryfitError)


class Location(Struct, frozen=True):
    """A path of keys in a document.

    `location / key` is a place within it. `with location:` gives this place to errors that name none yet.
    """

    document: Document
    steps: tuple[str | int, ...] = ()

    def __truediv__(self, step: str | int) -> "Location":
        return Location(self.document, (*self.steps, step))

    @property
    def parent(self) -> "Location":
        return Location(self.document, self.steps[:-1])

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if isinstance(error, DryfitError):
            self.blame(error)

    def blame(self, error: Error) -> Error:
        if error.where is None:  # finding the line is slow
            error.at(self._where())
        return error

    def _where(self) -> str:
        if may_reread(self.document.size_in_bytes):
            return self.document.where(*self.steps)
        return ": ".join(filter(None, [str(self.document.path), ".".join(map(str, self.steps))]))

    def read(self, short_form: "ShortForm | None" = None) -> Value:
        """The content of the whole file, as a client sends it."""
        with self:
            return as_sent(self.document.as_heat_reads_it(short_form))

    def cannot_tell(self, cause: str) -> CannotTell:
        return self.blame(CannotTell(cause))

    def fault(self, cause: str) -> BadInput:
        return self.blame(BadInput(cause))

    def warn(self, cause: str) -> None:
        """Once only, as every member of a group comes to the same place."""
        if (self.steps, cause) not in (told := _TOLD.setdefault(self.document, set())):
            told.add((self.steps, cause))
            LOG.warning("%s", printable(str(self.fault(cause))))

    def mapping(self, value: Value, allowed: Collection[str] | None = None, kind: str = "key") -> dict[str, Value]:
        """`value`, which was written here, as a mapping whose keys are all `allowed`."""
        with self:
            found = {str(key): item for key, item in to_mapping(value).items()}
        for key in found:
            if allowed is not None and key not in allowed:
                raise (self / key).blame(unknown_name(kind, key, allowed))
        return found

    def entries(self, section: Value) -> dict[str, tuple[Value, "Location"]]:
        """The items of a mapping that was written here, each with its place."""
        return {name: (item, self / name) for name, item in self.mapping(section).items()}
