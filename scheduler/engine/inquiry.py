"""One decision in slow motion: every check of every host, and every weigher's part, by the rules that decide."""

import contextlib
import copy
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from scheduler.engine import weighing
from scheduler.engine.holds import Holds
from scheduler.engine.parts import wants
from scheduler.engine.pipeline import Compiler, Pipeline
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.selection import Selector, Witness
from scheduler.engine.stages import Failures, Stage
from scheduler.engine.table import Floats, Term, weigh_or_nan
from scheduler.errors import Refusal
from scheduler.model.candidates import Mask
from scheduler.model.request import Request
from scheduler.plugin import ColumnWeigher, HostWeigher

Findings = list[tuple[Stage, Failures]]  # in Nova's order


class Part(NamedTuple):
    """One weigher's figures for every host of the cloud. Only those of weighed hosts mean anything."""

    weigher: str
    raw: Floats
    normalised: Floats
    multiplier: Floats

    @property
    def share(self) -> Floats:
        return self.normalised * self.multiplier


@dataclass
class Moment:
    """The cloud as the scheduler saw it when it came to one server."""

    member: int  # of the request, from 0
    request: Request
    weighed: Mask  # may include hosts that have filled up since the request began
    findings: Findings = field(default_factory=list)  # none if the request never reached Placement
    parts: list[Part] = field(default_factory=list)  # none if nothing was weighed
    refusal: Refusal | None = None  # of the whole request

    @property
    def passed(self) -> Mask:
        return _without(self.weighed, self.findings)


def inquire(scheduler: Scheduler, request: Request, count: int = 1, member: int = 0) -> Moment:
    """The turn of `member`, or the turn at which the request fails. Changes nothing, not even the generator."""
    compiler = Compiler(scheduler.cloud, scheduler.config, scheduler.plugins)
    try:
        pipeline = compiler.in_novas_order(request)
    except Refusal as refusal:
        return Moment(0, request, np.zeros(len(scheduler.cloud.hosts), bool), refusal=refusal)
    inquiry = _Inquiry(scheduler, compiler, pipeline, count)
    return inquiry.moment_of(member)


def first_turn(pipeline: Pipeline, count: int = 1) -> Findings:
    """For a pipeline in Nova's order."""
    pool, findings = pipeline.pool, Findings()
    pool.sync()
    pool.turn = 0, count, None
    alive = pool.everyone
    for stage in pipeline.live:
        findings.append((stage, stage.failures(pool, alive)))
        alive = _without(alive, findings[-1:])
    return findings


class _Inquiry:
    def __init__(self, scheduler: Scheduler, compiler: Compiler, pipeline: Pipeline, count: int) -> None:
        self._scheduler, self._compiler, self._pipeline, self._count = scheduler, compiler, pipeline, count

    def moment_of(self, member: int) -> Moment:
        pool, turns = self._pipeline.pool, [0]
        refusal = self._select(lambda _: turns.append(pool.turn[0]))
        member = turns[-1] if refusal else member
        first = first_turn(self._pipeline, self._count)
        moments = [] if member else [self._moment(0, first, _without(pool.everyone, first))]
        if member:
            self._select(lambda holds: moments.append(self._later(first, holds)) if pool.turn[0] == member else None)
        moments[0].refusal = refusal
        return moments[0]

    def _select(self, witness: Witness) -> Refusal | None:
        selector = Selector(self._scheduler.config, copy.copy(self._scheduler.random))
        selector.witness = witness
        try:
            selector.select(self._compiler, self._pipeline, self._count)
        except Refusal as refusal:
            return refusal
        return None

    def _later(self, first: Findings, holds: Holds) -> Moment:
        """Stages that run once keep their first verdict. Room is checked again, but only by the claim."""
        pipeline, pool = self._pipeline, self._pipeline.pool
        again = {stage.name: stage for stage in self._compiler.filters_for(pipeline, holds.guest)}
        weighed, findings = _without(pool.everyone, first), Findings()
        for stage, failures in first:
            if stage is pipeline.room:
                failures = failures | stage.failures(pool, weighed)
            elif stage.name in again and stage.fixed is None and not stage.once_per_request:
                failures = failures | again[stage.name].failures(pool, weighed)
                weighed = _without(weighed, [(stage, failures)])
            findings.append((stage, failures))
        findings.append((holds, holds.failures(pool, _without(weighed, findings))))
        return self._moment(pool.turn[0], findings, weighed)

    def _moment(self, member: int, findings: Findings, weighed: Mask) -> Moment:
        moment = Moment(member, self._pipeline.request, weighed, findings)
        if np.count_nonzero(weighed) > 1:
            with contextlib.suppress(Refusal):  # a weigher that crashes is the request's refusal already
                terms = [Term(weigher, self._scheduler.cloud) for weigher in self._scheduler.plugins.weighers]
                moment.parts = [self._part(term, weighed) for term in terms]
        return moment

    def _part(self, term: Term, weighed: Mask) -> Part:
        pool, weigher = self._pipeline.pool, term.weigher
        raw, multiplier = np.zeros(len(weighed)), weighing.multiplier_of(term, pool)
        if isinstance(weigher, HostWeigher):
            raw[weighed] = [weigh_or_nan(weigher.weigh, host) for host in pool.candidates(weighed)]
            raw = raw.clip(term.floor, term.ceiling)
        elif isinstance(weigher, ColumnWeigher) and (wanted := wants(weigher, self._pipeline.request)) is not None:
            raw, multiplier = weighing.for_one_request(term, wanted, pool, weighed)
        zeros = np.zeros(len(raw))
        return Part(weigher.name, raw, zeros + weighing.normalised(term, raw, pool, weighed), zeros + multiplier)


def _without(hosts: Mask, findings: Findings) -> Mask:
    left = hosts.copy()
    for _, failures in findings:
        left[list(failures)] = False
    return left
