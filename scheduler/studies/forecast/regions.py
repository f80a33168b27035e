"""The cloud cut into regions that each grow at their own rate: the hosts of one pool that share a zone and disks."""

from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheduler.conductor import Conductor
from scheduler.errors import CannotTell
from scheduler.model.host import HostState, put_in_service
from scheduler.model.refusal import Refused
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask
from scheduler.studies.grouping import grouped
from scheduler.studies.pools import BY_REACH, Pool, pools


class Region(NamedTuple):
    hosts: list[HostState]
    part: Pool  # by reach, and never one that stands for many
    zone: str
    pools: tuple[str, ...]  # those of the answer that it counts for


class Regions(list[Region]):
    """The regions of a cloud. Masks have an entry for each host that it had when this was made."""

    def __init__(self, conductor: Conductor, by: str | None) -> None:
        hosts = conductor.cloud.hosts
        self._is_by_reach = by in (None, BY_REACH)
        self.pools = pools(conductor, by)
        reached = self.pools if self._is_by_reach else pools(conductor)
        self.parts = [part for pool in reached for part in pool.parts or [pool]]
        part_of = {host: at for at, part in enumerate(self.parts) for host in part.hosts}
        names = grouped((host, pool.name) for pool in self.pools for host in pool.hosts)
        groups = grouped(((part_of[h], h.zones[0], tuple(names[h]), h.record.disk_pool), h) for h in hosts)
        super().__init__(Region(each, self.parts[at], zone, shown) for (at, zone, shown, _), each in groups.items())
        self.of_host = {host.name: at for at, region in enumerate(self) for host in region.hosts}
        self.of_pool = grouped((name, at) for at, region in enumerate(self) for name in region.pools)
        self._empty = conductor.on(conductor.cloud.emptied())
        self._numbers = np.array([self.of_host[host.name] for host in hosts], np.intp)

    def takers(self, request: Request) -> Mask:
        """The hosts that could take it if they were empty. If none of those is in service, the ones that are not."""
        found = _takers(self._empty, request)
        return found if found.any() else _takers(self._repaired, request)

    @cached_property
    def _repaired(self) -> Conductor:
        cloud = self._empty.cloud
        if all(host.is_in_service for host in cloud.hosts):
            return self._empty
        return self._empty.on(cloud.emptied(put_in_service(host.record) for host in cloud.hosts))

    def reach(self, request: Request) -> Counter[int]:
        """How many of its takers each region has."""
        return Counter(self._numbers[self.takers(request)].tolist())

    def home(self, reach: Counter[int]) -> list[int]:
        """The regions that a request depends on: those of its largest pool, and not those that it may spill into."""
        if not self._is_by_reach:
            return list(reach)
        by_part = grouped((id(self[at].part), at) for at in reach)
        return max(by_part.values(), key=lambda each: sum(map(reach.__getitem__, each)), default=[])


def _takers(empty: Conductor, request: Request) -> Mask:
    """The hosts that would take the request; or where we cannot tell, those that the rules allow."""
    try:
        with suppress(CannotTell):
            return empty.feasible(request).hosts
        return empty.eligible(request).allowed
    except (Refused, CannotTell):
        return np.zeros(len(empty.cloud.hosts), bool)
