"""Dated cloud files, cut down to what a history needs, and checked to be of one cloud."""

import gc
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from scheduler.conf.config import Config
from scheduler.errors import BadInput
from scheduler.model.catalog import ALIAS_KEY
from scheduler.model.cloud import Cloud
from scheduler.model.progress import Progress
from scheduler.model.providers import Demand
from scheduler.model.request import Request
from scheduler.sources.cloud_file import open_cloud
from scheduler.sources.times import DAY, seconds

PCI = "PCI:"  # with an alias after it, the name of a resource
SERVERS = "servers"  # as a resource
UNDATED = "the snapshot has no taken_at; `dryfit import` writes it, or add a line such as taken_at: 2026-03-01"


class ServerSize(NamedTuple):
    flavor: str
    demand: Demand  # with devices, by their alias, and the server itself

    @classmethod
    def of(cls, request: Request) -> "ServerSize":
        return _size(request.flavor.name, request.allocation.demand, request.flavor.extra_specs.get(ALIAS_KEY, ""))


@lru_cache(4096)  # so that the servers of all snapshots share a few
def _size(flavor: str, demand: Demand, wanted_aliases: str) -> ServerSize:
    aliases = (each.partition(":") for each in wanted_aliases.split(",") if each)
    devices = [(PCI + name.strip(), int(count) if count.strip().isdecimal() else 1) for name, _, count in aliases]
    return ServerSize(flavor, (*demand, *devices, (SERVERS, 1)))


Resident = tuple[str, ServerSize]  # a server's host and size


class Snapshot(NamedTuple):
    path: Path
    time: float
    hosts: frozenset[str]
    servers: dict[str, Resident]  # by key

    @classmethod
    def of(cls, cloud: Cloud, path: Path, time: float | None = None) -> "Snapshot":
        if time is None:
            time = _time_of(cloud, path)
        size_of, shared = cache(ServerSize.of), dict[Resident, Resident]()
        residents = ((key, (each.host, size_of(each.request))) for key, each in cloud.servers.records.items())
        servers = {sys.intern(key): shared.setdefault(each, each) for key, each in residents if each[0]}
        return cls(path, time, frozenset(host.name for host in cloud.hosts), servers)


def read_snapshots(given: Sequence[Path | Snapshot], config: Config, progress: Progress | None) -> list[Snapshot]:
    """Reads the snapshots, and sorts them from the oldest to the newest."""
    found = []
    for each in given:
        found.append(each if isinstance(each, Snapshot) else Snapshot.of(open_cloud(each, config)[0], each))
        if found[-1] is not each:
            gc.collect()  # a cloud has cycles, and is large
        if progress:
            progress(len(found), len(given), "snapshots")
    return _checked(found)


def ending_with(snapshots: Sequence[Snapshot], present: Snapshot) -> list[Snapshot]:
    """The present takes the place of a snapshot of its own date, which may be itself before some change."""
    if snapshots and snapshots[-1].time > present.time:
        cause = f"it was taken after {present.path}, the cloud to forecast; that must be the newest"
        raise BadInput(cause, str(snapshots[-1].path))
    return _checked([*(each for each in snapshots if each.time < present.time), present])


def _time_of(cloud: Cloud, path: Path) -> float:
    if not cloud.taken_at:
        raise BadInput(UNDATED, str(path))
    time = seconds(cloud.taken_at, UTC)
    for server in cloud.servers:
        # Two days allow for a date without its hour or zone.
        if server.created_at and seconds(server.created_at, UTC) > time + 2 * DAY:
            cause = f"taken_at is {cloud.taken_at}, yet the server {server.name!r} was created at {server.created_at}"
            raise BadInput(f"{cause}; correct the date, or the history would be out of order", str(path))
    return time


def _checked(snapshots: Iterable[Snapshot]) -> list[Snapshot]:
    ordered = sorted(snapshots, key=lambda each: each.time)
    for old, new in pairwise(ordered):
        if old.time == new.time:
            cause = "it is given twice" if old.path == new.path else f"it has the same taken_at as {old.path}"
            raise BadInput(f"{cause}; give one snapshot for each moment", str(new.path))
        if 2 * (shared := len(old.hosts & new.hosts)) < min(len(old.hosts), len(new.hosts)):
            cause = f"only {shared:,} of its {len(new.hosts):,} hosts are in {old.path}, the snapshot before it"
            raise BadInput(f"{cause}, so the two are not of one cloud", str(new.path))
    return ordered
