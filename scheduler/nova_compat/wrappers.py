"""Wraps a class written for Nova as a native plugin. Only one that is shown to be pure is spared any call."""

import logging
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from oslo_config import cfg

from scheduler.model import likeness
from scheduler.model.journal import Indices
from scheduler.model.request_spec import Mask
from scheduler.nova_compat.bases import BaseHostFilter, BaseHostWeigher, WeighedHost
from scheduler.nova_compat.conf import Options
from scheduler.nova_compat.headroom import UNFORESEEN, Headrooms, HostPasses
from scheduler.nova_compat.host_manager import HostManager, HostState
from scheduler.nova_compat.importer import Importer
from scheduler.nova_compat.log import PLUGIN_LOG, Reads, Transcript
from scheduler.nova_compat.memo import Ask, Floats, Memo
from scheduler.nova_compat.not_simulated import calling_plugin
from scheduler.nova_compat.purity import Purity
from scheduler.nova_compat.reasons import SILENT, FilterRun, kind_of
from scheduler.nova_compat.request_spec import CHECK_TYPE, RequestSpec
from scheduler.nova_compat.watching import watched
from scheduler.plugin import Candidates, Checks, ColumnFilter, ColumnWeigher, Plugin, Profile, Request, require

LOG = logging.getLogger(__name__)
REJECTED = "rejected"
KINDS_EXPLAINED = 5
KEPT_EXAMPLES = 4096


class _Wrapper(Plugin):
    original: ClassVar[type[Any]]
    host_manager: ClassVar[HostManager]
    importer: ClassVar[Importer]
    mask: Callable[[str], str]
    _walking: ClassVar[Mapping[str, Callable[..., Any]]]  # the base class's methods that take the hosts one by one
    _memo: Memo | None = None
    _headrooms: Headrooms | None = None

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        with calling_plugin(self.mask):
            self._plugin = self.original()
        self.host_manager.plugins.append(self)
        self._examples: dict[Hashable, Request] = {}

    @cached_property
    def purity(self) -> Purity:
        return Purity(self._plugin, self.importer)

    @cached_property
    def _is_pure(self) -> bool:
        """Whether each host's answer follows from that host and the request. If not, the log says why."""
        plugin, others = self._plugin, self.host_manager.plugins
        obstacles = [
            self.purity.obstacle,
            *(
                f"it replaces {name}"
                for name, own in self._walking.items()
                if getattr(plugin, name) != own.__get__(plugin)
            ),
            # They may share a module, and do share the host states.
            *(f"{each.name} may change what it reads" for each in others if each.purity.obstacle),
        ]
        if obstacle := next(filter(None, obstacles), None):
            LOG.info("%s runs for every host at every decision: %s", self.name, self.mask(obstacle))
        return not obstacle

    @property
    def _may_skip_calls(self) -> bool:
        """Someone who listens to its log gets every line."""
        return self._is_pure and not (self.purity.logs and PLUGIN_LOG.handlers)

    def _remembered(self, hosts: Candidates, spec: RequestSpec, ask: Ask, rows: int) -> Floats:
        if self._memo is None or self._memo.states is not self.host_manager.states:
            self._memo = Memo(self.host_manager, ask, rows, self.purity.only_logged)
        return self._memo.answers(hosts, spec)

    def _headroom(self, hosts: Candidates, request: Request, passes: HostPasses) -> Floats | None:
        if hosts.spec.instance or not (self._may_skip_calls and self.purity.names.isdisjoint(UNFORESEEN)):
            return None
        spec = self.host_manager.prepare(hosts, request)
        if self._headrooms is None or self._headrooms.states is not self.host_manager.states:
            self._headrooms = Headrooms(self.host_manager, passes)
        return self._headrooms.of(hosts, spec, request)

    def vouches(self, method: str) -> bool:
        """Its promises are worked out from the plugin's own code."""
        return True

    def wants(self, request: Request) -> Request:
        """A request stands for all of its kind where the plugin cannot tell them apart, so that they share the work."""
        names = self.purity.names
        if request.group or request.hints or not self._is_pure or "project_id" in names or "_request" in names:
            return request
        if len(self._examples) > KEPT_EXAMPLES:
            self._examples.clear()
        return self._examples.setdefault((likeness.kind_of(request), "image" in names and id(request.image)), request)


class FilterWrapper(_Wrapper, ColumnFilter[Request]):
    """A filter that may keep state is never run again just to explain a refusal: its log is kept instead."""

    run_on_rebuild = True  # as in Nova, the class itself heeds RUN_ON_REBUILD, unless it replaces `filter_all`
    _last: tuple[object, FilterRun] | None = None  # with the spec that it was for
    _unlogged: list[tuple[Indices, RequestSpec]]  # for each turn, the hosts that failed without their log being kept
    _walking = {"filter_all": BaseHostFilter.filter_all, "_filter_one": BaseHostFilter._filter_one}

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        super().__init__(conf)
        self._runs_at: dict[int, bool] = {}  # by a server's place in its request

    def promises(self, attribute: str) -> bool:
        return self._may_skip_calls if attribute == "judges_hosts_apart" else super().promises(attribute)

    def check(self, hosts: Candidates, request: Request) -> Checks:
        if not self._runs_for(hosts):
            return
        spec = self.host_manager.prepare(hosts, request)
        if not (hosts.member and self._run_of(hosts)):  # a refusal lists the hosts of every turn
            self._last, self._unlogged = None, []
        if self._may_skip_calls and not (hosts.spec.is_rebuild or CHECK_TYPE in request.hints):
            passing = self._remembered(hosts, spec, self._ask, rows=1)[0] > 0
            if self.purity.logs:
                self._last = self._last or (hosts.spec, FilterRun([], Transcript(), self.mask))
                self._unlogged.append((hosts.indices[~passing], RequestSpec(spec._source, **vars(spec))))
        else:
            passing = self._run_logged(hosts, self.host_manager.states_of(hosts), spec)
        yield require(passing, REJECTED, SILENT)

    def headroom(self, hosts: Candidates, request: Request) -> ArrayLike | None:
        with suppress(Exception):  # only booting tells whether Nova would get as far as that host, at that count
            if self._may_skip_calls and self._runs_for(hosts) and CHECK_TYPE not in request.hints:
                return self._headroom(hosts, request, self._plugin.host_passes)
        return None

    def check_in_detail(self, hosts: Candidates, request: Request) -> Checks:
        if not self._runs_for(hosts):
            return
        with calling_plugin(self.mask):
            spec, states = self.host_manager.prepare(hosts, request), self.host_manager.states_of(hosts)
            shared, own = Reads(), [Reads() for _ in states]
            run = FilterRun(list(map(watched, states, own)), Transcript(shared), self.mask)
            passing, reasons = self._passing(run, watched(spec, shared)), np.empty(len(states), object)
            for at in np.flatnonzero(~passing).tolist():
                reasons[at] = run.reason(run.states[at], own[at])
        yield require(passing, REJECTED, "{reason}", reason=reasons)

    def explain(self, failed: Candidates, request: Request) -> Checks:
        """One host's words for each of the commonest kinds of failure."""
        found = []
        while self._run_of(failed) and self._unlogged:
            indices, spec = self._unlogged.pop(0)
            self._run_logged(failed, [self.host_manager.states[index] for index in indices.tolist()], spec)
        if (run := self._run_of(failed)) and (run.transcript.by_host or run.transcript.lines):
            states, kinds = self.host_manager.states_of(failed), defaultdict[str, list[int]](list)
            with calling_plugin(self.mask):
                for at, state in enumerate(states):
                    if lines := run.lines_about(state):
                        kinds[kind_of(lines, state)].append(at)
                for alike in sorted(kinds.values(), key=len, reverse=True)[:KINDS_EXPLAINED]:
                    example, holds = states[alike[0]], np.ones(len(states), bool)
                    holds[alike] = False
                    values = {"host": example.nodename, "lines": run.quoted(run.lines_about(example))}
                    found.append(require(holds, REJECTED, "for {host} it logged {lines}", **values))
        yield from found
        yield require(False, REJECTED, SILENT)

    def _runs_for(self, hosts: Candidates) -> bool:
        index = min(hosts.member, hosts.count - 1)
        if not (self._may_skip_calls and index in self._runs_at):
            with calling_plugin(self.mask):
                self._runs_at[index] = bool(self._plugin.run_filter_for_index(index))
        return self._runs_at[index]

    def _run_of(self, hosts: Candidates) -> FilterRun | None:
        return self._last[1] if self._last and self._last[0] is hosts.spec else None

    def _ask(self, states: Sequence[HostState], spec: RequestSpec) -> ArrayLike:
        host_passes = self._plugin.host_passes
        with calling_plugin(self.mask):
            return [1.0 if host_passes(state, spec) else 0.0 for state in states]

    def _run_logged(self, hosts: Candidates, states: Sequence[HostState], spec: RequestSpec) -> Mask:
        """Run the filter, and keep what it logs."""
        transcript = Transcript()
        if earlier := self._run_of(hosts):
            transcript.by_host = earlier.transcript.by_host
        self._last = hosts.spec, (run := FilterRun(states, transcript, self.mask))
        with calling_plugin(self.mask):
            return self._passing(run, spec)

    def _passing(self, run: FilterRun, spec: RequestSpec) -> Mask:
        with run.transcript.recording():
            passed = set(self._plugin.filter_all(list(run.states), spec) or ())
        return np.fromiter(map(passed.__contains__, run.states), bool, len(run.states))


class WeigherWrapper(_Wrapper, ColumnWeigher[Request]):
    multiplier_option = multiplier_key = ""  # only its own code knows
    clamped = False  # Nova leaves that to `weigh_objects`, which a weigher may replace
    _multipliers: ArrayLike
    _walking = {"weigh_objects": BaseHostWeigher.weigh_objects}

    def multiplier(self, profile: Profile) -> float:
        return 1.0

    def weigh(self, hosts: Candidates, request: Request) -> ArrayLike:
        spec = self.host_manager.prepare(hosts, request)
        if self._may_skip_calls:
            weights, self._multipliers = self._remembered(hosts, spec, self._ask, rows=2)
        else:
            weights, self._multipliers = self._ask(self.host_manager.states_of(hosts), spec)
        return np.asarray(weights, float)

    def _ask(self, states: Sequence[HostState], spec: RequestSpec) -> list[Any]:
        weigher = self._plugin
        with calling_plugin(self.mask):
            weights = weigher.weigh_objects(list(map(WeighedHost, states)), spec)
            self.minval, self.maxval = weigher.minval, weigher.maxval  # it may have set them just now
            multipliers = [weigher.weight_multiplier(state) for state in states]
            return [_numbers(weights), _numbers(multipliers)]

    def multipliers(self, hosts: Candidates) -> ArrayLike:
        return self._multipliers

    def may_raise(self, hosts: Candidates, request: Request) -> bool:
        with suppress(Exception):
            headroom = self._headroom(hosts, request, self._gives_numbers)
            return headroom is None or bool(np.isfinite(headroom).any())
        return True

    def _gives_numbers(self, state: HostState, spec: RequestSpec) -> bool:
        [weight] = self._plugin.weigh_objects([WeighedHost(state)], spec)
        return math.isfinite(weight * 1.0 * self._plugin.weight_multiplier(state))


def _numbers(values: list[float]) -> list[float]:
    """The values as floats. This raises on text and None, as Nova's arithmetic does and NumPy would not."""
    return [value * 1.0 for value in values]


def wrap(
    original: object, host_manager: HostManager, importer: Importer, options: Options, mask: Callable[[str], str]
) -> object:
    """The native plugin for a class written for Nova. Anything else is returned as it is."""
    if not (isinstance(original, type) and issubclass(original, BaseHostFilter | BaseHostWeigher)):
        return original
    wrapper = FilterWrapper if issubclass(original, BaseHostFilter) else WeigherWrapper
    members: dict[str, Any] = {"__doc__": original.__doc__, "__module__": original.__module__, "options": options}
    members |= {"original": original, "host_manager": host_manager, "importer": importer, "mask": staticmethod(mask)}
    return type(original.__name__, (wrapper,), members)
