"""A what-if: edits to the cloud, the configuration and the request, and the world in which they hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec

from scheduler.conf.config import Config
from scheduler.engine.moving import Mover
from scheduler.engine.scheduler import Scheduler
from scheduler.engine.server_actions import swap
from scheduler.model.catalog import Aggregate
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.model.fork import fork
from scheduler.model.host import Host
from scheduler.model.request import Request


@dataclass(frozen=True)
class Change:
    text: str
    side_effect: str = ""  # beyond which flavors may land where, which is worked out
    hosts: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # keys of the cloud file, by host
    joins: Mapping[str, Sequence[str]] = field(default_factory=dict)  # hosts, by aggregate; it may be a new one
    metadata: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by aggregate
    options: Mapping[tuple[str, str], object] = field(default_factory=dict)
    removed: Sequence[str] = ()  # servers, which are migrated to other hosts
    if_deleted: str = ""  # the text where they are deleted instead
    specs: Mapping[str, str | None] = field(default_factory=dict)  # None takes one off the flavor
    request: Mapping[str, Any] = field(default_factory=dict)
    count: int | None = None
    batch: int | None = None


class World(NamedTuple):
    scheduler: Scheduler
    request: Request
    servers: int  # in the request
    batch: int | None = None  # how many are asked for at a time, if not all

    def boot(self) -> list[Decision]:
        names, size = [f"trial-{number}" for number in range(self.servers)], self.batch or self.servers
        batches = (names[first : first + size] for first in range(0, self.servers, size))
        return [decision for batch in batches for decision in self.scheduler.boot(self.request, batch)]


def changed(world: World, changes: Sequence[Change], delete: bool = False) -> World:
    """On a fork, with a generator in the same state. Raises `Refusal` if a server cannot be moved."""
    before, cloud = world.scheduler, world.scheduler.cloud
    options = {key: value for change in changes for key, value in change.options.items()}
    config: Config = before.config.overridden(options) if options else before.config
    copy = fork(cloud, _hosts(cloud, changes), _aggregates(cloud, changes), config.settings() if options else None)
    scheduler = Scheduler(copy, config, plugins=None if options else before.plugins)
    scheduler.random.setstate(before.random.getstate())
    leaving = [copy.servers.by_key(key)[0] for key in dict.fromkeys(key for each in changes for key in each.removed)]
    if delete:
        for server in leaving:
            copy.delete(server)
    elif leaving:
        mover = Mover(scheduler)
        mover.leave(copy.host(server.host) for server in leaving)
        for server in leaving:
            swap(copy, server, mover.destination(server, is_evacuation=False, explain=False)[0])

    request, servers = replace(world.request, needs_of=copy.needs), world.servers
    for change in changes:
        request, servers = replace(request, **change.request), change.count or servers
        if change.specs:
            specs = {
                key: text for key, text in {**request.flavor.extra_specs, **change.specs}.items() if text is not None
            }
            request = replace(request, flavor=msgspec.structs.replace(request.flavor, extra_specs=specs))
    return World(scheduler, request, servers, next((change.batch for change in changes if change.batch), None))


def _hosts(cloud: Cloud, changes: Sequence[Change]) -> list[Host] | None:
    if not any(change.hosts for change in changes):
        return None
    records = {host.name: host.record for host in cloud.hosts}
    for change in changes:
        for name, edits in change.hosts.items():
            traits = (*records[name].traits, *edits.get("traits", ()))  # added, so that two changes can each add one
            records[name] = msgspec.structs.replace(records[name], **{**edits, "traits": traits})
    return list(records.values())


def _aggregates(cloud: Cloud, changes: Sequence[Change]) -> list[Aggregate]:
    aggregates = dict(cloud.aggregates)
    for change in changes:
        for name in {*change.joins, *change.metadata}:
            old = aggregates.get(name, Aggregate(name))
            hosts = tuple(dict.fromkeys([*old.hosts, *change.joins.get(name, ())]))
            aggregates[name] = Aggregate(name, hosts, {**old.metadata, **change.metadata.get(name, {})})
    return list(aggregates.values())
