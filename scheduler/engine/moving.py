"""Cold migration and evacuation: the scheduler is asked again, with the server's own request, while it stays put."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from scheduler.engine.building import Builder
from scheduler.engine.pipeline import Compiler, Pipeline
from scheduler.engine.plugins import Plugins
from scheduler.engine.pool import Pool
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.selection import Selection, Selector
from scheduler.engine.stages import Cause, Stage
from scheduler.errors import Refusal
from scheduler.model.candidates import Candidates, Mask
from scheduler.model.catalog import key_of
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.host import HostState
from scheduler.model.request import Request
from scheduler.model.server import Server


class _Leaving(Stage):
    """As if their services were disabled, but without compiling every request anew for each set of hosts."""

    def __init__(self, hosts: int, name: str, why: str) -> None:
        self.name, self._why = name, why
        self.is_open = np.ones(hosts, bool)

    def passes(self, pool: Pool, alive: Mask) -> Mask:
        return self.is_open.take(pool.indices)

    def causes(self, hosts: Candidates) -> list[Cause]:
        return [Cause(len(hosts), "drained", self._why)]


class Mover:
    """Valid for one revision of the cloud. Unlike a build, a move neither counts nor clears a host's failed builds."""

    def __init__(
        self, scheduler: Scheduler, plugins: Plugins | None = None, label: str = "the drain", why: str = "being emptied"
    ) -> None:
        """A refusal says that `label` rules out the hosts given to `leave`, and `why`."""
        self._cloud = cloud = scheduler.cloud
        self._compiler = Compiler(cloud, scheduler.config, plugins or scheduler.plugins)
        self._selector = Selector(scheduler.config, scheduler.random)
        self._builder = Builder(cloud, scheduler.config)
        self._leaving = _Leaving(len(cloud.hosts), label, why)
        self._pipelines: dict[Request, Pipeline] = {}

    def leave(self, hosts: Iterable[HostState]) -> None:
        """From now on these hosts, and no others, take no server. Only their servers may be moved."""
        self._leaving.is_open[:] = True
        self._leaving.is_open[[host.index for host in hosts]] = False

    def destination(self, server: Server, is_evacuation: bool, explain: bool) -> tuple[Server, int]:
        """The server as it would be after the move, and how many other hosts were as good. Changes nothing.

        Without `explain`, the `Refusal` for "No valid host" has no text, which is several times quicker.
        """
        self._selector.explains = explain
        pipeline = self._pipelines.get(server.request) or self._compile(server.request)
        request = pipeline.request
        if is_evacuation and request.needs.specs.agreed("hw:tpm_version"):
            raise Refusal("Nova's API would refuse it: a server with a virtual TPM cannot be evacuated")
        (selection,), alternates = self._selector.select(self._compiler, pipeline, 1)
        if pipeline.is_plain:
            return replace(server, host=selection.host.name, footprint=request.running), selection.tied
        # An evacuation is given no alternates.
        others = (Selection(host, 0, pipeline.allocate(host)) for host in alternates if not is_evacuation)
        refusals = []
        for choice in (selection, *others):
            claim = self._builder.claim(pipeline, choice.host)
            if not isinstance(claim, Misfit):
                footprint = replace(request.running.with_allocation(choice.allocation), claim=claim)
                return replace(server, host=choice.host.name, footprint=footprint), choice.tied
            refusals.append(f"{choice.host.name}: {claim.message}")
        raise Refusal(f"The compute turned it away, and no alternate was left ({'; '.join(refusals)}).")

    def _compile(self, request: Request) -> Pipeline:
        # Nova keeps a server's hints, of which the cloud file holds only the group, but not its requested host.
        hints = {**request.hints, "group": (key_of(request.group),)} if request.group else request.hints
        pipeline = self._compiler.for_move(dataclasses.replace(request, host=None, hints=hints))
        pipeline.live.insert(0, self._leaving)
        self._pipelines[request] = pipeline
        return pipeline
