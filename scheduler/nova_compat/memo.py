"""A pure plugin's answers, each kept until its host changes, and shared by the requests that look alike to it."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scheduler.nova_compat.dependencies import Dependencies
from scheduler.nova_compat.host_manager import HostManager, HostState
from scheduler.nova_compat.request_spec import RequestSpec
from scheduler.plugin import Candidates

KEPT_ANSWERS = 2**22

Floats = NDArray[np.float64]
Ask = Callable[[Sequence[HostState], RequestSpec], ArrayLike]  # gives rows of numbers, with a column for each host


class Memo:
    """The answers of one plugin. It lasts as long as the host manager's states."""

    def __init__(self, manager: HostManager, ask: Ask, rows: int, only_logged: Sequence[str]) -> None:
        """No answer depends on the request's attributes that are `only_logged`."""
        self.states = manager.states
        self._manager, self._ask, self._only_logged = manager, ask, only_logged
        self._shape = rows, len(self.states)
        self._kept: dict[Hashable, tuple[int, Floats]] = {}  # with the journal's cursor; NaN where there is no answer
        self._of_request = Dependencies(self._kept.clear)

    def answers(self, hosts: Candidates, spec: RequestSpec) -> Floats:
        """What `ask` would give for all the hosts. An exception is never kept, so it comes from the same host."""
        key, end = self._of_request.key(spec), hosts.cloud.journal.end
        if key in self._kept:
            cursor, kept = self._kept[key]
            kept[0][self._manager.changed_since(cursor)] = np.nan
        else:
            kept = np.full(self._shape, np.nan)
            if len(self._kept) * kept.size > KEPT_ANSWERS:
                self._kept.clear()
        self._kept[key] = end, kept
        if len(new := hosts.indices[np.isnan(kept[0][hosts.indices])]):
            tracking = self._of_request.tracking(spec, **{name: getattr(spec, name) for name in self._only_logged})
            kept[:, new] = self._ask(list(map(self.states.__getitem__, new.tolist())), tracking)
        return kept.take(hosts.indices, 1, None, "clip")
