"""A stage is one step of the funnel. Those here run a filter for one wanted value, and cache what they can."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from scheduler.engine.facts import FactIndex
from scheduler.engine.plugin_calls import ByProfile, blame, crash_cause
from scheduler.engine.pool import FEW, Pool
from scheduler.engine.run import Run
from scheduler.engine.table import Floats
from scheduler.errors import DryfitError
from scheduler.model.candidates import Candidates
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.journal import Indices
from scheduler.model.refusal import CANNOT_TELL, Cause
from scheduler.model.request_spec import Mask
from scheduler.plugin import Checks, ColumnFilter, Filter, HostFilter, Reads, Requirement, StaticFilter

PASSES, UNTRIED = 0, 1  # a higher verdict numbers a cause of failure
_UNTRIED = np.array(UNTRIED, np.int32)  # NumPy would otherwise convert it at every use
_SUBJECTS = "resource_class", "trait", "spec"  # as a `Cause` ends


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
    judges_hosts_apart = True  # no host's verdict depends on which others reach it
    passes_all = False  # it is fixed, and stops no host
    keeps_only_alive = False  # no other host is set in what `passes` gives, unless that is everyone
    keeps_arrays = True  # with an entry for each host
    comes_first = False  # a refusal lists it before the stages that were applied early
    revision = -1  # of the cloud, when `follow_profiles` last ran
    _fixed_parts: dict[Pool, Mask]

    def follow_profiles(self) -> None:  # noqa: B027 (only stages with `fixed` need it)
        """Catch up with edits to hosts and aggregates. Also called before the stage's first use."""

    def fix(self, passing: Mask | None) -> None:
        self.fixed, self._fixed_parts = passing, {}
        self.passes_all = passing is not None and bool(passing.all())

    def fixed_part(self, pool: Pool) -> Mask:
        """The pool's entries of `fixed`."""
        if pool not in self._fixed_parts:
            assert self.fixed is not None
            part = self.fixed.take(pool.indices)
            self._fixed_parts[pool] = pool.everyone if part.all() else part
        return self._fixed_parts[pool]

    def over_cloud(self, cloud: Cloud) -> Mask | None:
        """Which hosts pass, if that is known for those outside the pool too."""
        return self.fixed

    @abstractmethod
    def passes(self, pool: Pool, alive: Mask) -> Mask:
        """The entries of hosts that are not `alive` mean nothing."""

    @abstractmethod
    def causes(self, hosts: Candidates) -> list[Cause]:
        """Why these hosts, which all fail, do so: the short form, with one cause for each."""

    def main_cause(self, hosts: Candidates) -> Cause:
        return max(self.causes(hosts), key=lambda cause: cause.hosts, default=Cause(len(hosts), "rejected", ""))

    def headroom(self, pool: Pool) -> Floats | None:
        """How many more servers each host that passes can take until it does not, if that is known without trying."""
        return None if self.fixed is None else np.full(len(pool.indices), np.inf)

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        """The long form: every check that fails, also for hosts that are not `alive` if that has a meaning."""
        failing = pool.candidates(alive & ~self.passes(pool, alive))
        causes = self.causes(failing) if failing else []
        return {host.index: [Failure(cause.code, cause.message) for cause in causes] for host in failing}


Passed = dict[Stage, Mask]  # who passed each stage, in order; the entry of a host that did not reach it means nothing


def sift(stages: Iterable[Stage], pool: Pool, alive: Mask) -> tuple[Passed, Mask]:
    """Who passes each stage, and who passes them all."""
    passed, everyone = {}, pool.everyone
    for stage in stages:
        passed[stage] = passes = stage.passes(pool, alive)
        if passes is not everyone:
            alive = passes if alive is everyone or stage.keeps_only_alive else alive & passes
    return passed, alive


def filter_stage(rule: Filter[Any], wanted: Hashable, cloud: Cloud, facts: FactIndex) -> Stage:
    if isinstance(rule, StaticFilter):
        return StaticStage(rule, wanted, cloud, facts.kinds(rule, wanted))
    if isinstance(rule, HostFilter):
        return HostStage(rule, wanted, cloud)
    assert isinstance(rule, ColumnFilter)
    return ColumnStage(rule, wanted)


class _VerdictStage(Stage):
    """Keeps a verdict for each host, and runs the filter only on hosts that reach it without one."""

    _check: Callable[[HostState, Any], Checks]

    def __init__(self, rule: Filter[Any], wanted: Hashable, cloud: Cloud) -> None:
        self.name, self.reads, self.once_per_request = rule.name, rule.reads, rule.once_per_request
        self.is_barrier = True  # the filter may raise
        self._rule, self._wanted, self._cloud = rule, wanted, cloud
        self._verdicts = np.full(len(cloud.hosts), UNTRIED, np.int32)
        self.verdicts = self._verdicts.data  # a memoryview reads and stores one faster than NumPy does
        self._numbers: dict[Hashable, int] = {}

    def _judge_all(self, pool: Run, alive: Mask) -> Mask:
        verdicts = pool.part_of(self._verdicts)
        for slot in ((verdicts == UNTRIED) & alive).nonzero()[0].tolist():
            verdicts[slot] = self.judge(pool.hosts[slot])
        passing: Mask = verdicts == PASSES
        return passing

    def judge(self, host: HostState) -> int:
        try:
            failure = self.first_failure(host)
            verdict = self.verdicts[host.index] = PASSES if failure is None else self._number(failure)
        except Exception as error:
            raise blame(self._rule, error, host.name) from error
        return verdict

    def _number(self, failure: Requirement) -> int:
        return self._numbers.setdefault(self._kind_of(failure), len(self._numbers) + UNTRIED + 1)

    def first_failure(self, host: HostState) -> Requirement | None:
        for requirement in self._check(host, self._wanted):
            if not requirement.holds:
                return requirement
        return None

    def _all_failures(self, host: HostState) -> list[Failure]:
        failures = []
        try:
            for requirement in self._check(host, self._wanted):
                if not requirement.holds:
                    failures.append(Failure(requirement.code, _message(requirement), requirement.values))
        except Exception as error:
            failures.append(_raised(error))
        return failures

    def _tally(self, hosts: Candidates) -> Iterable[tuple[int, HostState, Requirement]]:
        """For each kind of failure: how many hosts have it, the first of them, and its failed requirement."""
        counts = np.bincount(verdicts := self._verdicts.take(hosts.indices))
        firsts = np.full(len(counts), len(self._verdicts))
        np.minimum.at(firsts, verdicts, hosts.indices)
        for index, count in sorted(zip(firsts.tolist(), counts.tolist(), strict=True)):
            if count and (failure := self.first_failure(host := self._cloud.hosts[index])):
                yield count, host, failure

    @abstractmethod
    def _kind_of(self, failure: Requirement) -> Hashable: ...


class StaticStage(_VerdictStage):
    def __init__(self, rule: StaticFilter[Any], wanted: Hashable, cloud: Cloud, kinds: Indices | None) -> None:
        super().__init__(rule, wanted, cloud)
        self._check = lambda host, wanted: rule.check(host.profile, wanted)
        self._by_profile = ByProfile(cloud, self._try, np.int32, kinds)
        self._by_example = kinds is not None  # hosts of one kind fail the same check, perhaps with other values

    def follow_profiles(self) -> None:
        self._verdicts = self._by_profile.current(self._try)
        self.verdicts = self._verdicts.data
        self.is_barrier = bool((self._verdicts == UNTRIED).any())
        self.fix(None if self.is_barrier else self._verdicts == PASSES)

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        return self._judge_all(pool, alive) if self.fixed is None else self.fixed_part(pool)

    def causes(self, hosts: Candidates) -> list[Cause]:
        return [
            _cause(count, failure, _message(failure), host.name if self._by_example else None)
            for count, host, failure in self._tally(hosts)
        ]

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        by_profile = {host.profile: self._all_failures(host) for host in self._cloud.profiles.examples}
        return {host.index: found for host in pool.hosts if (found := by_profile[host.profile])}

    def _try(self, host: HostState) -> int:
        try:
            return self._number(failure) if (failure := self.first_failure(host)) else PASSES
        except Exception:
            return UNTRIED  # Nova fails only if such a host gets this far; it is tried again then

    def _kind_of(self, failure: Requirement) -> Hashable:
        return _message(failure)


class HostStage(_VerdictStage):
    def __init__(self, rule: HostFilter[Any], wanted: Hashable, cloud: Cloud) -> None:
        super().__init__(rule, wanted, cloud)
        self._check = rule.check
        self.reads_only_hardware, self.is_built_in = rule.promises("reads_only_hardware"), rule.is_built_in
        self.ignores_request = rule.promises("ignores_request") and not rule.once_per_request
        ignores_servers = self.reads_only_hardware or rule.promises("ignores_servers")
        self._journal = cloud.unusual if ignores_servers else cloud.journal
        self._cursor = self._journal.end
        self._headroom = lambda host: rule.headroom(host, wanted)
        self._may_raise: Callable[[HostState], bool] = lambda host: rule.may_raise(host, wanted)
        self._raising: set[int] = set()
        self._described = -1  # the end of the cloud's descriptions when those hosts were found

    def can_wait(self) -> bool:
        """Whether the filter raises on no host, so that it need not see those that decide nothing."""
        descriptions = self._cloud.descriptions
        if self._described != descriptions.end:
            if not self._rule.vouches("may_raise"):
                return False
            changed = set(descriptions.each_since(self._described))
            self._raising = self._raising - changed | {at for at in changed if self._may_raise(self._cloud.hosts[at])}
            self._described = descriptions.end
        return not self._raising

    def forget_changed(self) -> None:
        """Call this before reading `verdicts`."""
        journal = self._journal
        if not (changes := journal.end - self._cursor):
            return
        if changes > FEW:
            self._verdicts[journal.since(self._cursor)] = _UNTRIED
        else:
            for index in journal.each_since(self._cursor):
                self.verdicts[index] = UNTRIED
        self._cursor = journal.end

    def drop_failed(self, pool: Run, alive: Mask) -> None:
        """Strikes out the hosts that are known to fail. It runs no check."""
        if self._numbers:
            alive &= pool.part_of(self._verdicts) <= _UNTRIED

    def headroom(self, pool: Pool) -> Floats | None:
        if not self._rule.vouches("headroom"):
            return None
        column = self._cloud.census.derived(self, self._headroom).take(pool.indices)
        return None if np.isnan(column).any() else column

    def passes(self, pool: Run, alive: Mask) -> Mask:
        self.forget_changed()
        return self._judge_all(pool, alive)

    def causes(self, hosts: Candidates) -> list[Cause]:
        return [_cause(count, failure, _message(failure), host.name) for count, host, failure in self._tally(hosts)]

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
            if count := np.count_nonzero(failing := unexplained & _failing(requirement.holds, len(hosts))):
                spans = {name: _span(value, failing) for name, value in requirement.values.items()}
                causes.append(_cause(int(count), requirement, requirement.message.format_map(spans)))
                unexplained ^= failing
        return causes

    def failures(self, pool: Pool, alive: Mask) -> Failures:
        found: Failures = {}
        # Apart, since a filter may compare the hosts that reach it with each other.
        for hosts in filter(None, (pool.candidates(alive), pool.candidates(~alive))):
            indices = hosts.indices.tolist()
            try:
                for holds, code, message, values in self._in_detail(hosts):
                    for at in _failing(holds, len(hosts)).nonzero()[0].tolist():
                        own = {name: v.item(at) if isinstance(v, np.ndarray) else v for name, v in values.items()}
                        found.setdefault(indices[at], []).append(Failure(code, message.format_map(own), own))
            except Exception as error:
                found |= {index: [_raised(error)] for index in indices}
        return found

    def _explain(self, failed: Candidates) -> Checks:
        return self.checks(failed)

    def _in_detail(self, hosts: Candidates) -> Checks:
        return self.checks(hosts)


class ColumnStage(ArrayStage):
    keeps_arrays = False
    is_barrier = keeps_only_alive = True

    def __init__(self, rule: ColumnFilter[Any], wanted: Hashable) -> None:
        self.name, self.reads, self.once_per_request = rule.name, rule.reads, rule.once_per_request
        self._rule, self._wanted = rule, wanted
        self.judges_hosts_apart = rule.promises("judges_hosts_apart")

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        if not (hosts := pool.candidates(alive)):
            return alive
        holding = pool.everyone[: len(hosts)].copy()  # in a third of the time of `np.ones`
        try:
            for requirement in self.checks(hosts):
                holding &= requirement.holds
        except Exception as error:
            raise blame(self._rule, error) from error
        return pool.spread(holding, alive) if 0 in holding.tobytes() else pool.everyone

    def checks(self, hosts: Candidates) -> Checks:
        return self._rule.check(hosts, self._wanted)

    def headroom(self, pool: Pool) -> Floats | None:
        if not self._rule.vouches("headroom"):
            return None
        room = self._rule.headroom(pool.candidates(pool.everyone), self._wanted)
        return None if room is None else np.asarray(room, float)

    def _explain(self, failed: Candidates) -> Checks:
        return self._rule.explain(failed, self._wanted)

    def _in_detail(self, hosts: Candidates) -> Checks:
        return self._rule.check_in_detail(hosts, self._wanted)


def _message(requirement: Requirement) -> str:
    return requirement.message.format_map(requirement.values)


def _failing(holds: bool | Mask, hosts: int) -> Mask:
    return ~holds.astype(bool, copy=False) if isinstance(holds, np.ndarray) else np.full(hosts, not holds)


def _cause(hosts: int, failed: Requirement, message: str, example: str | None = None) -> Cause:
    about = [value if isinstance(value, str) else None for value in map(failed.values.get, _SUBJECTS)]
    return Cause(hosts, failed.code, message, example, *about)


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
        return Failure(CANNOT_TELL, f"cannot tell: {error.cause}")
    return Failure("crash", f"would crash Nova's scheduler: {crash_cause(error)}")
