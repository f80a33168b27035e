"""A replay for a person at a terminal."""

from scheduler.report.page import Page, counted
from scheduler.report.replay import words
from scheduler.report.utilisation.words import amount, label, percent
from scheduler.studies.replay.results import Replay

MOMENTS_SHOWN = 10


def show_replay(page: Page, result: Replay) -> None:
    boots = counted(result.placed + result.refused, "server")
    page.heading(
        f"Of {boots}, {result.placed:,} placed and {result.refused:,} refused.",
        "bold red" if result.refused else "bold",
    )
    page.say(
        f"{words.subject(result)}. Of {counted(result.host_count, 'host')}, {result.peak_hosts_used:,} in use at the"
        f" peak and {amount(result.mean_hosts_used)} on average."
    )
    if result.overcommit:
        page.say(words.memory_use(result))
    if result.refusals:
        rows = [
            (kind.count, kind.size, words.cause(kind), words.moment(kind.first_time, result.start))
            for kind in result.refusals
        ]
        page.table(["REFUSED", "SIZE", "CAUSE", "FIRST"], rows)
        commonest = result.refusals[0]
        page.heading(f"The first of the commonest kind, server {commonest.first_server}:")
        page.say(commonest.reason, indent=2)
    _over_time(page, result)
    for note in result.notes:
        page.heading(note, "dim")


def _over_time(page: Page, result: Replay) -> None:
    names, (*samples, last) = words.classes(result), result.timeline
    rows = [
        (
            words.moment(sample.time, result.start),
            sample.servers,
            sample.hosts_used,
            sample.refused,
            *(f"{percent(sample.allocation[name])} ({percent(sample.stranded[name])})" for name in names),
        )
        for sample in [*samples[:: len(samples) // MOMENTS_SHOWN + 1], last]
    ]
    page.heading("Over time, with the share of each resource that is allocated (and stranded):")
    page.table(["TIME", "SERVERS", "HOSTS USED", "REFUSED SO FAR", *(label(name).upper() for name in names)], rows)
