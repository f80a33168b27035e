"""Cold migration to a requested host, which must pass Placement, the filters and the claim. No weigher runs."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from scheduler.engine.admission import POLICY_PLUGINS
from scheduler.engine.moving import Mover
from scheduler.engine.pipeline import Pipeline
from scheduler.engine.placement import ResultLimit
from scheduler.engine.plugins import Plugins
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.stages import Stage
from scheduler.errors import CannotTell, Refusal
from scheduler.model.allocation import Reach, Search
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.host import HostState
from scheduler.model.journal import Indices
from scheduler.model.request import Footprint, Request
from scheduler.model.server import Server


class TargetedMover(Mover):
    """Changes nothing. A host of which we cannot tell takes no server, and the first such cause is kept in `doubt`."""

    def __init__(self, scheduler: Scheduler) -> None:
        # Nova refuses to move a member of a soft group without its weigher. The others would only cost time.
        weighers = [weigher for weigher in scheduler.plugins.weighers if weigher.name in POLICY_PLUGINS.values()]
        super().__init__(scheduler, Plugins(scheduler.plugins.filters, weighers))
        self.doubt: CannotTell | None = None
        self._allowed: dict[tuple[object, ...], Indices] = {}
        self._nowhere = np.zeros(0, np.intp)

    def allowed(self, request: Request) -> Indices:
        """The hosts that are not ruled out whatever they hold. Requests under the same rules share one array."""
        if not (pipeline := self._pipeline(request)):
            return self._nowhere
        fixed = [stage for stage in pipeline.live if stage.fixed is not None]
        if (key := (pipeline.pool, *fixed)) not in self._allowed:
            hosts = pipeline.pool.indices
            for stage in fixed:
                assert stage.fixed is not None
                hosts = hosts[stage.fixed.take(hosts)]
            self._allowed[key] = hosts
        return self._allowed[key]

    def to_first_of(self, server: Server, hosts: Indices) -> Server | None:
        """The server as it would be on the first of these hosts that Nova would move it to, if it were named."""
        source = self._cloud.host(server.host)
        if source.profile.down or not (pipeline := self._pipeline(server.request)):
            return None
        for host in self._passing(pipeline, hosts):
            if host is not source and (footprint := self._footprint(pipeline, host)):
                return replace(server, host=host.name, footprint=footprint)
        return None

    def room_for(self, request: Request, host: HostState, most: int) -> int:
        """How many new servers the host would take, up to `most`, which is what its free amounts hold."""
        pipeline, only = self._pipeline(request), np.array([host.index])
        if not most or not pipeline or not any(self._passing(pipeline, only)):
            return 0
        if pipeline.is_plain:
            stages = [stage for stage in self._stages(pipeline) if stage is not pipeline.room]
            columns = [column for stage in stages if (column := stage.headroom(pipeline.pool)) is not None]
            if len(columns) == len(stages):
                slot = pipeline.pool.indices.searchsorted(host.index)
                return int(min([most, *(column[slot] for column in columns)]))
        held: list[Footprint] = []
        while len(held) < most and any(self._passing(pipeline, only)) and (more := self._footprint(pipeline, host)):
            self._cloud.count(host, request, more, 1)
            held.append(more)
        for footprint in reversed(held):
            self._cloud.count(host, request, footprint, -1)
        return len(held)

    def _pipeline(self, request: Request) -> Pipeline | None:
        try:
            return self._pipelines.get(request) or self._compile(request)
        except (Refusal, CannotTell) as error:
            self._note(error)
            return None

    def _stages(self, pipeline: Pipeline) -> list[Stage]:
        """Placement is asked about one host alone, so max_placement_results cuts nothing."""
        return [stage for stage in pipeline.live if stage is not self._leaving and not isinstance(stage, ResultLimit)]

    def _passing(self, pipeline: Pipeline, hosts: Indices) -> Iterator[HostState]:
        pool = pipeline.pool
        if not len(pool.indices):
            return
        slots = pool.indices.searchsorted(hosts)
        slots = slots[pool.indices.take(slots, mode="clip") == hosts]
        # The first usually passes, and some filters are costly, so more hosts are tried at once only as they fail.
        start, size = 0, 1
        while start < len(slots):
            batch = slots[start : start + size]
            start, size = start + size, size * 8
            yield from (pool.hosts[slot] for slot in self._sift(pipeline, batch))

    def _sift(self, pipeline: Pipeline, slots: Indices) -> list[int]:
        pool = pipeline.pool
        pool.sync()
        pool.turn = 0, 1, None
        alive = np.zeros(len(pool.indices), bool)
        alive[slots] = True
        try:
            for stage in self._stages(pipeline):
                alive = alive & stage.passes(pool, alive)
        except (Refusal, CannotTell) as error:
            self._note(error)
            halves = np.array_split(slots, 2) if len(slots) > 1 else []
            return [slot for half in halves for slot in self._sift(pipeline, half)]
        return [slot for slot in slots.tolist() if alive.item(slot)]

    def _footprint(self, pipeline: Pipeline, host: HostState) -> Footprint | None:
        request = pipeline.request
        if pipeline.is_plain:
            return request.running
        # For a requested host Placement leaves out shared providers, and rejects a query of numbered groups alone.
        searches = (Search(query, reach=Reach(False)) for query in request.needs.queries if not query.groups[0].suffix)
        if not (allocation := next(filter(None, (search.allocate(host) for search in searches)), None)):
            return None
        try:
            claim = self._builder.claim(pipeline, host)
        except CannotTell as error:
            self._note(error)
            return None
        return None if isinstance(claim, Misfit) else replace(request.running.with_allocation(allocation), claim=claim)

    def _note(self, error: Refusal | CannotTell) -> None:
        if isinstance(error, CannotTell) and not self.doubt:
            self.doubt = error
