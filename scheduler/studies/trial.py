"""What the planning studies share: a scheduler to try things on, and hosts by zone or aggregate."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput, did_you_mean
from scheduler.model.cloud import ZONE_KEY, Cloud
from scheduler.model.decision import Decision
from scheduler.model.fork import fork
from scheduler.model.host import HostState
from scheduler.model.host_ranges import expand

Workload = Callable[[Scheduler], list[Decision]]  # boots some servers, and undoes nothing
HOST_GROUPINGS = ("host", "aggregate", "zone")


def trial_of(scheduler: Scheduler, cloud: Cloud | None = None) -> Scheduler:
    """A scheduler that would make the same random choices, on `cloud` or else on a fork."""
    trial = Scheduler(cloud or fork(scheduler.cloud), scheduler.config, plugins=scheduler.plugins)
    trial.random.setstate(scheduler.random.getstate())
    return trial


def with_disabled(cloud: Cloud, names: Collection[str]) -> Cloud:
    records = (host.record for host in cloud.hosts)
    return fork(cloud, [replace(record, status="disabled") if record.name in names else record for record in records])


def groups_of(host: HostState, by: str) -> list[str]:
    if by == "zone":
        return list(dict.fromkeys(host.profile.aggregate_values(ZONE_KEY))) or [host.settings.default_zone]
    return [aggregate.name for aggregate in host.profile.aggregates] if by == "aggregate" else [host.name]


def host_groups(cloud: Cloud, by: str) -> dict[str, list[HostState]]:
    if by not in HOST_GROUPINGS:
        raise BadInput(f"hosts are grouped by host, aggregate or zone, not by {by!r}")
    groups = defaultdict(list, {name: list[HostState]() for name in cloud.aggregates if by == "aggregate"})
    for host in cloud.hosts:
        for name in groups_of(host, by):
            groups[name].append(host)
    return dict(groups)


def hosts_in(cloud: Cloud, by: str, name: str) -> list[HostState]:
    groups = host_groups(cloud, by)
    if name not in groups:
        raise BadInput(f"the cloud has no {by} {name!r}{did_you_mean(name, groups)}")
    return groups[name]


def chosen_hosts(cloud: Cloud, patterns: Iterable[str], aggregates: Iterable[str], zones: Iterable[str]) -> list[str]:
    names = [cloud.host(name).name for pattern in patterns for name in expand(pattern)]
    for by, groups in (("aggregate", aggregates), ("zone", zones)):
        for group in groups:
            if not (hosts := hosts_in(cloud, by, group)):
                raise BadInput(f"the {by} {group!r} has no hosts")
            names += [host.name for host in hosts]
    return list(dict.fromkeys(names))


def is_in_service(host: HostState) -> bool:
    return not (host.profile.disabled or host.profile.down)
