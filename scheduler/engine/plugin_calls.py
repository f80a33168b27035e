"""Calling a plugin: what its exception means for the request, and how to spare it hosts that are alike."""

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scheduler.errors import Crash, DryfitError
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.journal import Indices
from scheduler.model.refusal import Refused, refuse
from scheduler.model.request import Request
from scheduler.plugin import ColumnWeigher, Filter, Plugin


def wants(plugin: Filter[Any] | ColumnWeigher[Any], request: Request) -> Hashable:
    try:
        wanted: Hashable = plugin.wants(request)
        hash(wanted)
    except Exception as error:
        raise blame(plugin, error) from error
    return wanted


def blame(plugin: Plugin, error: Exception, host: str | None = None) -> Exception:
    if isinstance(error, DryfitError):
        return error.at(f"{plugin.name} at {host}" if host else plugin.name)
    if isinstance(error, Refused):
        return error
    values = (error.values if isinstance(error, Crash) else {}) | ({"host": host} if host else {})
    return refuse("crash", crash_cause(error), "scheduler", plugin=plugin.name, **values)


def crash_cause(error: Exception) -> str:
    return str(error) if isinstance(error, Crash) else f"{type(error).__name__}: {error}"


class ByProfile:
    """A value for each host that follows from its profile, redone only for hosts whose profile changes."""

    def __init__(
        self, cloud: Cloud, value_of: Callable[[HostState], float], dtype: type, kinds: Indices | None = None
    ) -> None:
        """`kinds` numbers the hosts that are sure to get one value, where those are fewer than the profiles."""
        self._cloud, self._cursor = cloud, cloud.descriptions.end
        examples, of_hosts = cloud.profiles.examples, cloud.profiles.of_hosts
        if kinds is not None:
            _, firsts, of_hosts = np.unique(kinds, return_index=True, return_inverse=True)
            examples = [cloud.hosts[index] for index in firsts]
        self._values: NDArray[Any] = np.array(list(map(value_of, examples)), dtype).take(of_hosts)

    def current(self, value_of: Callable[[HostState], float]) -> NDArray[Any]:
        """It is given `value_of` again, since keeping its owner's method would make a cycle, which is freed late."""
        journal, known = self._cloud.descriptions, {}
        for host in map(self._cloud.hosts.__getitem__, journal.each_since(self._cursor)):
            if host.profile not in known:
                known[host.profile] = value_of(host)
            self._values[host.index] = known[host.profile]
        self._cursor = journal.end
        return self._values
