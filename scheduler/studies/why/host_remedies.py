"""What might get some hosts past one failed check. These are guesses: each is tried before it is offered."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec

from filters.extra_specs_ops import Expression, Unmatchable
from scheduler.engine.stages import Failure
from scheduler.model.catalog import Aggregate, GroupRules, key_of
from scheduler.model.cloud import ZONE_KEY, Cloud
from scheduler.model.host import HostState
from scheduler.model.host_ranges import listed
from scheduler.model.names import DISK_GB, MEMORY_MB, VCPU
from scheduler.model.server import Server
from scheduler.studies.spec_advice import advise, matching
from scheduler.studies.why.changes import Change, World
from scheduler.studies.why.checks import RATIOS

SCOPE = "aggregate_instance_extra_specs:"
FLAVOR_KEYS = {VCPU: "vcpus", MEMORY_MB: "ram"}
MAX_NAMES = 8
HINTS = {
    "different-host": "different_host",
    "same-host": "same_host",
    "other-network": "build_near_host_ip",
    "query-false": "query",
}
IN_USE = (
    "numa-pinned",
    "numa-pages",
    "numa-memory",
    "numa-cpu-limit",
    "numa-memory-limit",
    "pci-in-use",
    "pci-affinity",
)


class Miss(NamedTuple):
    """Hosts that fail one check alike. `failure` is the first one's."""

    world: World
    hosts: Sequence[HostState]
    failure: Failure
    servers: int  # that each must take

    @property
    def cloud(self) -> Cloud:
        return self.world.scheduler.cloud

    @property
    def names(self) -> list[str]:
        return [host.name for host in self.hosts]

    @property
    def where(self) -> str:
        return listed(self.names)

    def edit(self, text: str, side_effect: str = "", **keys: object) -> Change:
        return Change(text, side_effect, hosts=dict.fromkeys(self.names, keys))

    def join(self, aggregate: str) -> Change:
        return Change(f"add {self.where} to aggregate {aggregate}", joins={aggregate: self.names})


Remedy = Callable[[Miss], Iterator[Change]]
_REMEDIES: list[tuple[Collection[str], Collection[str], Remedy]] = []


def cures(*codes: str, reads: Collection[str] = ()) -> Callable[[Remedy], Remedy]:
    """For failures with one of these codes that carry the values in `reads`. Anyone's filter may use a code."""

    def register(remedy: Remedy) -> Remedy:
        _REMEDIES.append((codes, reads, remedy))
        return remedy

    return register


def remedy_for(failure: Failure) -> Remedy | None:
    suited = (
        remedy for codes, reads, remedy in _REMEDIES if failure.code in codes and failure.values.keys() >= {*reads}
    )
    return next(suited, None)


@cures("aggregate-key-missing", "aggregate-value-differs", reads=["spec", "wanted", "key"])
def for_spec(miss: Miss) -> Iterator[Change]:
    values, flavor = miss.failure.values, miss.world.request.flavor.name
    spec, wanted, key = values["spec"], values["wanted"], values["spec"].removeprefix(SCOPE)
    holders = [each for each in miss.cloud.aggregates.values() if key in each.metadata]
    yield from (
        respelt := list(
            respellings(flavor, spec, wanted.text, {piece for each in holders for piece in _pieces(each, key)})
        )
    )
    for aggregate in miss.cloud.aggregates.values():
        text = aggregate.metadata.get(SCOPE + key)
        if text is not None:
            action = f"name the key {key}, not {SCOPE}{key}, on aggregate {aggregate.name}"
            yield Change(action, metadata={aggregate.name: {key: text}})
        elif "," in (text := aggregate.metadata.get(key, "")) and len(wanted.operands) > 1:
            spaced = " ".join(_pieces(aggregate, key))
            action = f"set {key}={spaced!r}, without commas, on aggregate {aggregate.name}"
            yield Change(action, metadata={aggregate.name: {key: spaced}})
    if not holders and spec == key and key != "group_policy":
        text = f"give the key {key} of flavor {flavor} a scope, such as note:{key}, so that it is no demand"
        yield Change(text, specs={key: None, f"note:{key}": wanted.text})
    suitable = [each for each in holders if ZONE_KEY not in each.metadata and _meets(wanted, _pieces(each, key))]
    if suitable:
        yield miss.join(min(suitable, key=lambda each: len(each.metadata)).name)
    elif not respelt and (value := next((each for each in _examples(wanted) if _meets(wanted, [each])), None)):
        name = f"{key}={value}"
        text = f"put {miss.where} in a new aggregate with {key}={value!r}"
        yield Change(text, joins={name: miss.names}, metadata={name: {key: value}})
    yield from drop_spec(miss)


def respellings(flavor: str, spec: str, text: str, values: set[str]) -> Iterator[Change]:
    for advice in advise(text, sorted(values)):
        if advice.instead:
            yield Change(
                f"set {spec}={advice.instead!r} on flavor {flavor}: {advice.reading}", specs={spec: advice.instead}
            )


def _pieces(aggregate: Aggregate, key: str) -> list[str]:
    return [piece.strip() for piece in aggregate.metadata[key].split(",")]


def _examples(wanted: Expression) -> list[str]:
    return [*wanted.operands[:1], " ".join(wanted.operands), "none"] if wanted.operator else [wanted.text]


def _meets(wanted: Expression, values: list[str]) -> bool:
    with contextlib.suppress(Unmatchable):
        return bool(matching(wanted.text, values))
    return False


@cures("capability-differs", "capability-missing", "trait-forbidden")
def drop_spec(miss: Miss) -> Iterator[Change]:
    values, flavor = miss.failure.values, miss.world.request.flavor
    spec = values.get("spec") or f"trait:{values.get('trait')}"
    if spec in flavor.extra_specs:
        yield Change(f"take {spec} off flavor {flavor.name}", specs={spec: None})


@cures("capacity", reads=["resource_class"])
def for_capacity(miss: Miss) -> Iterator[Change]:
    demand = miss.world.request.running.demand
    if any(amount > _total(miss.hosts[0], name) for name, amount in demand if name in RATIOS):
        yield from for_max_unit(miss)  # no room that is made would be enough
        return
    short = {
        host: {name: amount * miss.servers - host.free.get(name, 0) for name, amount in demand} for host in miss.hosts
    }
    most = {name: lack for name, _ in demand if (lack := max(each[name] for each in short.values())) > 0}
    moves = [_covering(host, shortfalls) for host, shortfalls in short.items()]
    if all(moves):
        amounts = " and ".join(f"{lack} {name}" for name, lack in most.items())
        yield _move_off(miss, [server for move in moves for server in move], f"free {amounts}")
    if most and most.keys() <= RATIOS.keys():
        ratios = {RATIOS[name]: max(_ratio(host, name, short[host][name]) for host in miss.hosts) for name in most}
        raised = " and ".join(f"{option} to {ratio:g}" for option, ratio in ratios.items())
        yield miss.edit(f"raise {raised} on {miss.where}", "any server may use what this overcommits", **ratios)


def _ratio(host: HostState, resource_class: str, more: int) -> float:
    """The lowest, in hundredths, that adds `more` to the capacity."""
    inventory, needed = host.inventories[resource_class], host.capacity[resource_class] + more
    usable = max(1, inventory.total - inventory.reserved)
    hundredths = math.ceil(needed * 100 / usable)
    return (hundredths + (int(usable * (hundredths / 100)) < needed)) / 100


def _covering(host: HostState, shortfalls: dict[str, int]) -> list[Server]:
    """The server that covers most of what is short, the smallest if several do, and so on."""
    sizes = {server: dict(server.footprint.demand) for server in host.servers.values()}
    short, chosen = {name: lack for name, lack in shortfalls.items() if lack > 0}, []

    def merit(server: Server) -> tuple[float, int]:
        covered = sum(min(1, sizes[server].get(name, 0) / lack) for name, lack in short.items())
        return covered, -server.footprint.ram_mb

    while short and sizes:
        chosen.append(max(sizes, key=merit))
        size = sizes.pop(chosen[-1])
        short = {name: left for name, lack in short.items() if (left := lack - size.get(name, 0)) > 0}
    return [] if short else chosen


@cures("capacity", *IN_USE)
def make_room(miss: Miss) -> Iterator[Change]:
    """For hardware and providers: the one server that holds most of them, then all that hold any."""
    holders = [server for host in miss.hosts for server in host.servers.values() if _is_special(server)]
    holders.sort(key=lambda server: -server.footprint.vcpus)
    for servers in [holders[:1], holders][: len(holders)]:
        yield _move_off(miss, servers, "make room")


def _is_special(server: Server) -> bool:
    footprint = server.footprint
    return bool(footprint.claim or footprint.shares or not RATIOS.keys() >= dict(footprint.demand).keys())


def _move_off(miss: Miss, servers: list[Server], purpose: str) -> Change:
    names = listed(sorted(server.name for server in servers), MAX_NAMES)
    which = f"{len(servers)} servers ({names}; -f json has them all)" if names.endswith("...") else names
    return Change(
        f"{purpose} on {miss.where} by moving or deleting {which}", removed=[key_of(server) for server in servers]
    )


@cures("max-unit", "no-inventory", reads=["resource_class"])
def for_max_unit(miss: Miss) -> Iterator[Change]:
    """One change for every class in which the request is too big, so that the host has room for it now."""
    request = miss.world.request
    room = {
        name: most
        for name, amount in request.running.demand
        if (most := min(min(_total(host, name), host.free.get(name, 0) // miss.servers) for host in miss.hosts))
        < amount
    }
    from_volume, actions = room.pop(DISK_GB, None) is not None, []
    if not room.keys() <= FLAVOR_KEYS.keys() or min(room.values(), default=1) < 1:
        return
    if room:
        actions.append(f"use a flavor with at most {' and '.join(f'{most} {name}' for name, most in room.items())}")
    if from_volume:
        actions.append("boot from a volume")
    flavor = msgspec.structs.replace(request.flavor, **{FLAVOR_KEYS[name]: most for name, most in room.items()})
    edits = {"flavor": flavor, "boot_from_volume": request.boot_from_volume or from_volume}
    if actions:
        yield Change(", and ".join(actions), request=edits)


def _total(host: HostState, resource_class: str) -> int:
    return host.inventories[resource_class].total if resource_class in host.inventories else 0


@cures("trait-missing")
def for_trait(miss: Miss) -> Iterator[Change]:
    if trait := miss.failure.values.get("trait"):
        yield miss.edit(f"give {miss.where} the trait {trait}, if that is true of it", traits=[trait])
    yield from drop_spec(miss)


@cures("service-disabled", "service-down")
def for_service(miss: Miss) -> Iterator[Change]:
    if miss.failure.code == "service-down":
        yield miss.edit(f"bring up the compute service on {miss.where}", state="up")
    else:
        yield miss.edit(f"enable the compute service on {miss.where}", status="enabled")


@cures("reserved-for-flavors", "reserved-for-projects")
def for_allow_list(miss: Miss) -> Iterator[Change]:
    request, is_project = miss.world.request, miss.failure.code == "reserved-for-projects"
    key, item = ("filter_tenant_id", request.project) if is_project else ("instance_type", request.flavor.name)
    for aggregate in miss.hosts[0].profile.aggregates:
        if key not in aggregate.metadata:
            continue
        if is_project and miss.world.scheduler.config.conf.scheduler.limit_tenants_to_placement_aggregate:
            yield own_tenant_key(miss.world, aggregate)
        else:
            text = f"add {item} to {key} of aggregate {aggregate.name}"
            side_effect = f"{item} may then use every host of {aggregate.name}"
            yield Change(text, side_effect, metadata={aggregate.name: {key: f"{aggregate.metadata[key]},{item}"}})


def own_tenant_key(world: World, aggregate: Aggregate) -> Change:
    """Placement's pre-filter splits no list, so one would set the aggregate's present owner free."""
    project = world.request.project
    key, side_effect = f"filter_tenant_id_{project}", f"{project} is then kept to the aggregates that name it"
    return Change(
        f"set {key}={project} on aggregate {aggregate.name}", side_effect, metadata={aggregate.name: {key: project}}
    )


@cures("outside-tenant-aggregates", reads=["own"])
def for_tenant_aggregates(miss: Miss) -> Iterator[Change]:
    yield miss.join(miss.failure.values["own"].split(", ")[0])


@cures("isolated-aggregate", reads=["key"])
def for_isolated_aggregate(miss: Miss) -> Iterator[Change]:
    key = miss.failure.values["key"]
    yield Change(f"set {key}=required on flavor {miss.world.request.flavor.name}", specs={key: "required"})


@cures("io-busy", "too-many-servers", reads=["limit"])
def for_counter(miss: Miss) -> Iterator[Change]:
    key = "max_io_ops_per_host" if miss.failure.code == "io-busy" else "max_instances_per_host"
    values = miss.failure.values
    limit = values.get("builds", values.get("servers", 0)) + miss.servers
    setters = {each.name for host in miss.hosts for each in host.profile.aggregates if key in each.metadata}
    text, side_effect = f"raise {key} to {limit}", "the higher limit holds for every request"
    yield Change(text, side_effect, options={("filter_scheduler", key): limit})
    if setters:
        metadata = {name: {key: str(limit)} for name in setters}
        yield Change(f"{text} on aggregate {listed(sorted(setters))}", side_effect, metadata=metadata)


@cures("affinity", "anti-affinity")
def for_group(miss: Miss) -> Iterator[Change]:
    group = miss.world.request.group
    if not group:
        return
    if group.policy == "anti-affinity":
        limit = miss.failure.values.get("members", 0) + miss.servers
        looser = msgspec.structs.replace(group, rules=GroupRules(limit))
        text = f"make group {group.name} with max_server_per_host={limit}"
        yield Change(text, f"losing one host then loses up to {limit} members", request={"group": looser})
    soft = msgspec.structs.replace(group, policy=f"soft-{group.policy}", rules=GroupRules())
    text = f"make group {group.name} with the {soft.policy} policy"
    yield Change(text, "the policy becomes a preference", request={"group": soft})


@cures("other-zone")
def without_zone(miss: Miss) -> Iterator[Change]:
    yield Change("ask for no zone", "the server is then not pinned to one", request={"availability_zone": None})


@cures(*HINTS)
def without_hint(miss: Miss) -> Iterator[Change]:
    hint, request = HINTS[miss.failure.code], miss.world.request
    yield Change(f"leave out the hint {hint}", request={"hints": {k: v for k, v in request.hints.items() if k != hint}})


@cures("other-host")
def without_host(miss: Miss) -> Iterator[Change]:
    zone = (miss.world.request.availability_zone or "").partition(":")[0] or None
    yield Change("ask for no particular host", request={"host": None, "availability_zone": zone})


@cures("max-placement-results")
def for_result_limit(miss: Miss) -> Iterator[Change]:
    limit = max(len(miss.cloud.hosts), 2 * miss.world.scheduler.config.conf.scheduler.max_placement_results)
    options = {("scheduler", "max_placement_results"): limit}
    yield Change(f"raise max_placement_results to {limit}", "Nova's scheduler gets slower", options=options)
