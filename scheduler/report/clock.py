"""A stack on the simulated clock, for a person."""

from collections.abc import Sequence

from scheduler.model.results import Event, Schedule, Wave
from scheduler.report.page import Page, counted

MAX_IN_WAVE = 6
MAX_EVENTS = 200


def show_schedule(page: Page, schedule: Schedule, seconds: float) -> None:
    page.heading(f"Takes about {_time(seconds)} in {counted(len(schedule.waves), 'wave')}, by the assumed durations.")
    waves = [(wave.number, _time(wave.start), _time(wave.end), _contents(wave)) for wave in schedule.waves]
    page.table(["WAVE", "START", "END", "RESOURCES"], waves)
    steps = [(step.path, _time(step.start), _time(step.end)) for step in schedule.critical_path]
    page.table(["CRITICAL PATH", "START", "END"], steps)


def show_events(page: Page, events: Sequence[Event]) -> None:
    if rows := [(_time(event.time), event.resource, event.status, event.message) for event in events]:
        page.table(["TIME", "RESOURCE", "STATUS", "MESSAGE"], rows, MAX_EVENTS)


def _contents(wave: Wave) -> str:
    names = [path if count == 1 else f"{count:,} x {path}" for path, count in wave.resources.items()]
    more = [f"and {len(names) - MAX_IN_WAVE:,} more"] if len(names) > MAX_IN_WAVE else []
    return ", ".join(names[:MAX_IN_WAVE] + more)


def _time(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"
