"""Replaying a trace under one variant. All that is kept of a boot is the number of its host."""

from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypedDict

from scheduler.comparison.runs import Input, Job, Outcome, Server, Workload, host_numbers
from scheduler.engine.scheduler import Scheduler
from scheduler.errors import DryfitError
from scheduler.model.catalog import Flavor
from scheduler.sources.traces.events import Event
from scheduler.sources.traces.trace import Trace
from scheduler.studies.compare.results import Figures, Parts
from scheduler.studies.replay.requests import Requests
from scheduler.studies.replay.results import Replay
from scheduler.studies.replay.run import Player, replay

BOOTS_BETWEEN_CHECKS = 1000


class TraceOptions(TypedDict, total=False):
    """As `Twin.replay` takes them."""

    sort: bool
    empty: bool
    gpu_class: str | None


@dataclass(frozen=True)
class TraceRun(Workload):
    file: Input
    sort: bool = False
    empty: bool = False
    gpu_class: str | None = None

    def is_small(self) -> bool:
        return self.file.is_small()

    def packed(self) -> "TraceRun":
        return replace(self, file=self.file.packed())

    def run(self, job: Job) -> Outcome:
        scheduler = job.setup.scheduler()
        with self.file.here() as path:
            trace = Trace(path, self.sort)
            return self._whole(scheduler, trace) if job.split is None else self._in_parts(scheduler, trace, job)

    def servers(self, base: Scheduler) -> Iterator[Server]:
        """In the order of their boots."""
        return (Server(line, name, flavor.name) for line, name, flavor in self._boots(base))

    def survey(self, base: Scheduler) -> tuple[int, bool]:
        """The number of boots, and whether any of them takes disk."""
        takes_disk = Counter(bool(flavor.disk or flavor.ephemeral or flavor.swap) for _, _, flavor in self._boots(base))
        return takes_disk.total(), True in takes_disk

    def _boots(self, base: Scheduler) -> Iterator[tuple[int, str, Flavor]]:
        requests = Requests(base.cloud, self.gpu_class)
        with self.file.here() as path:
            for _, line, name, shape in Trace(path, self.sort).events(() if self.empty else _running(base)):
                if shape is not None:
                    try:
                        yield line, name, requests[shape].flavor
                    except DryfitError as error:
                        raise error.at(f"{path}:{line}") from None

    def _whole(self, scheduler: Scheduler, trace: Trace) -> Outcome:
        numbers, hosts = host_numbers(scheduler), array("i")
        result = replay(
            scheduler,
            trace,
            empty=self.empty,
            gpu_class=self.gpu_class,
            on_boot=lambda _, decision: hosts.append(numbers[decision.host]),
        )
        names = [host.name for host in scheduler.cloud.hosts]
        return Outcome(_figures(result), result.notes, host_names=names, hosts=hosts)

    def _in_parts(self, scheduler: Scheduler, trace: Trace, job: Job) -> Outcome:
        assert job.split
        for server in list(scheduler.cloud.servers) if self.empty else ():
            scheduler.cloud.retire(server)
        player, events = Player(scheduler, trace, self.gpu_class, None), trace.events(_running(scheduler))
        for done in range(0, job.split, BOOTS_BETWEEN_CHECKS):
            player.play(_next_boots(events, min(BOOTS_BETWEEN_CHECKS, job.split - done)))
            tuning = player.result()
            if job.judge and job.judge.has_lost(_figures(tuning)):
                break
        if job.judge:
            return Outcome(_figures(tuning), [])
        later = Player(scheduler, trace, self.gpu_class, None)  # counts afresh, with the same servers
        later.at_start, later.alive = player.at_start, player.alive
        later.play(events)
        rest = later.result()
        parts = Parts(_figures(tuning), _figures(rest), _joined(tuning, rest))
        return Outcome(parts.tuning, list(dict.fromkeys(tuning.notes + rest.notes)), parts)


def _running(scheduler: Scheduler) -> set[str]:
    return {each for server in scheduler.cloud.servers for each in (server.name, server.id) if each}


def _next_boots(events: Iterator[Event], count: int) -> Iterator[Event]:
    for event in events:
        yield event
        if event[3] is not None and not (count := count - 1):
            return


def _figures(result: Replay) -> Figures:
    return Figures(**{name: getattr(result, name) for name in Figures.__struct_fields__})


def _joined(first: Replay, then: Replay) -> Figures:
    host_seconds: float = first.timeline[-1].hosts_used * (then.start - first.end)
    host_seconds += sum(part.mean_hosts_used * (part.end - part.start) for part in (first, then))
    span = then.end - first.start
    return Figures(
        placed=first.placed + then.placed,
        refused=first.refused + then.refused,
        peak_hosts_used=max(first.peak_hosts_used, then.peak_hosts_used),
        mean_hosts_used=round(host_seconds / span, 3) if span else then.mean_hosts_used,
    )
