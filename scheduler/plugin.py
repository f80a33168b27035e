"""The whole contract for filters and weighers.

A rule sees a request only through its own `wants`, and its results are cached by what that returns, so a cache key
cannot be incomplete. A filter yields requirements: deciding reads their conditions, explaining fills in their messages.

A rule that keeps to the views (`plugin_views.py`) also runs in real Nova, once exported.

Raise `Crash` where Nova would raise, and `CannotTell` where the data that the rule needs is unknown.
"""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from numpy import log2, maximum, minimum
from numpy.typing import ArrayLike
from oslo_config import cfg

from scheduler.errors import CannotTell, Crash
from scheduler.model import host_attributes, image_properties
from scheduler.model.candidates import Candidates
from scheduler.model.catalog import Aggregate, Flavor, ServerGroup, key_of
from scheduler.model.cloud import Cloud
from scheduler.model.hardware.guest import Guest
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.host import HostState, Profile
from scheduler.model.releases import find_release
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask
from scheduler.model.server import Server
from scheduler.plugin_views import Column, DevicesView, HostsView, HostView, ProfileView, RequestView

__all__ = [
    "Aggregate",
    "Candidates",
    "CannotTell",
    "Checks",
    "Cloud",
    "Column",
    "ColumnFilter",
    "ColumnWeigher",
    "Crash",
    "DevicesView",
    "Flavor",
    "Guest",
    "HostFilter",
    "HostState",
    "HostView",
    "HostWeigher",
    "HostsView",
    "Misfit",
    "Plugin",
    "Profile",
    "ProfileView",
    "Reads",
    "Request",
    "RequestView",
    "Server",
    "ServerGroup",
    "StaticFilter",
    "Wanted",
    "host_attributes",
    "image_properties",
    "key_of",
    "log2",
    "maximum",
    "minimum",
    "ratios",
    "require",
]

Wanted = TypeVar("Wanted", bound=Hashable)


class Requirement(NamedTuple):
    holds: bool | Mask
    code: str
    message: str
    values: dict[str, Any]


Checks = Iterator[Requirement]


def require(holds: bool | Mask, code: str, message: str, /, **values: Any) -> Requirement:
    """`code` names the kind of failure for good. `message` is a `str.format` template, filled in only on failure."""
    return tuple.__new__(Requirement, (holds, code, message, values))  # in half the time of the constructor


def ratios(settings: Sequence[str]) -> list[tuple[str, float]]:
    """An option's `name=number` pairs. Nova passes over those that it cannot read."""
    pairs = []
    for name, _, number in (setting.partition("=") for setting in settings):
        with contextlib.suppress(ValueError):
            pairs += [(name, float(number))] if name else []
    return pairs


class Reads(NamedTuple):
    """What a rule looks at, for `dryfit plugins`. A key may be a shell pattern; an option is `group.name`."""

    options: Sequence[str] = ()
    extra_specs: Sequence[str] = ()
    image_properties: Sequence[str] = ()
    aggregate_keys: Sequence[str] = ()
    hints: Sequence[str] = ()


class Plugin:
    reads: ClassVar[Reads] = Reads()
    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {}  # options of its own, by group
    is_built_in = False  # one of Nova's own; the loader sets this

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self.conf = conf
        self.release = find_release(conf.dryfit.release)

    @property
    def name(self) -> str:
        return type(self).__name__

    def promises(self, attribute: str) -> bool:
        """Whether its own class sets the attribute. A subclass may do anything, so it inherits no promise."""
        return bool(vars(type(self)).get(attribute))

    def vouches(self, method: str) -> bool:
        """As `promises`, for a method. Nova's own rules are written with their parents in view, and do inherit."""
        return self.is_built_in or self.promises(method)


class Filter(Plugin, ABC, Generic[Wanted]):
    once_per_request = False  # in a request for several servers, run only for the first
    run_on_rebuild = False  # also check the server's own host when it gets another image
    fits_hardware: ClassVar[Literal["numa", "pci"] | None] = None  # it makes that part of the compute's claim early

    @abstractmethod
    def wants(self, request: Request) -> Wanted | None:
        """All that `check` needs from the request, or None if every host passes."""

    def narrowed(self, wanted: Wanted, cloud: Cloud, /) -> Wanted | None:
        """Only for speed: `wanted` without what no host of this cloud can fail, whatever it comes to hold."""
        return wanted


class StaticFilter(Filter[Wanted]):
    """Reads only what boots do not change. Runs once for each kind of host, and costs nothing after that."""

    @abstractmethod
    def check(self, profile: Profile, wanted: Wanted, /) -> Checks: ...

    def facts(self, profile: Profile, /) -> Mapping[Hashable, Hashable]:
        """Only for speed, where every host has a profile of its own: what `check` may read of one, by any keys."""
        return {key: tuple(values) for key, values in profile.metadata.items()}

    def facts_read(self, wanted: Wanted, /) -> Iterable[Hashable] | None:
        """A promise: profiles that agree in these `facts`, or lack them, fail the same check or none."""
        return None


class HostFilter(Filter[Wanted]):
    """Reads one host and its usage. Runs again for a host only after that host has changed."""

    reads_only_hardware: ClassVar[bool] = False  # a promise: hosts with equal hardware and ratios get one verdict
    ignores_servers: ClassVar[bool] = False  # a promise: servers that are built and claim no hardware change no verdict
    ignores_request: ClassVar[bool] = False  # a promise: `wants` gives the same for every request

    @abstractmethod
    def check(self, host: HostState, wanted: Wanted, /) -> Checks: ...

    def may_raise(self, host: HostState, wanted: Wanted, /) -> bool:
        """False promises that `check` does not raise on this host, whatever it comes to hold, so it can be skipped."""
        return True

    def headroom(self, host: HostState, wanted: Wanted, /) -> float:
        """If the host passes: how many more servers it takes until it does not. NaN makes `capacity` simulate."""
        return math.nan


class ColumnFilter(Filter[Wanted]):
    """Reads all candidates at once, at every decision. Conditions and values may be arrays, one entry a host."""

    judges_hosts_apart: ClassVar[bool] = False  # a promise: no host's verdict depends on the other candidates

    @abstractmethod
    def check(self, hosts: Candidates, wanted: Wanted, /) -> Checks: ...

    def explain(self, failed: Candidates, wanted: Wanted, /) -> Checks:
        """Override this if a host's verdict depends on which other hosts are checked with it."""
        return self.check(failed, wanted)

    def check_in_detail(self, hosts: Candidates, wanted: Wanted, /) -> Checks:
        """What `why` runs in place of `check`. Override this if the full reasons cost too much for every decision."""
        return self.check(hosts, wanted)

    def headroom(self, hosts: Candidates, wanted: Wanted, /) -> ArrayLike | None:
        """As `HostFilter.headroom`, if no host's verdict depends on another host. None makes `capacity` simulate."""
        return None


class Weigher(Plugin, ABC):
    """Raw values are clamped to `minval` and `maxval`, scaled to 0..1 over the candidates, then multiplied."""

    multiplier_key: ClassVar[str]  # the aggregate key that overrides `multiplier_option`
    minval: float | None = None
    maxval: float | None = None
    never_raises: ClassVar[bool] = False  # a promise: in a request for one server, no boot makes it start to raise
    assumes: ClassVar[Mapping[str, str]] = {}  # what it takes for granted where the cloud file marks a key unknown
    best_with: ClassVar[Mapping[str, float]] = {}  # other options, as `group.name`, to set when it is enabled

    def learn(self, history: Mapping[RequestView, int], /) -> Mapping[str, float] | None:
        """Its options, as `group.name`, for requests that came so many times. None keeps a search from trying it."""
        return None

    @property
    def multiplier_option(self) -> str:
        return f"filter_scheduler.{self.multiplier_key}"

    def multiplier(self, profile: Profile) -> float:
        return profile.lowest(self.multiplier_key, float, self._configured_multiplier)

    @cached_property
    def _configured_multiplier(self) -> float:
        group, option = self.multiplier_option.split(".")
        return float(self.conf[group][option])


class HostWeigher(Weigher):
    """Weighs a host whatever the request. Runs again for a host only after that host has changed."""

    ignores_servers: ClassVar[bool] = False  # a promise: servers that are built and claim no hardware do not move it

    @abstractmethod
    def weigh(self, host: HostState, /) -> float: ...


class ColumnWeigher(Weigher, Generic[Wanted]):
    """Weighs all candidates at once for one request, at every decision."""

    judges_hosts_apart: ClassVar[bool] = False  # a promise: no host's raw value depends on the other candidates
    clamped = True  # if not, `minval` and `maxval` only set the scale

    @abstractmethod
    def wants(self, request: Request) -> Wanted | None:
        """All that `weigh` needs from the request, or None if every host weighs 0."""

    @abstractmethod
    def weigh(self, hosts: Candidates, wanted: Wanted, /) -> ArrayLike: ...

    def describe(self, hosts: Candidates, wanted: Wanted, /) -> Sequence[str]:
        """For `why`: what each host's raw value comes from, in words."""
        return ()

    def multipliers(self, hosts: Candidates) -> ArrayLike | None:
        """Replaces `multiplier`, for a weigher whose multiplier depends on more than the profile."""
        return None

    def may_raise(self, hosts: Candidates, wanted: Wanted, /) -> bool:
        """False promises what `never_raises` does, for these hosts as they fill up with such servers."""
        return True
