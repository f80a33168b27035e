"""The nearest misses, and the smallest changes after which the request really is placed."""

import contextlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

from scheduler.engine.inquiry import Moment
from scheduler.engine.selection import NO_VALID_HOST
from scheduler.engine.stages import Failure
from scheduler.errors import DryfitError, Refusal
from scheduler.model.decision import Decision
from scheduler.model.fork import emptied
from scheduler.model.host import HostState
from scheduler.model.host_ranges import listed
from scheduler.studies.reach import Reach
from scheduler.studies.why.changes import Change, World, changed
from scheduler.studies.why.explanation import Fix
from scheduler.studies.why.remedies import Miss, for_refusal, for_refused_claims, remedy_for

MAX_FIXES = 3
MAX_TRIALS = 8  # each forks the cloud; twice if servers cannot be moved
MAX_CHANGES = 3  # in one fix
KINDS_OF_MISS = 3

Failing = dict[HostState, list[Failure]]


def find_fixes(world: World, moment: Moment, decision: Decision, member: int) -> list[Fix]:
    """`member` is the position in the request of the server that is being explained."""
    distinct = {tuple(each.text for each in changes): changes for changes in proposals(world, moment, decision)}
    fixes: list[Fix] = []
    deletions: list[Fix] = []  # the last resort
    for changes in islice(distinct.values(), MAX_TRIALS):
        # Nor is a fix worth offering if a part of it was enough.
        texts = {text for each in changes for text in (each.text, each.if_deleted)}
        if not any({*fix.changes} <= texts for fix in fixes):
            fix = _try(world, changes, member)
            if not fix and any(change.removed for change in changes):
                fix = _try(world, [replace(each, text=each.if_deleted or each.text) for each in changes], member, True)
                deletions += filter(None, [fix])
            fixes += filter(None, [fix])
        if len(fixes) == MAX_FIXES:
            break
    return sorted(fixes, key=deletions.__contains__)


def nearest_misses(moment: Moment, hosts: Sequence[HostState]) -> list[Failing]:
    """Hosts that fail alike, in groups: those with the fewest failures first, and in each the closest host first."""
    failing: Failing = defaultdict(list)
    for _, found in moment.findings:
        for index, failures in found.items():
            failing[hosts[index]] += failures
    kinds: defaultdict[tuple[object, ...], Failing] = defaultdict(dict)
    for host, failures in sorted(failing.items(), key=lambda item: (_distance(item[1]), item[0].index)):
        kinds[tuple(dict.fromkeys(map(_kind, failures)))][host] = failures
    return list(kinds.values())


def _kind(failure: Failure) -> tuple[object, ...]:
    """Too little room is one failure, in however many classes."""
    keys = () if failure.code == "capacity" else ("resource_class", "spec", "trait", "key")
    return failure.code, *(failure.values.get(key) for key in keys)


def _distance(failures: list[Failure]) -> tuple[int, int, int, float]:
    codes, values = [failure.code for failure in failures], [failure.values for failure in failures]
    chosen_by_user = codes.count("other-host") + codes.count("other-zone")
    # A full host is nearer than one with another value, and that is nearer than one without the key.
    remoteness = sum((code != "capacity") + code.endswith("-missing") for code in codes)
    shortfall = sum(1 - each["free"] / each["amount"] for each in values if "free" in each and "amount" in each)
    return chosen_by_user, len(set(map(_kind, failures))), remoteness, shortfall


def proposals(world: World, moment: Moment, decision: Decision) -> Iterator[list[Change]]:
    if decision.claim_refused_by:
        yield from ([change] for change in for_refused_claims(world))
    elif moment.refusal and moment.refusal.code != NO_VALID_HOST:
        yield from ([change] for change in for_refusal(world, moment.refusal))
    else:
        kinds = [kind for kind in nearest_misses(moment, world.scheduler.cloud.hosts) if _is_curable(kind)]
        by_kind = [_for_kind(world, kind, world.servers - moment.member) for kind in kinds[:KINDS_OF_MISS]]
        ranked = filter(None, chain.from_iterable(zip_longest(*by_kind)))
        yield from islice(ranked, MAX_TRIALS - 2 * bool(moment.member))
        if moment.member:
            yield [Change(f"ask for {moment.member} at a time", batch=moment.member)]
            yield [Change(f"ask for only {moment.member}", count=moment.member)]


def _is_curable(kind: Failing) -> bool:
    failures = next(iter(kind.values()))
    return len(set(map(_kind, failures))) <= MAX_CHANGES and all(map(remedy_for, failures))


def _for_kind(world: World, kind: Failing, missing: int) -> Iterator[list[Change]]:
    """The first remedy for each failure; then each other remedy in its place."""
    hosts, failures = list(kind)[:missing], {_kind(each): each for each in next(iter(kind.values()))}.values()
    each_takes = math.ceil(missing / len(hosts))
    choices = [list(remedy(Miss(world, hosts, each, each_takes))) for each in failures if (remedy := remedy_for(each))]
    if all(choices):
        firsts = [changes[0] for changes in choices]
        others = (
            [*firsts[:at], other, *firsts[at + 1 :]] for at, changes in enumerate(choices) for other in changes[1:]
        )
        for changes in chain([firsts], others):
            yield list({change.text: change for change in changes}.values())  # one change may cure several failures


def _try(world: World, changes: list[Change], member: int, delete: bool = False) -> Fix | None:
    with contextlib.suppress(DryfitError, Refusal):  # "cannot tell" is no fix, nor is a move that fails
        trial = changed(world, changes, delete)
        side_effects = [change.side_effect for change in changes if change.side_effect]
        removed = [key for change in changes for key in change.removed]
        if removed and not delete:
            side_effects.append(_destinations(trial, removed))
        reached = _count_reached(trial) if any(change.specs for change in changes) else None
        decisions = trial.boot()
        if all(decision.host for decision in decisions):
            if reached:
                side_effects.append(
                    f"{reached} of {len(trial.scheduler.cloud.hosts)} hosts would then take this flavor"
                )
            side_effects += _other_flavors(world, trial, changes)
            host = decisions[min(member, len(decisions) - 1)].host or ""
            return Fix([change.text for change in changes], host, side_effects, removed)
    return None


def _destinations(trial: World, moved: list[str]) -> str:
    servers = [trial.scheduler.cloud.servers.by_key(key)[0] for key in dict.fromkeys(moved)]
    return f"Nova would move {listed(f'{server.name} to {server.host}' for server in servers)}"


def _count_reached(trial: World) -> int:
    scheduler = trial.scheduler
    try:
        return int(Reach(scheduler.cloud, scheduler.config, scheduler.plugins).hosts(trial.request).sum())
    except Refusal:
        return 0


def _other_flavors(world: World, trial: World, changes: list[Change]) -> Iterator[str]:
    """Which flavors the first host that was touched would let in or keep out."""
    aggregates = trial.scheduler.cloud.aggregates
    touched = [name for change in changes for name in chain(change.hosts, *change.joins.values())]
    touched += [name for change in changes for each in change.metadata for name in aggregates[each].hosts]
    if not touched:
        return
    before, after = (
        Reach(emptied(each.cloud, [each.cloud.host(touched[0]).record]), each.config, each.plugins).flavors(
            world.request.project
        )
        for each in (world.scheduler, trial.scheduler)
    )
    for verb, flavors in (
        ("also take", after - before - {world.request.flavor.name}),
        ("no longer take", before - after),
    ):
        if flavors:
            more = f" ({len(flavors)} flavors)" if len(flavors) > 4 else ""
            yield f"{touched[0]} would {verb} {listed(sorted(flavors))}{more}"
