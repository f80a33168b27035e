"""Undoing an earlier answer, in the cloud that it led to."""

from msgspec.structs import replace

from scheduler.engine.moving import Mover
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.server_actions import swap
from scheduler.errors import BadInput, Refusal
from scheduler.model.host_ranges import listed
from scheduler.model.names import MEMORY_MB
from scheduler.model.ratios import set_ram_ratio
from scheduler.studies.overcommit.relief import destination, move_of
from scheduler.studies.overcommit.results import HostRatio, Overcommit


def inverse(change: Overcommit) -> Overcommit:
    """What would undo the change, were nothing else to happen in between."""
    hosts = {
        name: HostRatio(each.ratio, each.old_ratio, "rolled back", "roll-back") for name, each in change.hosts.items()
    }
    moves = [replace(move, source=move.to, to=move.source, tied=0) for move in reversed(change.moves) if move.to]
    return Overcommit(hosts, moves)


def roll_back(scheduler: Scheduler, change: Overcommit) -> Overcommit:
    """Works on the scheduler's own cloud. A server goes back only if Nova would let it."""
    cloud, result = scheduler.cloud, Overcommit({}, [])
    for host in cloud.hosts:
        ratio, inherited = host.ram_allocation_ratio, not host.record.ram_allocation_ratio
        result.hosts[host.name] = HostRatio(ratio, ratio, "nothing to roll back", "roll-back", inherited=inherited)
    for name, earlier in change.changed.items():
        host = cloud.host(name)
        if host.ram_allocation_ratio not in (earlier.ratio, earlier.old_ratio):
            raise BadInput(
                f"the ratio of {name} has changed since, from {earlier.ratio:g} to {host.ram_allocation_ratio:g}"
            )
        if host.ram_allocation_ratio == earlier.ratio:
            follows_config = earlier.inherited and earlier.old_ratio == cloud.settings.ram_allocation_ratio
            set_ram_ratio(cloud, host, None if follows_config else earlier.old_ratio)
            result.hosts[name].ratio, result.hosts[name].cause = earlier.old_ratio, "rolled back"

    mover, gone, home = Mover(scheduler), [], None
    for move in inverse(change).moves:
        server = next(iter(cloud.servers.by_key(move.id or move.server)), None)
        if server is None or server.host != move.source:
            gone.append(move.server)
            continue
        if home is not (home := cloud.host(move.to or "")):
            mover.leave(host for host in cloud.hosts if host is not home)
        try:
            swap(cloud, server, destination(mover, server, explain=False)[0])
            result.moves.append(move)
        except Refusal as refusal:
            reason = str(refusal) or f"{home.name} has no room for it, or a filter keeps it off."
            result.moves.append(move_of(server, None, reason=reason))
    result.moves.sort(key=lambda move: move.to is None)
    for host in cloud.hosts:
        result.hosts[host.name].over_mb = max(-host.free[MEMORY_MB], 0)
    if gone:
        result.notes.append(f"Not where the change put them, so left alone: {listed(gone)}.")
    return result
