"""The servers that could no longer move, and the losses of hosts that are no longer survived, as `drain` answers.

To try every move would take long, and most are beyond doubt. So the scheduler is asked once for each request which
hosts pass, and moves are tried only where that leaves the answer open.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from functools import cache

import numpy as np

from scheduler.conductor import Conductor
from scheduler.errors import CannotTell, Crash
from scheduler.model.catalog import key_of
from scheduler.model.hardware.guest import Guest
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.host import HostState
from scheduler.model.progress import Progress
from scheduler.model.refusal import CANNOT_TELL, Refused
from scheduler.model.request_spec import Mask
from scheduler.model.server import Server
from scheduler.studies.drain.results import Loss
from scheduler.studies.drain.run import lose_each
from scheduler.studies.grouping import grouped
from scheduler.studies.host_groups import host_groups
from scheduler.studies.moves.limits import needs_of
from scheduler.studies.moves.move import Move
from scheduler.studies.moves.mover import Mover

MAX_TAKERS = 8  # to remember for each kind of server


class Mobility:
    """Where the servers of one cloud could go, of those that it has examined."""

    def __init__(self, conductor: Conductor) -> None:
        self.conductor, self.cloud = conductor, conductor.cloud
        self._mover, self._evacuator = Mover(conductor).unsteered(), Mover(conductor, evacuate=True).unsteered()
        self._takers: dict[Hashable, list[int]] = {}  # hosts to which such a server has been moved
        self._well_off: set[Server] = set()  # as many other hosts would take it as its own has servers
        self._can_claim = cache(_can_claim)
        self._examined: set[Server] = set()
        self.stuck: dict[str, Move] = {}  # by key

    def examine(self, servers: Iterable[Server]) -> None:
        with self.conductor.what_if():
            for alike in grouped((each.request, each) for each in servers if each not in self._examined).values():
                self._look_at(alike)
                self._examined.update(alike)
        self.conductor.forget_requests()  # so that only one cloud's are kept at a time

    def is_surely_survived(self, host: HostState) -> bool:
        """Whether each of its servers has a choice of so many hosts that the others cannot use them all up."""
        if not self._well_off.issuperset(host.servers.values()):
            return False
        needs = Counter[Hashable]()
        for server in host.servers.values() if self.cloud.shared_providers else ():
            needs.update(needs_of(server.request))
        return all(needs[name] <= free for each in self.cloud.shared_providers for name, free in each.free.items())

    def _look_at(self, servers: list[Server]) -> None:
        """Finds which of these servers, which share one request, are stuck."""
        passing: dict[str | None, tuple[Mask, int]] = {}  # by cell
        for server in servers:
            host = self.cloud.host(server.host)
            try:
                spec = self._evacuator.spec(server, "evacuate")
                if spec.cell not in passing:
                    mask = self.conductor.scheduler.feasible(spec).hosts
                    passing[spec.cell] = mask, int(np.count_nonzero(mask))
                mask, choices = passing[spec.cell]
            except (Refused, CannotTell):
                self._try_move(server, host, None)
                continue
            # A plugin may read anything, a hint names servers that may move too, and the rest is checked after filters.
            is_special = host.is_bare_metal or host.record.service or server.volume_zone
            is_plain = self.conductor.has_only_novas_filters and not is_special
            enough = len(host.servers) + 1  # as one may be its own
            if is_plain and choices >= enough and server.request.hints.keys() <= {"group"}:
                guest = spec.request.guest
                tried = mask.nonzero()[0][:enough].tolist() if guest.numa_nodes or guest.devices else ()
                if all(self._can_claim(self.cloud.hosts[each], guest) for each in tried):
                    self._well_off.add(server)
            self._try_move(server, host, mask if is_plain else None)

    def _try_move(self, server: Server, source: HostState, passing: Mask | None) -> None:
        """A host that passes, and has taken a server that differs only in what filters read, takes this one too."""
        request = server.request
        key = id(request.flavor), id(request.image), request.ports, self._mover.situation_of(server)
        takers = self._takers.setdefault(key, [])
        if passing is not None and any(passing[each] and each != source.index for each in takers):
            return
        if planned := self._mover.plan(server):
            takers[:] = self.cloud.host(planned.migration.after.host).index, *takers[:MAX_TAKERS]
        else:
            self.stuck[key_of(server)] = self._mover.stuck(server)


def _can_claim(host: HostState, guest: Guest) -> bool:
    """Whether its compute would take the guest, which a filter that passes it does not promise."""
    try:
        return not any(isinstance(host.claim(guest, limited), Misfit) for limited in (True, False))
    except (Crash, CannotTell):
        return False


def newly_stuck(old: Mobility, new: Mobility) -> list[Move]:
    """The servers of both clouds that can no longer move, or of which we can no longer tell."""
    servers = [server for key in new.stuck if (server := old.cloud.servers.records.get(key)) and server.host]
    old.examine(servers)
    return [
        new.stuck[key]
        for key in map(key_of, servers)
        if key not in old.stuck or old.stuck[key].code == CANNOT_TELL != new.stuck[key].code
    ]


def new_losses(old: Mobility, new: Mobility, each: str, progress: Progress | None) -> list[Loss]:
    """The losses that are no longer survived, of the hosts or groups of them that both clouds have."""
    known = host_groups(old.cloud, each)
    groups = {name: hosts for name, hosts in host_groups(new.cloud, each).items() if known.get(name)}
    failed = [loss for loss in _losses(new, each, groups, progress) if not loss.survived]
    groups = {loss.name: known[loss.name] for loss in failed}
    old.examine(server for hosts in groups.values() for host in hosts for server in host.servers.values())
    earlier = {loss.name: loss.survived for loss in _losses(old, each, groups, progress)}
    return [loss for loss in failed if earlier.get(loss.name, True) not in (False, loss.survived)]


def _losses(
    mobility: Mobility, each: str, groups: dict[str, list[HostState]], progress: Progress | None
) -> Iterator[Loss]:
    """The outcome of losing each group, except those that are surely survived."""
    open_ones = {
        name: hosts
        for name, hosts in groups.items()
        if hosts and not (len(hosts) == 1 and mobility.is_surely_survived(hosts[0]))
    }
    if open_ones:
        among = [hosts[0].name for hosts in open_ones.values()]
        with mobility.conductor.what_if():
            losses = lose_each(Mover(mobility.conductor, evacuate=True), each, among, None, progress).losses
        mobility.conductor.forget_requests()
        yield from (loss for loss in losses if loss.name in open_ones)
