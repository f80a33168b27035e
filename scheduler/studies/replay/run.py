"""The loop that hands a trace's events to the engine, and keeps the score."""

from collections.abc import Callable, Iterable
from itertools import chain

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput, DryfitError
from scheduler.model.decision import Decision
from scheduler.model.server import Server
from scheduler.sources.traces.events import Event, window
from scheduler.sources.traces.trace import Trace
from scheduler.studies.replay.gauge import Gauge
from scheduler.studies.replay.refusals import Refusals
from scheduler.studies.replay.requests import Requests
from scheduler.studies.replay.results import Replay, Sample
from scheduler.studies.replay.timeline import Timeline

OnBoot = Callable[[int, Decision], None]  # is given the second and the decision of each boot, in order
Driver = Callable[["Player", Iterable[Event]], Replay]  # plays the events, and acts between them


def replay(
    scheduler: Scheduler,
    trace: Trace,
    *,
    first: int = 0,
    stop: int | None = None,
    empty: bool = False,
    gpu_class: str | None = None,
    on_boot: OnBoot | None = None,
    driver: Driver | None = None,
) -> Replay:
    """Changes the scheduler's cloud. `first` and `stop` choose boots by number, as a slice does."""
    for server in list(scheduler.cloud.servers) if empty else ():
        scheduler.cloud.retire(server)
    player = Player(scheduler, trace, gpu_class, on_boot)
    events = trace.events({each for server in player.at_start for each in (server.name, server.id) if each})
    events = window(events, first, stop) if first or stop is not None else events
    if driver:
        return driver(player, events)
    player.play(events)
    return player.result()


class Player:
    """`play` may be called again and again with later events, and servers may be moved in between."""

    def __init__(self, scheduler: Scheduler, trace: Trace, gpu_class: str | None, on_boot: OnBoot | None) -> None:
        self._scheduler, self._cloud, self._trace, self._on_boot = scheduler, scheduler.cloud, trace, on_boot
        self.at_start = scheduler.cloud.servers.copy()  # less those that the trace has deleted
        self.alive: dict[int, str | None] = {}  # by the line of its boot, a server's key; None if it was refused
        self._requests, self._refusals = Requests(self._cloud, gpu_class), Refusals(scheduler)
        self._gauge = Gauge(self._cloud)
        self._timeline: Timeline | None = None
        self._start = self._now = self._placed = self._deleted = self._namesakes = self._strangers = 0
        self._hosts_used = self._peak = self._host_seconds = 0

    def play(self, events: Iterable[Event]) -> None:
        events = iter(events)
        if (opening := next(events, None)) is None:
            return
        if not self._timeline:
            self._start = self._now = opening[0]
            self._timeline = Timeline(self._start, self._sample)
        # This loop runs a million times, so it keeps what it can in local names.
        cloud, boot, on_boot, timeline = self._cloud, self._scheduler.boot, self._on_boot, self._timeline
        requests, alive, by_key, is_shared = self._requests, self.alive, cloud.servers.by_key, len(self.at_start) > 0
        servers_on = {host.name: host.servers for host in cloud.hosts}
        used = sum(map(bool, servers_on.values()))
        now, due, peak, host_seconds = self._now, timeline.due, max(self._peak, used), self._host_seconds
        for time, line, name, shape in chain([opening], events):
            if time != now:
                host_seconds += used * (time - now)
                now = time
                if time > due:
                    self._hosts_used, self._peak = used, peak
                    due = timeline.advance(time)
            try:
                if shape is not None:
                    if is_shared and name in self.at_start:
                        self._meet_namesake(name)
                    (decision,) = boot(requests[shape], (name,))
                    if decision.host is None:
                        alive[line] = None
                        self._refusals.add(time, requests[shape], decision)
                    else:
                        alive[line] = decision.id or name
                        self._placed += 1
                        if len(servers_on[decision.host]) == 1 and (used := used + 1) > peak:
                            peak = used
                    if on_boot:
                        on_boot(time, decision)
                    continue
                if line not in alive:
                    if not (server := self._from_before(name)):
                        continue
                    cloud.retire(server)
                elif key := alive.pop(line):
                    cloud.delete(server := by_key(key)[0])
                else:
                    continue
            except DryfitError as error:
                error.where = ": ".join(filter(None, [f"{self._trace.path}:{line}", error.where]))
                raise
            self._deleted += 1
            if not servers_on[server.host]:
                used -= 1
        self._now, self._hosts_used, self._peak, self._host_seconds = now, used, peak, host_seconds

    def wait(self, time: int) -> None:
        """Let the clock run on with the cloud as it is. Call it before changing the cloud, and after."""
        self._hosts_used = sum([bool(host.servers) for host in self._cloud.hosts])
        self._peak = max(self._peak, self._hosts_used)
        self._host_seconds += self._hosts_used * (time - self._now)
        self._now = time
        if self._timeline:
            self._timeline.advance(time)

    def forget_capacity(self) -> None:
        """Call it after changing a ratio."""
        self._gauge.revision = -1

    def _meet_namesake(self, name: str) -> None:
        """Nova lets names repeat, but an id that comes again is the same server, and would count twice."""
        if any(server.id == name for server in self.at_start.matching(name)):
            raise BadInput(f"the server {name!r} already runs in the cloud; pass --empty to start without its servers")
        self._namesakes += 1

    def _from_before(self, name: str) -> Server | None:
        """The server of the cloud file that a delete names, if it is still there."""
        if server := self.at_start.get(name):
            self.at_start.remove(server)
            return self._cloud.servers.by_key(server.id or server.name)[0]
        self._strangers += 1
        return None

    def _sample(self, time: int) -> Sample:
        if self._gauge.revision != self._cloud.revision:
            self._gauge = Gauge(self._cloud)
        counts = len(self._cloud.servers), self._hosts_used, self._peak, self._placed, self._refusals.count
        return Sample(time, *counts, *self._gauge.measure(self._requests.flavors.values()))

    def result(self) -> Replay:
        if not self._timeline:
            raise BadInput("there are no boots or deletes to replay", str(self._trace.path))
        span = self._now - self._start
        return Replay(
            placed=self._placed,
            refused=self._refusals.count,
            peak_hosts_used=self._peak,
            mean_hosts_used=round(self._host_seconds / span, 3) if span else float(self._hosts_used),
            host_count=len(self._cloud.hosts),
            deleted=self._deleted,
            start=self._start,
            end=self._now,
            refused_by_cause=self._refusals.by_cause(),
            refused_by_size=self._refusals.by_size(),
            refusals=self._refusals.kinds(),
            timeline=self._timeline.close(self._now),
            notes=self._notes(),
        )

    def _notes(self) -> list[str]:
        notes = [*self._requests.notes, *self._scheduler.notes()]
        if self._trace.unread_columns:
            notes.append(f"Columns that were not read: {', '.join(self._trace.unread_columns)}.")
        if self._strangers:
            notes.append(f"Deletes that named no running server, and did nothing: {self._strangers:,}.")
        if self._namesakes:
            notes.append(
                f"Boots with the name of a server in the cloud file, made beside it: {self._namesakes:,}."
                " If they are the same servers, pass --empty."
            )
        return notes
