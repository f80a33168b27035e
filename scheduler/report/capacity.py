"""The answer of `capacity`, for a person and for Prometheus."""

from collections.abc import Iterable

from scheduler.model.host_ranges import listed, some
from scheduler.model.refusal import QUOTA_EXCEEDED
from scheduler.report import data
from scheduler.report.data import Gauge, Samples
from scheduler.report.page import Page, counted
from scheduler.studies.capacity.results import Capacity, FlavorCapacity
from scheduler.studies.host_groups import group_noun

MAX_FLAVORS = 40
MAX_PLACES = 3
LOSSES = "lost_to_isolation", "lost_to_fragmentation", "lost_to_other_rules"
COLUMNS = "flavor", "fits", "hosts_with_room", "runs_out", *LOSSES, "reason", "code"


def show_capacity(page: Page, result: Capacity) -> None:
    if result.unit == "flavor":
        _flavors(page, result)
    else:
        _copies(page, result.capacity[0], result.unit)
    if len(result.capacity) == 1 and (places := _places(result.capacity[0])):
        page.table([group_noun(result.by).upper(), "ROOM" if _is_capped(result) else "SERVERS"], places, MAX_FLAVORS)
    page.notes(result.notes)


def _is_capped(result: Capacity) -> bool:
    return result.by != "project" and any(room.fits not in (None, room.room) for room in result.capacity)


def _flavors(page: Page, result: Capacity) -> None:
    rooms = result.capacity
    if not rooms:
        page.heading("The cloud has no flavors.")
        return
    page.heading(_headline(rooms))
    headers = ["FLAVOR", "FITS", "ROOM", "QUOTA", "HOSTS", "RUNS OUT", "OFF LIMITS", "IN SCRAPS", "RULED OUT"]
    rows = [
        (
            room.flavor,
            room.fits,
            room.room if room.quota is not None or room.full_pools else None,
            None if room.quota is None else f"{room.quota:,} ({room.quota_resource})",
            room.hosts_with_room,
            room.runs_out,
            *_losses(room),
            _where(room) if len(rooms) > 1 else None,
        )
        if room.fits is not None
        else (room.flavor, how_many(room), *[None] * 8)
        for room in rooms
    ]
    page.table([*headers, f"{'ROOM ' * _is_capped(result)}BY {group_noun(result.by).upper()}"], rows, MAX_FLAVORS)
    page.heading(
        "Room that cannot be had, in servers: OFF LIMITS, on hosts that the flavor or the project may not use;"
        " IN SCRAPS too small for one; RULED OUT by NUMA, groups or limits for each host.",
        "dim",
    )
    if len(rooms) > 1 and any(len(_places(room)) > MAX_PLACES for room in rooms):
        page.say(f"For every {group_noun(result.by)}, name one --flavor, or give --by {result.by} -f csv.", "dim")
    explained = sorted((room for room in rooms if room.reason), key=lambda room: room.is_known)
    for room in page.first(explained, "reason"):
        trouble = "Cannot tell" if not room.is_known else "No quota" if room.code == QUOTA_EXCEEDED else "No room"
        page.heading(f"{trouble} for {room.flavor}", "red")
        page.say(room.reason or "", indent=2)
        if room.unknown_hosts:
            page.say(f"{room.at_least:,} fit without {listed(room.unknown_hosts)}.", indent=2)


def _losses(room: FlavorCapacity) -> list[int | None]:
    losses = [room.lost_to_isolation, room.lost_to_fragmentation, room.lost_to_other_rules]
    return losses if room.fits else [each or 0 for each in losses]


def how_many(room: FlavorCapacity) -> int | str:
    if room.fits is not None:
        return room.fits
    return f"at least {room.at_least:,}" if room.at_least else "?"


def _headline(rooms: list[FlavorCapacity]) -> str:
    if len(rooms) == 1:
        name, fits = rooms[0].flavor, rooms[0].fits
        if rooms[0].full_pools:
            return f"{fits:,} more of {name} fit. {_pool_is_full(rooms[0])}"
        if fits is not None and rooms[0].quota is not None:
            return f"{fits:,} more of {name} fit. {_room_and_quota(rooms[0])}"
        return f"Cannot tell how many of {name} fit." if fits is None else f"There is room for {fits:,} more of {name}."
    with_room = sum(bool(room.fits or room.at_least) for room in rooms)
    unknown = sum(room.fits is None for room in rooms)
    doubt = f" Cannot tell for {unknown:,}." if unknown else ""
    if overstated := sum(bool(room.full_pools) for room in rooms):
        doubt += f" For {overstated:,}, a disk pool is full before Nova says no."
    what = "room and quota" if any(room.quota is not None for room in rooms) else "room"
    return f"There is {what} for {with_room:,} of {counted(len(rooms), 'flavor')}, each counted on its own.{doubt}"


def _pool_is_full(room: FlavorCapacity) -> str:
    return f"Then the {room.runs_out} is full, though Nova would place {room.room:,}."


def _room_and_quota(room: FlavorCapacity) -> str:
    quota = f"the quota of {room.quota_resource}" if room.quota_resource else "the quota"
    hosts = (
        "We cannot tell how many the hosts have room for"
        if room.room is None
        else f"The hosts have room for {room.room:,}"
    )
    return f"{hosts}, and {quota} allows {room.quota:,}."


def _copies(page: Page, room: FlavorCapacity, unit: str) -> None:
    if room.fits is None:
        at_least = f": {how_many(room)}" if room.at_least else ""
        page.heading(f"Cannot tell how many times the {unit} {room.flavor} fits{at_least}.")
        page.say(room.reason or "", indent=2)
        return
    hosts = f", on {counted(room.hosts_with_room, 'host')}" if room.fits and room.fits == room.room else ""
    page.heading(f"The {unit} {room.flavor} fits {counted(room.fits, 'time')}{hosts}.")
    if room.quota is not None:
        page.say(_room_and_quota(room))
    if room.full_pools:
        page.heading(_pool_is_full(room), "")
    else:
        page.heading(f"Then {room.runs_out} runs out." if room.runs_out else "Then a server is refused.", "")
        page.say(room.reason or "", indent=2)


def _places(room: FlavorCapacity) -> list[tuple[str, str | int]]:
    places = sorted(room.where.items(), key=lambda place: -(place[1] or 0))
    return [(name, fits or "?") for name, fits in places if fits != 0]


def _where(room: FlavorCapacity) -> str:
    shown = (f"{name} {fits:,}" if isinstance(fits, int) else f"{name} {fits}" for name, fits in _places(room))
    return some(shown, MAX_PLACES)


def capacity_rows(result: Capacity, by: str | None) -> tuple[Iterable[object], list[str]]:
    """The rows of the CSV and its columns: one for each flavor, or with `by` for each place of each."""
    rooms = result.capacity
    if by:
        places = ((room, room.where.items() or [(None, None)] * (room.fits is None)) for room in rooms)
        rows = ({"flavor": room.flavor, by: name, "servers": fits} for room, each in places for name, fits in each)
        return rows, ["flavor", by, "servers"]
    has_quota = any(room.quota is not None for room in rooms)
    columns = [*COLUMNS, *["room"] * (has_quota or any(room.fits != room.room for room in rooms))]
    columns += ["quota", "quota_resource"] * has_quota
    return rooms, columns + ["at_least", "unknown_hosts"] * any(room.at_least for room in rooms)


def as_prometheus(result: Capacity) -> str:
    rooms = [({result.unit: room.flavor} | ({"id": room.id} if room.id else {}), room) for room in result.capacity]
    by, _, key = result.by.partition(":")  # a key of metadata need not be fit for a name, so it is a label's value
    place = {"key": key} if key else {}
    where = [(labels | place | {by: name}, fits) for labels, room in rooms for name, fits in room.where.items()]
    limited = [(labels, room) for labels, room in rooms if room.quota is not None or room.fits != room.room]
    lost = [
        (labels | {"cause": cause}, getattr(room, f"lost_to_{cause}"))
        for labels, room in rooms
        for cause in ("isolation", "fragmentation", "other_rules")
    ]
    unknown = [(labels, 1) for labels, room in rooms if not room.is_known]
    gauges: dict[str, tuple[str, Samples]] = {
        "fits": ("How many more fit.", [(labels, room.fits) for labels, room in rooms]),
        "room": (
            "How many more Nova would place without a quota, counting a disk pool for each host.",
            [(labels, room.room) for labels, room in limited],
        ),
        "quota": ("How many more the quota allows.", [(labels, room.quota) for labels, room in limited]),
        "at_least": (
            "How many more surely fit, where we cannot tell how many do.",
            [(labels, room.at_least) for labels, room in rooms],
        ),
        "cannot_tell": ("1 where we lack the data for a count.", unknown),
        f"fits_by_{by}": (f"Servers that fit, by {by}.", where),
        "lost": ("How many more would fit but for the cause.", lost),
    }
    return data.as_prometheus(Gauge(f"dryfit_capacity_{name}", *each) for name, each in gauges.items())
