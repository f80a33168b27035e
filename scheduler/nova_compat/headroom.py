"""How many more servers each host takes before a pure filter stops it, found by asking the filter at each count.

A boot moves a few counters by known steps, so none is made. To the filter, a host then moves along a line of states.
Hosts on one line share the asking, and so do requests with the same steps.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial

import numpy as np

from scheduler import plugin
from scheduler.model.host_attributes import ATTRIBUTES
from scheduler.model.request_spec import Mask
from scheduler.nova_compat.dependencies import Dependencies
from scheduler.nova_compat.host_manager import HostManager, HostState
from scheduler.nova_compat.memo import KEPT_ANSWERS, Floats
from scheduler.nova_compat.not_simulated import calling_plugin
from scheduler.nova_compat.request_spec import RequestSpec
from scheduler.plugin import Candidates, CannotTell, Request

UNFORESEEN = ("failed_builds", "instance_group", "instance_uuid", "instances", "stats")  # boots change these too
DISK_COUNTERS = ("disk_mb_used", "free_disk_mb")
STEPS: dict[str, Callable[[Request], int]] = {  # what one server adds to each counter
    "num_instances": lambda _: 1,
    "vcpus_used": lambda request: request.flavor.vcpus,
    "free_ram_mb": lambda request: -request.flavor.ram,
    "disk_mb_used": lambda request: request.disk_mb_used,
    "free_disk_mb": lambda request: -request.disk_mb_used,
}
LONGEST_LINE = 2**16  # in servers

HostPasses = Callable[[HostState, RequestSpec], object]
Steps = dict[str, int]


class Headrooms:
    """The counts for one filter. It lasts as long as the host manager's states."""

    def __init__(self, manager: HostManager, host_passes: HostPasses) -> None:
        self.states, self._manager, self._host_passes = manager.states, manager, host_passes
        self._of_host, self._of_request = Dependencies(self._forget), Dependencies(self._forget)
        self._cursor = manager.cloud.journal.end
        self._forget()

    def _forget(self) -> None:
        self._era = object()
        self._kinds: dict[Hashable, int] = {}
        self._kept: dict[Hashable, Floats] = {}  # for each host: up to how many servers it was tried, and its headroom

    def of(self, hosts: Candidates, spec: RequestSpec, request: Request) -> Floats:
        """Infinite where Placement stops the host first. It raises if the filter does, at any count."""
        if len(self._kept) * len(self.states) > KEPT_ANSWERS // 2:
            self._kept = {}
        if self._cursor != (end := hosts.cloud.journal.end):
            changed, self._cursor = self._manager.changed_since(self._cursor), end
            for tried, _ in self._kept.values():
                tried[changed] = 0
        most, era = _most_servers(hosts, request), None
        while era is not self._era:  # a new read may tell apart hosts that were taken to be alike
            era = self._era
            steps = {name: step for name in STEPS if name in self._of_host.names and (step := STEPS[name](request))}
            key = self._of_request.key(spec), *steps.items()
            tried, headroom = self._kept.setdefault(key, np.zeros((2, len(self.states))))
            needed = most if steps else most.clip(max=1)
            if (new := needed > tried[hosts.indices]).any():
                at = hosts.indices[new]
                headroom[at], tried[at] = self._count(hosts, new, spec, steps, needed[new]), needed[new]
        return np.where(most > 0, headroom[hosts.indices], np.inf)

    def _count(self, hosts: Candidates, among: Mask, spec: RequestSpec, steps: Steps, most: Floats) -> Floats:
        counters = [(hosts.cached(ATTRIBUTES[name], ATTRIBUTES[name])[among], step) for name, step in steps.items()]
        places = counters[0][0] // counters[0][1] if counters else np.zeros(len(most))
        origins = [values - places * step for values, step in counters]
        still = [name for name in STEPS if name in self._of_host.names and name not in steps]
        origins += [hosts.cached(ATTRIBUTES[name], ATTRIBUTES[name])[among] for name in still]
        origins.append(hosts.cached(self._era, self._kind_of)[among])

        order = np.lexsort([places, *origins])  # line by line, and along each
        starts_line = np.diff(np.array(origins)[:, order], prepend=np.nan).any(axis=0)
        firsts, lines = np.flatnonzero(starts_line), np.cumsum(starts_line) - 1
        counts = places[order] - places[order[firsts]][lines]  # how many servers ahead of its line's first host
        lasts, ends = np.maximum.reduceat([counts, counts + most[order]], firsts, axis=1)
        if ends.max() >= LONGEST_LINE:
            raise CannotTell("a host has room for too many servers to try each count")

        stops, spec = [], self._of_request.tracking(spec)
        walks = np.array([hosts.indices[among][order[firsts]], lasts, ends], int).T.tolist()
        with calling_plugin():
            for line, (index, last, end) in enumerate(walks):
                stops += [line * LONGEST_LINE + n for n in self._failures(self.states[index], spec, steps, last, end)]
        positions, headroom = lines * LONGEST_LINE + counts, np.empty(len(most))
        headroom[order] = np.array([*stops, np.inf])[np.searchsorted(stops, positions)] - positions
        return np.where(headroom < most, headroom, np.inf)

    def _kind_of(self, host: plugin.HostState) -> int:
        """One number for the hosts that differ, to the filter, only in their counters."""
        is_capped = host.disk_over_cap and not self._of_host.names.keys().isdisjoint(DISK_COUNTERS)
        key = host if is_capped else self._of_host.key(self.states[host.index], besides=STEPS)
        return self._kinds.setdefault(key, len(self._kinds))

    def _failures(self, state: HostState, spec: RequestSpec, steps: Steps, last: int, end: int) -> Iterator[int]:
        """The counts below `end` at which the host fails, up to the first that is not below `last`."""
        trial, host_passes = self._of_host.tracking(state), self._host_passes
        values, counters = vars(trial), [(name, _course(state, name, step, end)) for name, step in steps.items()]
        for count in range(end):
            for name, course in counters:
                values[name] = course[count]
            if not host_passes(trial, spec):
                yield count
                if count >= last:
                    return


def _course(state: HostState, counter: str, step: int, end: int) -> list[int]:
    """A counter's value at each count. Where the driver reports less free disk than Nova counts, it moves later."""
    start, unseen = getattr(state, counter), state._source.host.disk_over_cap if counter in DISK_COUNTERS else 0
    if not unseen:
        return list(range(start, start + end * step, step))
    return [start + max(count * abs(step) - unseen, 0) * (1 if step > 0 else -1) for count in range(end)]


def _most_servers(hosts: Candidates, request: Request) -> Floats:
    """An upper bound on how many Placement lets each host take."""
    most = np.zeros(len(hosts))
    for query in request.needs.queries:
        bounds = [hosts.cached((_own_free, name), partial(_own_free, name)) / each for name, each in query.demand]
        most += np.floor(np.min(bounds, axis=0)).clip(0)
    return most


def _own_free(resource_class: str, host: plugin.HostState) -> float:
    """Infinite if another provider may give it instead."""
    if any(resource_class in other.free for other in (*host.children, *host.profile.shared)):
        return np.inf
    return host.free.get(resource_class, 0)
