"""A stage is one step of the funnel. Those here run a filter for one wanted value, and cache what they can."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from scheduler.engine.blame import blame
from scheduler.engine.pool import Pool
from scheduler.engine.table import Floats
from scheduler.errors import Crash, DryfitError
from scheduler.model.candidates import Candidates, Mask
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.plugin import Checks, ColumnFilter, Filter, HostFilter, Reads, Requirement, StaticFilter

PASSES, UNTRIED = 0, 1  # a higher verdict numbers a cause of failure


class Cause(NamedTuple):
    """Why some hosts fail a stage."""

    hosts: int
    code: str
    message: str
    example: str | None = None  # the host that the message is about, where it differs from host to host


class Failure(NamedTuple):
    """One check that one host fails."""

    code: str
    message: str
    values: Mapping[str, Any] = {}


Failures = dict[int, list[Failure]]  # by the host's index


class Stage(ABC):
    name: str
    reads = Reads()
    once_per_request = False
    fixed: Mask | None = None  # which hosts of the whole cloud pass, if no boot can change that
    is_barrier = False  # it matters which hosts reach it, so no later stage may be applied early

    @abstractmethod
    def passes(self, pool: Pool, alive: Mask) -> Mask:
        """The entries of hosts that are not `alive` mean nothing."""

    @abstractmethod
    def causes(self, hosts: Candidates) -> list[Cause]:
        """Why these hosts, which all fail, do so: the short form, with one cause for each."""

    def headroom(self, pool: Pool) -> Floats | None:
        """How many more servers each host that passes can take until it does not, if that is known without trying."""
        return None if self.fixed is None else np.full(len(pool.indices), np.inf)

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        """The long form: every check that fails, also for hosts that are not `alive` if that has a meaning."""
        failing = pool.candidates(alive > self.passes(pool, alive))
        causes = self.causes(failing) if failing else []
        return {host.index: [Failure(cause.code, cause.message) for cause in causes] for host in failing}


def filter_stage(rule: Filter[Any], wanted: Hashable, cloud: Cloud) -> Stage:
    if isinstance(rule, StaticFilter):
        return StaticStage(rule, wanted, cloud)
    if isinstance(rule, HostFilter):
        return HostStage(rule, wanted, cloud)
    assert isinstance(rule, ColumnFilter)
    return ColumnStage(rule, wanted)


class _VerdictStage(Stage):
    """Keeps a verdict for each host, and runs the filter only on hosts that reach it without one."""

    def __init__(self, rule: Filter[Any], check: Callable[[HostState], Checks], cloud: Cloud) -> None:
        self.name, self.reads, self.once_per_request = rule.name, rule.reads, rule.once_per_request
        self.is_barrier = True  # the filter may raise
        self._rule, self._check, self._cloud = rule, check, cloud
        self._verdicts = np.full(len(cloud.hosts), UNTRIED, np.int32)
        self._numbers: dict[Hashable, int] = {}

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        verdicts = self._verdicts.take(pool.indices)
        for slot in ((verdicts == UNTRIED) & alive).nonzero()[0].tolist():
            host = self._cloud.hosts[pool.indices.item(slot)]
            try:
                verdicts[slot] = self._verdicts[host.index] = self._verdict(host)
            except Exception as error:
                raise blame(self._rule, error, host.name) from error
        passing: Mask = verdicts == PASSES
        return passing

    def _verdict(self, host: HostState) -> int:
        failure = self._first_failure(host)
        if failure is None:
            return PASSES
        return self._numbers.setdefault(self._kind_of(failure), len(self._numbers) + UNTRIED + 1)

    def _first_failure(self, host: HostState) -> Requirement | None:
        for requirement in self._check(host):
            if not requirement.holds:
                return requirement
        return None

    def _all_failures(self, host: HostState) -> list[Failure]:
        failures = []
        try:
            for requirement in self._check(host):
                if not requirement.holds:
                    failures.append(Failure(requirement.code, _message(requirement), requirement.values))
        except Exception as error:
            failures.append(_raised(error))
        return failures

    def _tally(self, hosts: Candidates) -> Iterable[tuple[int, HostState, Requirement]]:
        """For each kind of failure: how many hosts have it, the first of them, and its failed requirement."""
        _, firsts, counts = np.unique(self._verdicts.take(hosts.indices), return_index=True, return_counts=True)
        for index, count in sorted(zip(hosts.indices[firsts].tolist(), counts.tolist(), strict=True)):
            host = self._cloud.hosts[index]
            if failure := self._first_failure(host):
                yield count, host, failure

    @abstractmethod
    def _kind_of(self, failure: Requirement) -> Hashable: ...


class StaticStage(_VerdictStage):
    def __init__(self, rule: StaticFilter[Any], wanted: Hashable, cloud: Cloud) -> None:
        super().__init__(rule, lambda host: rule.check(host.profile, wanted), cloud)
        by_profile = np.array([self._try(host) for host in cloud.first_of_each_profile], np.int32)
        self._verdicts = by_profile.take(cloud.profile_of)
        if not (by_profile == UNTRIED).any():
            self.fixed, self.is_barrier = self._verdicts == PASSES, False

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        return super().passes(pool, alive) if self.fixed is None else pool.part_of(self.fixed)

    def causes(self, hosts: Candidates) -> list[Cause]:
        return [Cause(count, failure.code, _message(failure)) for count, _, failure in self._tally(hosts)]

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        by_profile = [self._all_failures(host) for host in self._cloud.first_of_each_profile]
        return {host.index: found for host in pool.hosts if (found := by_profile[host.profile.index])}

    def _try(self, host: HostState) -> int:
        try:
            return self._verdict(host)
        except Exception:
            return UNTRIED  # Nova fails only if such a host gets this far; it is tried again then

    def _kind_of(self, failure: Requirement) -> Hashable:
        return _message(failure)


class HostStage(_VerdictStage):
    def __init__(self, rule: HostFilter[Any], wanted: Hashable, cloud: Cloud) -> None:
        super().__init__(rule, lambda host: rule.check(host, wanted), cloud)
        self._cursor = cloud.journal.end
        self._headroom = lambda host: rule.headroom(host, wanted)

    def headroom(self, pool: Pool) -> Floats | None:
        # A subclass with a check of its own does not inherit its parent's promise.
        author = next(vars(each) for each in type(self._rule).__mro__ if {"check", "headroom"} & vars(each).keys())
        if "headroom" not in author:
            return None
        column = self._cloud.census.derived(self, self._headroom).take(pool.indices)
        return None if np.isnan(column).any() else column

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        journal = self._cloud.journal
        self._verdicts[journal.since(self._cursor)] = UNTRIED
        self._cursor = journal.end
        return super().passes(pool, alive)

    def causes(self, hosts: Candidates) -> list[Cause]:
        return [Cause(count, failure.code, _message(failure), host.name) for count, host, failure in self._tally(hosts)]

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        return {host.index: found for host in pool.hosts if (found := self._all_failures(host))}

    def _kind_of(self, failure: Requirement) -> Hashable:
        return failure.code


class ArrayStage(Stage):
    """Explains itself through requirements whose conditions and values are arrays."""

    @abstractmethod
    def checks(self, hosts: Candidates) -> Checks: ...

    def causes(self, hosts: Candidates) -> list[Cause]:
        causes, unexplained = [], np.ones(len(hosts), bool)
        for requirement in self._explain(hosts):
            failing = unexplained > requirement.holds
            if count := int(np.count_nonzero(failing)):
                spans = {name: _span(value, failing) for name, value in requirement.values.items()}
                causes.append(Cause(count, requirement.code, requirement.message.format_map(spans)))
                unexplained ^= failing
        return causes

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        found: Failures = {}
        # Apart, since a filter may compare the hosts that reach it with each other.
        for hosts in filter(None, (pool.candidates(alive), pool.candidates(~alive))):
            indices = hosts.indices.tolist()
            try:
                for holds, code, message, values in self.checks(hosts):
                    for at in (np.ones(len(hosts), bool) > holds).nonzero()[0].tolist():
                        own = {name: v.item(at) if isinstance(v, np.ndarray) else v for name, v in values.items()}
                        found.setdefault(indices[at], []).append(Failure(code, message.format_map(own), own))
            except Exception as error:
                found |= {index: [_raised(error)] for index in indices}
        return found

    def _explain(self, failed: Candidates) -> Checks:
        return self.checks(failed)


class ColumnStage(ArrayStage):
    is_barrier = True

    def __init__(self, rule: ColumnFilter[Any], wanted: Hashable) -> None:
        self.name, self.reads, self.once_per_request = rule.name, rule.reads, rule.once_per_request
        self._rule, self._wanted = rule, wanted

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        passing = alive.copy()
        if hosts := pool.candidates(alive):
            try:
                for requirement in self.checks(hosts):
                    passing[alive] &= requirement.holds
            except Exception as error:
                raise blame(self._rule, error) from error
        return passing

    def checks(self, hosts: Candidates) -> Checks:
        return self._rule.check(hosts, self._wanted)

    def _explain(self, failed: Candidates) -> Checks:
        return self._rule.explain(failed, self._wanted)


def _message(requirement: Requirement) -> str:
    return requirement.message.format_map(requirement.values)


def _span(value: Any, failing: Mask) -> Any:
    """One value to stand for those of all the failing hosts."""
    if not isinstance(value, np.ndarray):
        return value
    some = value[failing]
    if some.dtype.kind not in "iuf":
        return some.item(0)
    low, high = some.item(some.argmin()), some.item(some.argmax())
    return low if low == high else f"{low} to {high}"


def _raised(error: Exception) -> Failure:
    if isinstance(error, DryfitError):
        return Failure("unknown", f"cannot tell: {error.cause}")
    cause = str(error) if isinstance(error, Crash) else f"{type(error).__name__}: {error}"
    return Failure("crash", f"would crash Nova's scheduler: {cause}")
