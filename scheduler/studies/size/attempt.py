"""One attempt: a workload is placed on a cloud with new hosts, and then the spares are lost."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from scheduler.conductor import Conductor, Workload
from scheduler.conductor.tasks.evacuate import EVACUABLE
from scheduler.errors import CannotTell
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.model.edits import PutServer
from scheduler.model.host import HostState
from scheduler.model.host_ranges import listed
from scheduler.model.refusal import CANNOT_TELL, Refusal
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask
from scheduler.studies.disk_pools import DiskPools
from scheduler.studies.doubts import Doubt
from scheduler.studies.drain.emptying import Emptying
from scheduler.studies.grouping import grouped
from scheduler.studies.host_groups import host_groups
from scheduler.studies.moves.mover import Mover
from scheduler.studies.size.growth import NewServers, unattached
from scheduler.studies.size.results import POOL_FULL

NEAR_MISS = 2  # servers; where no more are refused, a smaller order may be luckier
MAX_COMBINATIONS = 500  #: Sets of spare hosts whose loss is tried
NO_ZONE = "zone-unavailable"  # the only refusal of the API that a new host can cure
SOME_SETS = (
    "Not every set was tried, only each host with the largest others of the cloud, of its zone and"
    " of each of its aggregates. The loss of another set may need more hosts."
)
DETACHED = (
    "The spares give room to the members of affinity groups ({}), but Nova will not evacuate them to it."
    " They would have to be booted anew."
)
NOT_EVACUATED = "The spares give room to servers whose status keeps Nova from evacuating them: {}."
ON_BARE_METAL = "The spares do not cover servers on bare metal, which Nova cannot evacuate: {}."


@dataclass(slots=True)
class Shortfall:
    """Like servers that found no host, or else disk that a pool lacks."""

    key: Hashable  # the same in every attempt
    reason: str
    code: str | None
    flavor: str = ""
    servers: list[str] = field(default_factory=list)
    request: Request | None = None  # if it is all that a host must suit
    lost: tuple[str, ...] = ()  # the hosts whose loss strands them
    in_vain: Mask | bool = False  # the kinds of which more would not help, as where one stood empty
    on_full_pools: Sequence[Request] = ()  # of which a host with other disks must take some, to be of help

    def __str__(self) -> str:
        if self.lost:
            return f"The loss of {listed(self.lost)} leaves {self.servers[0]} without a host. {self.reason}"
        return f"{self.servers[0]} is not placed. {self.reason}" if self.servers else self.reason


Excuse = Callable[[Shortfall], bool]  # whether an attempt succeeds in spite of it


@dataclass
class AttemptResult:
    fits: bool = True  # apart from what is excused
    missed: float = 0  # the servers that are not excused, if it is known that they are all
    shortfalls: list[Shortfall] = field(default_factory=list)
    flavors: set[str] = field(default_factory=set)  # of all that the workload asked for
    excess: dict[str, int] = field(default_factory=dict)  # the GB that each disk pool lacks
    unknown_disk: str | None = None  # why we cannot tell whether there is disk for it
    caveats: list[str] = field(default_factory=list)
    doubts: dict[Hashable, Doubt] = field(default_factory=dict)  # the servers and flavors that were left out
    effort: int = 0  # the boots and moves that were tried, which unlike the time is the same in every run


class RefusalRecorder(Conductor):
    """A conductor that remembers what a plan's refused servers asked for, and how many asked at once."""

    refused: dict[int, tuple[Request, int, Refusal]]  # by the refusal's identity, since names repeat
    placed: dict[tuple[str | None, Request], None]  # each with the disk pool of its host

    def boot(self, request: Request, names: Sequence[str]) -> list[Decision]:
        decisions = super().boot(request, names)
        self.refused |= {id(d.refusal): (request, len(names), d.refusal) for d in decisions if d.refusal}
        self.placed |= {(self.cloud.host(d.host).record.disk_pool, request): None for d in decisions if d.host}
        return decisions


@dataclass
class OrderAttempt:
    """A trial of one order, whose hosts are in the cloud already. It changes the cloud, so run it in a what-if."""

    recorder: RefusalRecorder
    models: Sequence[HostState]  # a host of each kind
    new: dict[str, int]  # the kind of each new host
    is_excused: Excuse
    is_thorough: bool  # whether to go on after the first shortfall, to learn what to buy

    def run(self, workload: Workload, pools: DiskPools, spare: int, at_risk: Collection[str]) -> AttemptResult:
        self._outcome, self._unused, self.recorder.refused, self.recorder.placed = (
            AttemptResult(),
            set(self.new),
            {},
            {},
        )
        if isinstance(workload, NewServers):
            self._boot_each(workload)
        else:
            self._run_plan(workload)
        if self._outcome.fits:
            self._check_disk(pools)
        if self._outcome.fits and spare:
            self._lose(spare, at_risk)
        return self._outcome

    def _record(self, shortfall: Shortfall) -> None:
        self._outcome.shortfalls.append(shortfall)
        if not self.is_excused(shortfall):
            self._outcome.fits = False
            self._outcome.missed += len(shortfall.servers) if shortfall.servers and not shortfall.lost else math.inf

    def _idle(self, hosts: int = 1, but: Collection[str] = ()) -> Mask:
        """The kinds of which so many new hosts are still empty."""
        kinds = np.array([self.new[name] for name in self._unused if name not in but], np.int64)
        return np.bincount(kinds, minlength=len(self.models)) >= hosts

    def _boot_each(self, workload: NewServers) -> None:
        outcome, refused = self._outcome, dict[Hashable, Shortfall]()
        missed = 0
        for name, request in workload.named():
            if missed > NEAR_MISS and not self.is_thorough:
                break
            outcome.flavors.add(request.flavor.name)
            if refused and (earlier := refused.get(_key(request))):  # hosts only fill up
                earlier.servers.append(name)
                missed += not self.is_excused(earlier)
                continue
            outcome.effort += 1
            try:
                [decision] = self.recorder.boot(request, [name])
            except CannotTell as error:
                if workload.names:  # the user asked for just these, so there is nothing else to answer
                    raise
                outcome.doubts.setdefault(request.flavor.name, Doubt("flavor", request.flavor.name, str(error)))
                continue
            if decision.host:
                self._unused.discard(decision.host)
                continue
            shortfall = refused[_key(request)] = _refused(_key(request), [decision], request)
            missed += not self.is_excused(shortfall)
        idle = self._idle()
        for shortfall in refused.values():
            shortfall.in_vain |= idle
            self._record(shortfall)

    def _run_plan(self, workload: Workload) -> None:
        aggregates = dict(self.recorder.cloud.aggregates)
        decisions = workload(self.recorder)
        is_same_cloud = aggregates == dict(self.recorder.cloud.aggregates)
        self._outcome.effort, self._outcome.flavors = len(decisions), {each.flavor for each in decisions}
        self._unused -= {each.host for each in decisions}
        refused = list(self._keyed([each for each in decisions if not each.host]))
        for key, alike in grouped(refused).items():
            request, at_once, _ = self.recorder.refused.get(id(alike[0].refusal), (None, len(refused), None))
            shortfall = _refused(key, alike, request if is_same_cloud else None)
            shortfall.in_vain |= self._idle(at_once)
            self._record(shortfall)

    def _keyed(self, refused: list[Decision]) -> Iterator[tuple[Hashable, Decision]]:
        for at, decision in enumerate(refused):
            if decision.code == CANNOT_TELL:
                doubt = Doubt("flavor", decision.flavor, decision.reason or "")
                self._outcome.doubts.setdefault(decision.flavor, doubt)
            elif asked := self.recorder.refused.get(id(decision.refusal)):
                yield (_key(asked[0]), asked[1]), decision
            elif not (at and decision.action and _is_refused_by_api(decision)):  # as it may be for an earlier refusal
                yield (decision.action, decision.name, decision.flavor), decision

    def _check_disk(self, pools: DiskPools) -> None:
        """Hosts with other disks can draw servers away from a pool, until the weighers leave one of them empty."""
        self._outcome.unknown_disk = pools.unknown_excess()
        if excess := pools.excess():
            self._outcome.excess = excess
            cause = " ".join(f"The disk pool {name} must grow by {gb:,} GB." for name, gb in excess.items())
            in_vain = self._idle() | [host.record.disk_pool in excess for host in self.models]
            requests = [request for pool, request in self.recorder.placed if pool in excess]
            self._record(Shortfall(POOL_FULL, cause, POOL_FULL, in_vain=in_vain, on_full_pools=requests))

    def _lose(self, spare: int, at_risk: Collection[str]) -> None:
        cloud, outcome = self.recorder.cloud, self._outcome
        hosts = [host for host in cloud.hosts if host.name in at_risk or host.name in self.new]
        self._free_to_move(hosts)
        mover, (sets, is_every_set) = Mover(self.recorder, evacuate=True), _losses(cloud, hosts, spare)
        failed: set[Hashable] = set()
        for lost in sets:
            if (profiles := frozenset(host.profile for host in lost)) in failed:  # a larger such loss has told enough
                continue
            emptying, names = Emptying(mover, lost), tuple(host.name for host in lost)
            attempt = emptying.plan()
            outcome.effort += emptying.effort
            stuck = []
            for server, move in zip(attempt.left, emptying.stuck(attempt), strict=True):
                if move.code == CANNOT_TELL:
                    doubt = Doubt("server", server.name, f"moving it: {move.missing_data}")
                    outcome.doubts.setdefault(("server", server.id or server.name), doubt)
                else:
                    stuck.append(((_key(server.request), cloud.host(server.host).profile.cell), (server, move)))
            idle = bool(stuck) and self._idle(but={*names, *(each.after.host for each, _ in attempt.made)})
            fitted, outcome.fits = outcome.fits, True
            for key, alike in grouped(stuck).items():
                (server, move), servers = alike[0], [server.name for server, _ in alike]
                flavor = server.request.flavor.name
                self._record(Shortfall(key, move.reason or "", move.code, flavor, servers, server.request, names, idle))
            if not outcome.fits:
                if not self.is_thorough:
                    return
                failed.add(profiles)
            outcome.fits &= fitted
        if not is_every_set:
            outcome.doubts["loss", spare] = Doubt("loss", f"of any {spare:,} hosts", SOME_SETS)

    def _free_to_move(self, hosts: list[HostState]) -> None:
        """Nova cannot evacuate some servers at all. What counts here is that there is room for them."""
        servers = [server for host in hosts if not host.is_bare_metal for server in host.servers.values()]
        members = {s: group.name for s in servers if (group := s.request.group) and group.policy == "affinity"}
        halted = [server for server in servers if server.status not in EVACUABLE]
        for server in [*members, *halted]:
            request = unattached(server.request) if server in members else server.request
            self.recorder.cloud.apply(PutServer(replace(server, request=request, status="ACTIVE")))
        named = {
            DETACHED: list(dict.fromkeys(members.values())),
            NOT_EVACUATED: [server.name for server in halted],
            ON_BARE_METAL: [server.name for host in hosts if host.is_bare_metal for server in host.servers.values()],
        }
        self._outcome.caveats = [text.format(listed(names)) for text, names in named.items() if names]


def _key(request: Request) -> Hashable:
    """A key for the request's content, as a plan makes its requests anew, and a server may have its own flavor."""
    flavor, image, group = request.flavor, request.image, request.group
    return (
        flavor.name, flavor.vcpus, flavor.ram, flavor.disk, *flavor.extra_specs.items(), image and image.name,
        group and group.name, request.project, request.availability_zone, request.boot_from_volume, request.host,
        request.ports, request.block_devices, *request.hints.items(),
    )  # fmt: skip


def _refused(key: Hashable, decisions: list[Decision], request: Request | None) -> Shortfall:
    first, names = decisions[0], [each.name for each in decisions]
    reason = f"Its {first.action} is refused. {first.reason}" if first.action else first.reason or ""
    is_final = _is_refused_by_api(first) and first.code != NO_ZONE
    return Shortfall(key, reason, first.code, first.flavor, names, request, in_vain=is_final)


def _is_refused_by_api(decision: Decision) -> bool:
    return bool(decision.refusal and decision.refusal.phase == "api")


def _losses(cloud: Cloud, among: Iterable[HostState], spare: int) -> tuple[Iterable[Sequence[HostState]], bool]:
    """Sets of `spare` hosts, and whether they are all of them. A disabled host can fail under its servers too."""
    at_risk = (host for host in among if host.is_in_service or (host.servers and not host.profile.down))
    hosts = sorted(
        (host for host in at_risk if not host.is_bare_metal),
        key=lambda host: (-host.record.memory_mb, host.free_ram_mb),
    )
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
