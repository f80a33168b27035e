"""Servers' memory use over time, played forward beside a trace."""

import math
from collections.abc import Iterable
from itertools import compress
from os import PathLike

import numpy as np

from scheduler.errors import BadInput
from scheduler.model.cloud import Cloud
from scheduler.sources.overcommit.metrics import Metrics, memory_readings


class Series:
    """A sample holds until the server's next one, or until it is stale."""

    def __init__(self, files: Iterable[str | PathLike[str]], cloud: Cloud, max_age: float) -> None:
        self._max_age, self._played = max_age, 0
        self._slots: dict[str, int] = {}
        parts = []
        for file in files:
            path, readings = memory_readings(file, cloud)
            for name, pairs, factor in readings:
                times, values = np.array(pairs).reshape(-1, 2).T
                if np.isnan(times).any():
                    raise BadInput("a usage series needs a time column", str(path))
                parts.append(
                    [times, values * factor, np.full(len(times), self._slots.setdefault(name, len(self._slots)))]
                )
        times, values, slots = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((values, times))  # of two samples at once, the higher counts
        self._times, self._values, self._owners = times[order], values[order], slots[order]
        self._newest = np.full(len(self._slots), -1)  # for each server, a position in those arrays
        self.start, self.end = math.floor(self._times[0]), math.ceil(self._times[-1])
        self.has_matched = False

    def at(self, now: float, cloud: Cloud) -> Metrics:
        """For the servers that run. The clock may not go back. A server with no series keeps its `usage`."""
        played = int(self._times.searchsorted(now, "right"))
        np.maximum.at(self._newest, self._owners[self._played : played], np.arange(self._played, played))
        self._played = played
        slots, used = dict[str, int](), dict[str, float]()
        for server in cloud.servers:
            key = server.id or server.name
            if (slot := self._slots.get(key)) is not None or (slot := self._slots.get(server.name)) is not None:
                slots[key] = slot
            elif server.usage and server.usage.memory_mb is not None:
                used[key] = server.usage.memory_mb
        newest = self._newest[list(slots.values())]
        is_fresh = (newest >= 0) & (self._times[newest] >= now - self._max_age)
        self.has_matched |= bool(is_fresh.any())
        used.update(compress(zip(slots, self._values[newest].tolist(), strict=True), is_fresh.tolist()))
        return Metrics(used, {}, [])
