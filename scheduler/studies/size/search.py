"""Trying a workload with more and more hosts, and then bisecting."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations, count, islice
from typing import NamedTuple

from msgspec.structs import asdict, replace

from scheduler.engine.scheduler import Scheduler
from scheduler.engine.server_actions import swap
from scheduler.errors import BadInput
from scheduler.model.cloud import DISABLED_TRAIT, Cloud
from scheduler.model.fork import fork
from scheduler.model.host import HostState
from scheduler.model.host_ranges import listed
from scheduler.studies.drain.emptying import Emptier
from scheduler.studies.size.growth import NewServers, grown, unattached
from scheduler.studies.size.results import Candidate, Share, Size
from scheduler.studies.trial import Workload, host_groups, is_in_service, trial_of

MAX_ADDED = 16_384
MAX_COMBINATIONS = 500
SOME_SETS = (
    "Not every set of {spare:,} hosts was tried, only each host with the largest others of the cloud, of its zone and"
    " of each of its aggregates. The loss of another set may need more hosts."
)
DETACHED = (
    "The spares give room to the members of affinity groups ({groups}), but Nova will not evacuate them to it."
    " They would have to be booted anew."
)


class Shortfall(NamedTuple):
    reason: str
    servers: int  # that have no host
    unused: int  # new hosts that no server took


def size(
    scheduler: Scheduler, workload: Workload, like: Sequence[str], prices: Mapping[str, float], spare: int
) -> Size:
    """The cheapest candidate, or without prices the one of which the fewest are needed."""
    if not 0 <= spare <= MAX_ADDED:
        raise BadInput(f"must be from 0 to {MAX_ADDED:,}", "spare")
    names = [scheduler.cloud.host(name).name for name in dict.fromkeys([*like, *prices])] or [_only_kind(scheduler)]
    if prices and not all(0 <= prices.get(name, -1) < math.inf for name in names):
        raise BadInput("give every candidate a price of 0 or more, or give none")
    caveats: dict[str, list[str]] = {name: [] for name in names}
    candidates = [_candidate(scheduler, workload, name, spare, caveats[name]) for name in names]
    for candidate in candidates:
        candidate.price = prices.get(candidate.like)
        if candidate.price is not None and candidate.hosts_needed is not None:
            candidate.cost = candidate.price * candidate.hosts_needed
    best = min(candidates, key=lambda each: (each.hosts_needed is None, each.cost or 0, each.hosts_needed or 0))
    return Size(**asdict(best), spare=spare, candidates=candidates, notes=[*caveats[best.like], *scheduler.notes()])


def size_growth(
    scheduler: Scheduler,
    share: float,
    by: str,
    project: str | None,
    like: Sequence[str],
    prices: Mapping[str, float],
    spare: int,
) -> Size:
    groups = grown(scheduler.cloud, share, by, project)
    everything = NewServers([request for group in groups.values() for request in group.requests])
    result = size(scheduler, everything, like, prices, spare)
    result.by = by
    for name, group in groups.items():
        flavors = [request.flavor for request in group.requests]
        alone = size(scheduler, group, [each.like for each in result.candidates], prices, 0)
        vcpus, memory_mb = sum(f.vcpus for f in flavors), sum(f.ram for f in flavors)
        kind = alone.like if alone.hosts_needed else None
        result.growth.append(Share(name, len(flavors), vcpus, memory_mb, alone.hosts_needed, kind))
    return result


def with_more_hosts(cloud: Cloud, like: str, number: int) -> Cloud:
    """A fork with empty, healthy copies of a host, in the same aggregates, listed last."""
    model, taken = cloud.host(like).record, {host.name for host in cloud.hosts}
    names = tuple(islice((name for n in count(1) if (name := f"{like}-new-{n}") not in taken), number))
    traits = tuple(trait for trait in model.traits if trait != DISABLED_TRAIT)
    new = [replace(model, name=name, status="enabled", state="up", failed_builds=0, traits=traits) for name in names]
    aggregates = [replace(a, hosts=a.hosts + names) if like in a.hosts else a for a in cloud.aggregates.values()]
    return fork(cloud, [*(host.record for host in cloud.hosts), *new], aggregates)


def _only_kind(scheduler: Scheduler) -> str:
    hosts = scheduler.cloud.hosts
    if hosts and all(
        host.profile is hosts[0].profile and replace(host.record, name=hosts[0].name) == hosts[0].record
        for host in hosts
    ):
        return hosts[0].name
    firsts = {(host.profile, *host.capacity.items()): host.name for host in reversed(hosts)}
    examples = ", ".join(sorted(firsts.values())[:5]) or "it has no hosts"
    raise BadInput(f"name the host to copy with --like, as the cloud does not have just one kind ({examples})")


def _candidate(scheduler: Scheduler, workload: Workload, like: str, spare: int, caveats: list[str]) -> Candidate:
    too_few, enough = -1, 0
    while shortfall := _try(scheduler, workload, like, enough, spare, caveats):
        if shortfall.unused >= shortfall.servers + spare:  # each had an empty host to itself, and still failed
            return Candidate(like, None, reason=shortfall.reason)
        if enough >= MAX_ADDED:
            raise BadInput(f"the limit of {MAX_ADDED:,} new hosts like {like} is not enough. {shortfall.reason}")
        too_few, enough = enough, max(1, 2 * enough)
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        shortfall = _try(scheduler, workload, like, middle, spare, caveats)
        too_few, enough = (middle, enough) if shortfall else (too_few, middle)
    return Candidate(like, enough)


def _try(
    scheduler: Scheduler, workload: Workload, like: str, added: int, spare: int, caveats: list[str]
) -> Shortfall | None:
    """A success replaces the `caveats`, so that they end as those of the answer."""
    trial = trial_of(scheduler, with_more_hosts(scheduler.cloud, like, added) if added else None)
    decisions = workload(trial)
    unused = {host.name for host in trial.cloud.hosts[len(scheduler.cloud.hosts) :]} - {d.host for d in decisions}
    if refused := [decision for decision in decisions if not decision.host]:
        first = refused[0]
        return Shortfall(f"With {added:,} added, {first.name} is not placed. {first.reason}", len(refused), len(unused))
    if not spare:
        return None
    # Nova cannot evacuate a member of an affinity group at all. What counts here is that there is room for it.
    members = {s: group.name for s in trial.cloud.servers if (group := s.request.group) and group.policy == "affinity"}
    for server in members:
        swap(trial.cloud, server, replace(server, request=unattached(server.request)))
    emptier = Emptier(trial, evacuate=True)
    losses, is_every_set = _losses(trial.cloud, spare)
    for hosts in losses:
        attempt = emptier.attempt(hosts)
        for server, reason in attempt.stuck.items():
            loss = f"the loss of {listed(host.name for host in hosts)} leaves {server.name} without a host"
            unused -= {moved.host for _, moved, _ in attempt.moved}
            return Shortfall(f"With {added:,} added, {loss}. {reason}", len(attempt.stuck), len(unused))
    caveats[:] = [] if is_every_set else [SOME_SETS.format(spare=spare)]
    if members:
        caveats.append(DETACHED.format(groups=listed(dict.fromkeys(members.values()))))
    return None


def _losses(cloud: Cloud, spare: int) -> tuple[Iterable[Sequence[HostState]], bool]:
    """Sets of `spare` hosts, and whether they are all of them. A disabled host can fail under its servers too."""
    at_risk = (host for host in cloud.hosts if is_in_service(host) or (host.servers and not host.profile.down))
    hosts = sorted(at_risk, key=lambda host: (-host.record.memory_mb, host.free_ram_mb))
    spare = min(spare, len(hosts))
    if spare == 1 or math.comb(len(hosts), spare) <= MAX_COMBINATIONS:
        return combinations(hosts, spare), True
    # A server may be confined to a zone or an aggregate, whose hosts need not be the largest of the cloud.
    rank = {host: n for n, host in enumerate(hosts)}
    sets: dict[frozenset[HostState], list[HostState]] = {}
    for group in [hosts, *host_groups(cloud, "zone").values(), *host_groups(cloud, "aggregate").values()]:
        inside = sorted(rank.keys() & group, key=rank.__getitem__)
        filled = list(dict.fromkeys([*inside, *hosts[:spare]]))
        for host in filled[spare - 1 : max(spare, len(inside))]:
            lost = [*filled[: spare - 1], host]
            sets.setdefault(frozenset(lost), lost)
    return sets.values(), False
