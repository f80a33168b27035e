"""The operator's rules: which ratio hosts get when nothing is measured."""

import math
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta

from scheduler.errors import BadInput, did_you_mean
from scheduler.model.catalog import Name, Record
from scheduler.model.cloud import Cloud
from scheduler.model.host_ranges import expand
from scheduler.sources.document import Document
from scheduler.sources.overcommit.common import seconds


class RuleEntry(Record, frozen=True):
    ratio: Annotated[float, Meta(gt=0, le=1e6)]
    host: Name | None = None  # or a range
    aggregate: Name | None = None
    priority: int = 0
    time: datetime | None = None
    ceiling: Annotated[float, Meta(ge=1, le=1e6)] | None = None

    def __post_init__(self) -> None:
        if (self.host is None) == (self.aggregate is None):
            raise ValueError("a rule names either a host or an aggregate")


class RuleFile(Record, frozen=True):
    rules: list[RuleEntry]


class Rule(NamedTuple):
    ratio: float
    ceiling: float | None
    subject: str  # such as "aggregate gpu"


def read_rules(paths: Iterable[Path], cloud: Cloud, now: float = math.inf) -> dict[str, Rule]:
    """Each host's rule: that of the highest priority, then the newest, then the last one read."""
    ranked = []
    for path in paths:
        document = Document(path)
        for position, entry in enumerate(document.convert(RuleFile).rules):
            try:
                hosts = _hosts(entry, cloud)
            except BadInput as error:
                raise error.at(document.where("rules", position)) from None
            subject = f"aggregate {entry.aggregate}" if entry.aggregate else f"host {entry.host}"
            if (time := seconds(entry.time) if entry.time else -math.inf) <= now:
                ranked.append(((entry.priority, time), hosts, Rule(entry.ratio, entry.ceiling, subject)))
    return {host: rule for _, hosts, rule in sorted(ranked, key=lambda each: each[0]) for host in hosts}


def _hosts(entry: RuleEntry, cloud: Cloud) -> Iterable[str]:
    if entry.aggregate is None:
        return [cloud.host(name).name for name in expand(entry.host or "")]
    if entry.aggregate not in cloud.aggregates:
        hint = did_you_mean(entry.aggregate, cloud.aggregates)
        raise BadInput(f"the cloud has no aggregate {entry.aggregate!r}{hint}")
    return cloud.aggregates[entry.aggregate].hosts
