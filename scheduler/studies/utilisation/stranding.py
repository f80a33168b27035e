"""Free capacity that no flavor can take, because another class has run out on its host."""

import contextlib

import numpy as np
from numpy.typing import NDArray

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import CannotTell, Refusal
from scheduler.model.candidates import Mask
from scheduler.model.fork import emptied
from scheduler.model.providers import Demand
from scheduler.model.request import Request
from scheduler.studies.reach import Reach
from scheduler.studies.utilisation.supply import Supply


def stranded(scheduler: Scheduler, supply: Supply, project: str) -> NDArray[np.bool_]:
    """For each row and class: would no flavor fit there, even with no end of this class?"""
    hosts, free = scheduler.cloud.hosts, supply.free
    room = free[: len(hosts)].copy()
    for host in hosts:
        for provider in host.profile.shared:
            room[host.index] += free[supply.row_of[provider]]
    allowed = _allowed(scheduler, project)
    result = np.zeros(free.shape, bool)
    if not allowed:
        return result
    # A host that the project cannot reach is kept for someone else, whose flavors may be any.
    for_others = ~np.any(list(allowed.values()), axis=0)
    usable = np.zeros(room.shape, bool)
    for demand, reached in allowed.items():
        amounts = dict(demand)
        if all(name in supply.column_of for name, amount in demand if amount):
            short = room < [amounts.get(name, 0) for name in supply.classes]
            others_short = short.sum(1, keepdims=True) > short
            usable |= ~others_short & (reached | for_others)[:, None]
    result[: len(hosts)] = ~usable
    return result


def _allowed(scheduler: Scheduler, project: str) -> dict[Demand, Mask]:
    """For each size of flavor, the hosts on which the engine would put one if they were empty."""
    cloud = emptied(scheduler.cloud)
    reach = Reach(cloud, scheduler.config, scheduler.plugins)
    in_use = (server.request.flavor for server in scheduler.cloud.servers)
    flavors = list(cloud.flavors) or {id(flavor): flavor for flavor in in_use}.values()
    allowed: dict[Demand, Mask] = {}
    for flavor in flavors:
        request = Request(cloud.needs, flavor, project=project)
        reached = allowed.setdefault(request.running.demand, np.zeros(len(cloud.hosts), bool))
        with contextlib.suppress(Refusal, CannotTell):
            reached |= reach.hosts(request)
    return allowed
