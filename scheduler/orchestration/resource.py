"""The whole contract for resource types. A plugin is a `Resource` subclass, named in `dryfit.resources`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from scheduler.engine.scheduler import Scheduler
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.orchestration.conversions import unknown_name
from scheduler.orchestration.options import StackOptions
from scheduler.orchestration.properties import Properties
from scheduler.orchestration.quota import Quota
from scheduler.orchestration.registry import Registry
from scheduler.orchestration.template import Definition
from scheduler.orchestration.values import Rejection, Unknown, Value

Spec = TypeVar("Spec")


@dataclass
class Run:
    """What a stack and all the stacks nested in it share."""

    options: StackOptions
    cloud: Cloud | None  # change it only if there is a scheduler
    scheduler: Scheduler | None  # None while only planning
    instantiate: Callable[["Site", str, Definition], "Resource"]  # from the parent's site, a name and a definition
    resource_count: int = 0


@dataclass(slots=True)
class Site:
    """Where a resource stands in the tree of stacks."""

    run: Run
    registry: Registry  # for the stack nested in this resource
    templates: tuple[Path, ...]  # the files that are open, from the top down to here
    depth: int = 0
    path: str = ""  # the resource names from the top, joined by dots
    type: str = ""
    copies: int = 1  # of each resource below, as the sizes of the groups down to here multiply
    quota: Quota | None = None  # of the top-level stack, if that is Heat's
    facade: Callable[[], Value] = dict  # evaluates the resource's metadata and policies

    @property
    def physical_name(self) -> str:
        """A name for what the resource makes, if the template gives none."""
        return f"{self.run.options.name}-{self.path.replace('.', '-')}".removesuffix("-")


class Resource(ABC):
    """One resource. Raise BadInput or CannotTell from any method; the engine adds the place in the template."""

    property_names: ClassVar[Collection[str] | None] = None  # None allows any
    attribute_names: Collection[str] = ()
    is_simulated: ClassVar[bool] = True
    decision: Decision | None = None  # set by a resource that is a server

    def __init__(self, site: Site) -> None:
        self.site = site

    @abstractmethod
    def create(self, properties: Properties) -> None:
        """Called once, after everything that the resource depends on exists."""

    def finish(self) -> None:  # noqa: B027 (few resources need it)
        """Called when the whole stack exists, for checks on resources that may have come after this one."""

    def read(self, attribute: str, path: Sequence[Value]) -> Value:
        """The part of an attribute that `path` leads to."""
        if attribute not in (known := [*self.attribute_names, "show"]):
            raise Rejection(unknown_name("attribute", attribute, known).cause)
        return Unknown(f"the attribute {attribute} of {self.site.path}")

    def read_all(self) -> Value:
        return {attribute: self.read(attribute, ()) for attribute in self.attribute_names}

    def update(self, properties: Properties) -> None:
        """Take on properties that may have changed."""
        self.delete()
        self.create(properties)

    def delete(self) -> None:  # noqa: B027 (many resources hold nothing)
        """Give back whatever `create` took from the cloud."""

    def reference(self) -> Value:
        """What other resources get when they name this one."""
        return Identifier(f"the id of {self.site.path}", self)

    def decisions(self) -> Sequence[Decision]:
        """Its own servers, not those of its members. Override this in a type that is several servers."""
        return [self.decision] if self.decision else ()

    def members(self) -> Iterator["Resource"]:
        """The resources of the stack nested in this one, in the order of their creation."""
        return iter(())


@dataclass(frozen=True, slots=True)
class Identifier(Unknown):
    """An id that a real cloud would choose. Its text is unknown, but not what it points to."""

    resource: Resource


class Replaceable(Resource, Generic[Spec]):
    """A resource that an update leaves alone if it would come out the same, and otherwise makes anew."""

    spec: Spec

    @abstractmethod
    def specify(self, properties: Properties) -> Spec:
        """All that matters of the properties, as a value that can be compared."""

    @abstractmethod
    def build(self, properties: Properties) -> None:
        """Make what `self.spec` describes."""

    def create(self, properties: Properties) -> None:
        self.spec = self.specify(properties)
        self.build(properties)

    def update(self, properties: Properties) -> None:
        if self.specify(properties) != self.spec:
            super().update(properties)
