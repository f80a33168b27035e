"""Where a request could ever go: the engine's answer on empty hosts."""

import contextlib

import numpy as np

from scheduler.conf.config import Config
from scheduler.engine.inquiry import Findings, first_turn
from scheduler.engine.pipeline import Compiler
from scheduler.engine.placement import ResultLimit
from scheduler.engine.plugins import Plugins
from scheduler.engine.stages import Stage
from scheduler.errors import CannotTell, Refusal
from scheduler.model.candidates import Mask
from scheduler.model.catalog import key_of
from scheduler.model.cloud import Cloud
from scheduler.model.request import Request

Removals = list[tuple[Stage, Mask]]  # the hosts that each stage is the first to stop


class Reach:
    """Asks about `cloud` as it is, so give it an emptied one to learn what could ever fit."""

    def __init__(self, cloud: Cloud, config: Config, plugins: Plugins) -> None:
        self.cloud = cloud
        self._compiler = Compiler(cloud, config, plugins)

    def hosts(self, request: Request) -> Mask:
        """Those that pass Placement and the filters, however long the list. Raises `Refusal` and `CannotTell`."""
        return self.sift(request)[0]

    def sift(self, request: Request) -> tuple[Mask, Removals]:
        """`hosts`, and what stops the others."""
        pipeline = self._compiler.pipelines.get(request) or self._compiler.compile(request)
        pool = pipeline.pool
        pool.sync()
        left, removals = np.ones(len(self.cloud.hosts), bool), Removals()
        for stage in (*pipeline.settled, *pipeline.live):
            if isinstance(stage, ResultLimit):
                continue
            if (passing := stage.fixed) is None:
                passing = np.zeros(len(left), bool)
                passing[pool.indices] = stage.passes(pool, left.take(pool.indices))
            if np.count_nonzero(removed := left > passing):
                removals.append((stage, removed))
                left = left & passing
        return left, removals

    def findings(self, request: Request) -> Findings:
        """Every failing check of every host. Raises `Refusal` if the request does not get as far as Placement."""
        return first_turn(self._compiler.in_novas_order(request))

    def flavors(self, project: str) -> set[str]:
        """The names of the flavors that the project can start somewhere."""
        names = set()
        for flavor in self.cloud.flavors:
            with contextlib.suppress(Refusal, CannotTell):
                if self.hosts(self.cloud.request(key_of(flavor), project=project)).any():
                    names.add(flavor.name)
        return names
