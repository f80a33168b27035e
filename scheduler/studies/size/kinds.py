"""The kinds of host that may be bought, and an estimate of how many of them some servers would fill."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from scheduler.conductor import Conductor
from scheduler.errors import CannotTell, Crash
from scheduler.model.edits import AddOrder, RemoveHosts
from scheduler.model.hints import SERVER_HINTS
from scheduler.model.host import HostState
from scheduler.model.names import DISK_GB, MEMORY_MB, VCPU
from scheduler.model.refusal import Refused
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask, RequestSpec
from scheduler.studies.grouping import grouped
from scheduler.studies.moves.limits import needs_of, room_of
from scheduler.studies.pools import Pool
from scheduler.studies.size.growth import unattached

Order = NDArray[np.int64]  # a number for each kind
SPECIAL_PRICE = 4.0  # of a host outside the largest pool, so that none is bought for its size alone


def proposed(pools: Iterable[Pool], among: Collection[HostState]) -> Iterator[tuple[Pool, HostState]]:
    """The largest hosts of each pool, in each zone and cell and on each storage, since a server may be held to one."""
    for whole in pools:
        for pool in whole.parts or [whole]:
            hosts = (host for host in pool.hosts if host in among)
            places = grouped(((*host.zones, host.record.cell, host.record.disk_pool), host) for host in hosts)
            for alike in places.values():
                yield from ((pool, host) for host in _largest([each for each in alike if each.is_in_service] or alike))


def _largest(hosts: list[HostState]) -> list[HostState]:
    """As few as have the most of each resource between them."""
    sizes, chosen = {host: _size(host) for host in hosts}, list[HostState]()
    names = list(dict.fromkeys([MEMORY_MB, VCPU, DISK_GB, *(name for size in sizes.values() for name in size)]))
    for name in names:
        largest = max(hosts, key=lambda host: (sizes[host][name], itemgetter(*names)(sizes[host])))
        if all(sizes[host][name] < sizes[largest][name] for host in chosen):
            chosen.append(largest)
    return chosen


def _size(host: HostState) -> Counter[str]:
    size = Counter({"devices": sum(pool.count for pool in host.record.pci_devices)})
    for provider in (host, *host.children):
        size.update({name: inventory.total for name, inventory in provider.inventories.items()})
    return size


class Kinds:
    """Hosts to copy, with their prices. What a copy takes is asked of a cloud of one empty copy of each."""

    def __init__(self, conductor: Conductor, names: Sequence[str], prices: Sequence[float]) -> None:
        self._conductor, self.names = conductor, names
        # Even of a kind that costs nothing, fewer are better.
        self.prices = np.maximum(np.array(prices, float), max(prices) * 1e-6 or 1)
        self.fit, self._room = cache(self._fit), cache(self._room_of)
        self._nowhere = np.zeros(len(names), np.int64)

    @cached_property
    def _sample(self) -> Conductor:
        cloud = self._conductor.cloud
        sample = cloud.emptied(cloud.host(name).record for name in self.names)
        sample.apply(AddOrder(dict.fromkeys(self.names, 1)), RemoveHosts(tuple(self.names)))
        return self._conductor.on(sample)

    def _fit(self, request: Request, is_move: bool = False) -> Order | None:
        """How many such servers an empty host of each kind takes. None if the sample does not tell."""
        admission, scheduler = self._sample.admission, self._sample.scheduler
        request = unattached(request)
        request = replace(request, hints={key: each for key, each in request.hints.items() if key not in SERVER_HINTS})
        try:
            spec = RequestSpec(admission.of_move(request)) if is_move else admission.of_boot(request)
            if not (passing := scheduler.feasible(spec).hosts).any():
                return self._nowhere
            if room := scheduler.headroom(spec):
                return room.servers
            bounds = [self._room(limit) // amount for limit, amount in needs_of(request).items() if amount]
            return np.where(passing, np.min(bounds, axis=0).clip(1), 0)
        except Refused as refused:
            return self._nowhere if refused.refusal.phase == "api" else None
        except (CannotTell, Crash):
            return None

    def _room_of(self, limit: Hashable) -> Order:
        return np.array(room_of(self._sample.cloud, self._sample.cloud.hosts, limit), np.int64)

    def estimate(self, wanted: Iterable[tuple[Request, int, Order]]) -> Order:
        """Hosts for these requests, each with its count and its `fit`. They pack perfectly, so it tends to be too few.

        Those with the least choice go first. Each goes where there is room left, or else where it costs the least.
        """
        order, loads = np.zeros(len(self.names), np.int64), defaultdict[int, Counter[Hashable]](Counter)
        for request, count, fit in sorted(wanted, key=lambda each: np.count_nonzero(each[2])):
            needs, usable = needs_of(request).items(), fit.nonzero()[0]
            ranked = usable[(self.prices[usable] / fit[usable]).argsort(kind="stable")]
            for kind in [*ranked[order[ranked] > 0].tolist(), None]:
                at = ranked.item(0) if kind is None else kind
                shares = {limit: count * amount / max(self._room(limit).item(at), amount, 1) for limit, amount in needs}
                most = max(count / fit.item(at), *(loads[at][limit] + share for limit, share in shares.items()))
                if kind is None or most <= order[at]:
                    loads[at].update(shares)
                    order[at] = max(order[at], math.ceil(round(most, 9)))
                    break
        return order

    def reach(self, requests: Iterable[Request]) -> Mask:
        """The kinds that any of these could use."""
        fits = map(self.fit, set(requests))
        return sum(np.ones(len(self.names)) if fit is None else fit for fit in fits) > np.zeros(len(self.names))
