"""Alerts: a plain list of hosts, or what Alertmanager answers and sends to a webhook."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal, NamedTuple

from msgspec import Struct

from scheduler.errors import BadInput
from scheduler.model.cloud import Cloud
from scheduler.model.host_ranges import listed
from scheduler.sources.document import Document
from scheduler.sources.overcommit.common import HostNames, seconds

HOST_LABELS = ("host", "hostname", "hypervisor_hostname", "nodename", "node", "instance")


class Status(Struct):
    state: Literal["active", "suppressed", "unprocessed"]


class Entry(Struct, rename="camel"):
    host: str | None = None
    time: datetime | None = None
    status: Literal["firing", "resolved"] | Status = "firing"
    labels: dict[str, str] = {}
    starts_at: datetime | None = None
    ends_at: datetime | None = None
    updated_at: datetime | None = None

    def __post_init__(self) -> None:
        if not self.host and not self.labels:
            raise ValueError("an alert needs a host, or Alertmanager's labels")

    def state(self, now: float) -> tuple[float, bool]:
        """When it was last heard of, and whether it fired then."""
        end = seconds(self.ends_at) if self.ends_at else 0  # the year 1 stands for no end
        if 0 < end <= now:
            return end, False
        start = self.time or self.starts_at
        heard = max(seconds(start) if start else now, min(seconds(self.updated_at), now) if self.updated_at else 0)
        return heard, self.status not in ("resolved", Status("suppressed"))


class AlertFile(Struct):
    alerts: list[Entry]


class Alerts(NamedTuple):
    hosts: dict[str, str]  # the name of an alert that fires on each, or "" if it has none
    notes: list[str]


def read_alerts(paths: Iterable[Path], cloud: Cloud, now: float, names: Sequence[str]) -> Alerts:
    """The newest word on each alert of a host decides. Of Alertmanager's, only those that match `names` count."""
    hosts, heard = HostNames(cloud), []
    passed_over: dict[str, dict[str, None]] = {"with other names": {}, "on no host of the cloud": {}}
    for entry in (entry for path in paths for entry in _entries(path, cloud)):
        name = entry.labels.get("alertname", "")
        labels = [entry.labels[label] for label in HOST_LABELS if label in entry.labels]
        if name and not any(fnmatchcase(name.lower(), pattern.lower()) for pattern in names):
            passed_over["with other names"][name] = None
        elif not (host := entry.host or next(filter(None, map(hosts.find, labels)), None)):
            passed_over["on no host of the cloud"][labels[0] if labels else name] = None
        elif (state := entry.state(now))[0] <= now:
            heard.append((state, host, name))
    newest = {(host, name): fires for (_, fires), host, name in sorted(heard, key=lambda each: each[0][0])}
    firing = {host: name for (host, name), fires in newest.items() if fires}
    passed_over["that have ended or are silenced"] = {host: None for host, _ in newest if host not in firing}
    return Alerts(firing, [f"Passed over alerts {why}: {listed(each)}." for why, each in passed_over.items() if each])


def _entries(path: Path, cloud: Cloud) -> Iterator[Entry]:
    document = Document(path)
    section = ["alerts"] if document.top_keys() else []
    entries = document.convert(AlertFile).alerts if section else document.convert(list[Entry])
    for position, entry in enumerate(entries):
        try:
            if entry.host:
                cloud.host(entry.host)
        except BadInput as error:
            raise error.at(document.where(*section, position)) from None
        yield entry
