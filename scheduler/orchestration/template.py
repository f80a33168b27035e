"""A parsed template, whatever its dialect."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from scheduler.conf.config import Config
from scheduler.orchestration.expressions import Constant, Edge, Expression, Scope
from scheduler.orchestration.location import Location
from scheduler.orchestration.parameters import Parameter

if TYPE_CHECKING:
    from scheduler.orchestration.resource import Resource, Site


class Definition(Struct, frozen=True):
    """One resource, as written."""

    type: str
    location: Location
    properties: Expression
    facade: Expression = Constant({})  # metadata and policies, which a nested template may read
    depends_on: Sequence[Edge] = ()
    condition: Expression | None = None
    external_id: Expression | None = None
    # For a dialect whose templates derive their own types: what plays this one, unless a plugin has its name.
    implementation: "Callable[[Site], Resource] | None" = None
    copies: int = 1  # how many like it the stack has


class Template(Struct, frozen=True):
    """Every condition, here or in a Definition, evaluates to True, False or an Unknown."""

    location: Location
    resources: Mapping[str, Definition]
    parameters: Mapping[str, Parameter] = {}
    conditions: Mapping[str, Expression] = {}
    outputs: Mapping[str, Expression] = {}
    size_in_heat: int | None = None  # None if it is not for Heat, whose limits then do not apply
    spell: Callable[[str], str] = str  # how its dialect writes keys such as `properties`, for errors to point at
    # For a dialect in which parameters decide what resources there are. Each stack takes these in place of `resources`.
    expand: Callable[[Scope, Config], Mapping[str, Definition]] | None = None
