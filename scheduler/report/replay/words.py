"""A replay as people read it, the same in the terminal and on the page."""

from datetime import UTC, datetime

from scheduler.report.page import counted
from scheduler.report.utilisation.words import amount, label
from scheduler.studies.replay.results import Refused, Replay

DAY = 86_400
FIRST_DATE = 946_684_800  # in 2000; a trace with earlier times counts from its own start


def moment(time: int, start: int) -> str:
    if start >= FIRST_DATE:
        return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}"
    return f"{time // DAY}d {datetime.fromtimestamp(time % DAY, UTC):%H:%M:%S}"


def subject(result: Replay) -> str:
    start = result.start
    return f"From {moment(start, start)} to {moment(result.end, start)}{' UTC' * (start >= FIRST_DATE)}"


def memory_use(result: Replay) -> str:
    if not (use := result.overcommit):
        return ""
    text = (
        f"{'With' if use.controller else 'Without'} the overcommit controller: {amount(use.mean_servers)} servers on"
        f" average, {amount(use.hot_host_minutes)} host-minutes above {use.hot_above:g}% memory use"
    )
    if use.controller:
        text += f", {counted(use.migrations, 'migration')} and {counted(use.ratio_changes, 'ratio change')}"
    if use.unknown_host_minutes:
        text += f". For lack of samples, {amount(use.unknown_host_minutes)} more host-minutes may have been above it"
    return f"{text}."


def cause(kind: Refused) -> str:
    if kind.cause == "capacity" and kind.resource:
        return f"{label(kind.resource)}: no host had enough free"
    return " ".join(filter(None, [kind.filter and f"{kind.filter}:", kind.cause, kind.resource]))


def classes(result: Replay) -> list[str]:
    """Those of which something was allocated. With none, the page would show nothing, so then all."""
    names = list(result.timeline[0].allocation)
    return [name for name in names if any(sample.allocation.get(name) for sample in result.timeline)] or names
