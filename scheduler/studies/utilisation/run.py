"""The utilisation report: the figures of hosts and servers, within the limits that were asked for."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache

import numpy as np
from msgspec.structs import replace

from scheduler.conductor import Conductor
from scheduler.errors import not_found
from scheduler.keywords import keyword
from scheduler.model.cloud import Cloud
from scheduler.model.host_ranges import listed
from scheduler.model.journal import Indices
from scheduler.model.names import DISK_GB, is_standard_class
from scheduler.model.progress import Progress
from scheduler.model.request import DEFAULT_PROJECT
from scheduler.model.server import Server
from scheduler.sources.document import several
from scheduler.sources.times import seconds
from scheduler.sources.usage import Samples, read_usage
from scheduler.studies.capacity.counter import flavors_that_fit
from scheduler.studies.devices import Devices, lacks_device_data
from scheduler.studies.disk_pools import names_no_pool
from scheduler.studies.doubts import Doubt
from scheduler.studies.grouping import grouped
from scheduler.studies.host_groups import METADATA, check_grouping, group_noun, host_groups
from scheduler.studies.pools import BY_REACH, Pool, pools
from scheduler.studies.utilisation.hosts import HostFigures, imbalance
from scheduler.studies.utilisation.options import DEFAULT_PRICES, ReportOptions
from scheduler.studies.utilisation.results import (
    Amounts,
    DeviceFigures,
    GroupUse,
    PoolFigures,
    Report,
    ResourceFigures,
    share,
)
from scheduler.studies.utilisation.room import pool_states, with_quotas
from scheduler.studies.utilisation.servers import Grouper, ServerTables, timelines
from scheduler.studies.utilisation.supply import Supply

NOT_STRANDED = "What only it might use is not counted as stranded."


def report(conductor: Conductor, options: ReportOptions, progress: Progress | None = None) -> Report:
    cloud, devices = conductor.cloud, Devices(conductor.cloud)
    supply, device_names = Supply(cloud, devices=devices), devices.names()
    check_grouping(cloud, by := options.by or "project", "project", "business-unit", "application", BY_REACH)
    samples = read_usage(several(options.usage), cloud.servers, options.clock)
    demand = ServerTables(cloud, supply, samples, options.percentile)
    zones, aggregates = _hosts_by(cloud, "zone"), _hosts_by(cloud, "aggregate")
    hosts = np.arange(len(cloud.hosts))
    hosts = _limit(hosts, "zone", options.availability_zone, zones)
    hosts = _limit(hosts, "aggregate", options.aggregate, aggregates)
    on_hosts = np.flatnonzero(np.isin(demand.host, hosts))
    project, name_of = cloud.project_id(options.project or DEFAULT_PROJECT), cache(cloud.project_name)
    project_name = options.project and name_of(project)
    projects: dict[str, list[int]] = {name_of(key): [] for key in cloud.projects.records}
    projects |= grouped((name_of(each.request.project), row) for row, each in enumerate(demand.servers) if project_name)
    servers = _limit(on_hosts, "project", project_name, projects)

    ledger = HostFigures(conductor, supply, devices, demand, project)
    resources, prices = ledger.resources(hosts), _prices(options, supply, device_names)
    all_pools = _pools_within(conductor, hosts)
    zone_of = {at: zone for zone, members in zones.items() for at in members}
    host_uses = ledger.hosts(hosts, zone_of, {host.index: pool.name for pool in all_pools for host in pool.hosts})
    grouper = Grouper(supply.classes, demand, timelines(supply.classes, demand, samples, options), prices)
    everyone = grouper.group(servers)
    servers_on: dict[int, list[int]] = {at: [] for at in hosts.tolist()}
    servers_on |= grouped(zip(demand.host[servers].tolist(), servers.tolist(), strict=True))

    def of_hosts(sets: Mapping[str, list[int]]) -> dict[str, GroupUse]:
        uses = {}
        for name, members in sets.items():
            if within := [at for at in members if at in servers_on]:
                rows = np.array(sorted(row for at in within for row in servers_on[at]), np.intp)
                uses[name] = replace(grouper.group(rows), resources=ledger.resources(np.array(within, np.intp)))
        return uses

    pool_uses = of_hosts({pool.name: [host.index for host in pool.hosts] for pool in all_pools})
    of_projects = grouper.by(servers, lambda server: server.request.project)
    of_projects = with_quotas(conductor, of_projects, [demand.servers[row] for row in servers.tolist()], options)

    imbalances = [host.imbalance for host in host_uses.values() if host.servers and host.imbalance is not None]
    relative = demand.relative_throughput[on_hosts]
    rated = relative[~np.isnan(relative)]
    zone = options.availability_zone
    limits = {"zone": zone, "aggregate": options.aggregate, "project": project_name}
    disk_pools = [pool for pool in supply.pools.values() if np.isin(pool.indices, hosts).any()]
    rooms = flavors_that_fit(conductor, project, zone, options.aggregate, progress) if options.count_flavors else None
    doubts = [Doubt("flavor", room.flavor, room.reason or "") for room in rooms or () if room.fits is None]
    doubts += [replace(each, reason=f"{NOT_STRANDED} {each.reason}") for each in ledger.doubts]
    if undeclared := supply.pools.undeclared:
        doubts.insert(0, Doubt("resource", DISK_GB, f"The figures leave it out. {names_no_pool(undeclared)}"))
    doubts += _doubts_of_devices(cloud, devices, hosts)
    return Report(
        taken_at=cloud.taken_at and f"{datetime.fromtimestamp(seconds(cloud.taken_at, UTC), UTC):%Y-%m-%dT%H:%M:%SZ}",
        pool_states=pool_states(conductor, devices, all_pools, pool_uses, options),
        pools=pool_uses,
        devices={
            name: DeviceFigures(
                device_names[name],
                int(np.count_nonzero(supply.total[hosts, supply.column_of[name]])),
                *map(round, (each.total, each.allocated, each.free)),
            )
            for name, each in resources.items()
            if name in device_names
        },
        limited_to={kind: name for kind, name in limits.items() if name},
        server_count=len(on_hosts),
        servers_covered=int(demand.covered[on_hosts].any(1).sum()),
        resources=resources,
        unit_prices=prices,
        costed_allocation_rate=_costed(resources, prices, lambda each: each.allocation_rate),
        costed_utilisation=_costed(resources, prices, lambda each: each.utilisation),
        costed_stranded=_costed(resources, prices, lambda each: each.stranded),
        costed_inventory_rate=_costed(resources, prices, lambda each: each.inventory_rate),
        imbalance=imbalance(each.utilisation for each in resources.values()),
        mean_host_imbalance=share(sum(imbalances), len(imbalances)),
        effective_machine_utilisation=float(rated.sum()) / len(hosts) if rated.size else None,
        servers_with_throughput_alone=len(rated),
        work=everyone.work,
        profile=everyone.profile,
        oversized=everyone.oversized,
        capacity=rooms,
        projects=dict(sorted((name_of(key), each) for key, each in of_projects.items())),
        business_units=grouper.by(servers, _tag(options.business_unit_key)),
        applications=grouper.by(servers, _tag(options.application_key)),
        zones=of_hosts(zones),
        aggregates=of_hosts(aggregates),
        hosts=host_uses,
        disk_pools={
            pool.name: PoolFigures(
                len(pool.hosts), pool.inventory.total, pool.allocated, pool.free, pool.free_in_placement
            )
            for pool in disk_pools
        },
        notes=[
            *(pool.note() for pool in disk_pools),
            *_notes(options, project_name, samples, resources, prices, device_names),
            *(conductor.scheduler.notes() if rooms else ()),
        ],
        cannot_tell=doubts,
        metadata={group_noun(by): of_hosts(_hosts_by(cloud, by))} if by.startswith(METADATA) else {},
    )


def _pools_within(conductor: Conductor, hosts: Indices) -> list[Pool]:
    inside = set(hosts.tolist())
    cut = (pool._replace(hosts=[host for host in pool.hosts if host.index in inside]) for pool in pools(conductor))
    return [pool for pool in cut if pool.hosts]


def _doubts_of_devices(cloud: Cloud, devices: Devices, hosts: Indices) -> list[Doubt]:
    """The hosts whose devices are unknown, in a cloud that shows some sign of having any."""
    if not (devices.hosts or cloud.settings.pci_aliases):
        return []
    lacking = [host.name for host in map(cloud.hosts.__getitem__, hosts.tolist()) if lacks_device_data(host)]
    cause = f"The cloud file does not say which {listed(lacking)} have or use, so the figures may be too low."
    return [Doubt("resource", "PCI devices", cause)] if lacking else []


def _hosts_by(cloud: Cloud, by: str) -> dict[str, list[int]]:
    return {name: [host.index for host in hosts] for name, hosts in host_groups(cloud, by).items()}


def _limit(rows: Indices, kind: str, name: str | None, members: Mapping[str, list[int]]) -> Indices:
    if not name:
        return rows
    if name not in members:
        raise not_found(kind, name, members)
    return rows[np.isin(rows, members[name])]


def _tag(key: str) -> Callable[[Server], str | None]:
    return lambda server: server.metadata.get(key) if server.metadata else None


def _prices(options: ReportOptions, supply: Supply, device_names: Mapping[str, str]) -> Amounts:
    class_of = {title: name for name, title in device_names.items() if title not in supply.classes}
    prices = {class_of.get(name, name): price for name, price in options.unit_prices.items()}
    for name in prices:
        if name not in supply.classes and not is_standard_class(name):
            raise not_found("resource class", name, [*supply.classes, *class_of])
    prices = prices or DEFAULT_PRICES
    return {name: prices[name] for name in supply.classes if name in prices}


def _costed(
    resources: Mapping[str, ResourceFigures], prices: Amounts, figure: Callable[[ResourceFigures], float | None]
) -> float | None:
    """The mean over the classes that have both the figure and a price, each weighted by what its total costs."""
    pairs = [
        (value, each.total * prices.get(name, 0))
        for name, each in resources.items()
        if (value := figure(each)) is not None
    ]
    return share(sum(value * cost for value, cost in pairs), sum(cost for _, cost in pairs))


def _notes(
    options: ReportOptions,
    project: str | None,
    samples: Samples,
    resources: Mapping[str, ResourceFigures],
    prices: Amounts,
    device_names: Mapping[str, str],
) -> list[str]:
    notes = []
    measured = {name: each for name, each in resources.items() if each.used is not None}
    if not measured:
        advice = f"Give {keyword('usage')} to see real use."
        notes.append(f"No usage data, so each server is taken to need its whole flavor. {advice}")
    partial = [
        f"{each.servers_covered:,} of {each.servers:,} servers for {name}"
        for name, each in measured.items()
        if each.servers_covered < each.servers
    ]
    if partial:
        notes.append(f"Usage covers {', '.join(partial)}, so the hosts' real use is higher than shown.")
    if measured and (unmeasured := [name for name in resources if name in prices and name not in measured]):
        notes.append(f"The costed utilisation leaves out {', '.join(unmeasured)}, for which there is no usage data.")
    if strangers := list(samples.unknown_servers):
        notes.append(
            f"Samples of servers that the cloud lacks are left out: {len(strangers):,}, such as {strangers[0]!r}."
        )
    if not options.unit_prices:
        advice = f"Give your own with {keyword('unit_prices')}."
        notes.append(f"Costs take one CPU to equal 8 GB of memory or 400 GB of disk. {advice}")
    if unpriced := [device_names.get(name, name) for name in resources if name not in prices]:
        notes.append(f"Costed figures leave out {', '.join(unpriced)}, for which there is no unit price.")
    if project:
        notes.append(f"Figures of hosts count every project's servers; those of servers only {project}'s.")
    return notes
