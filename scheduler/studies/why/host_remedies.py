"""What might get some hosts past one failed check. These are guesses: each is tried before it is offered."""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from filters.extra_specs_ops import Expression, Unmatchable
from scheduler.engine.stages import Failure
from scheduler.model.catalog import Aggregate, GroupRules, key_of
from scheduler.model.cloud import ZONE_KEY, Cloud
from scheduler.model.host import HostState
from scheduler.model.host_ranges import listed
from scheduler.model.server import Server
from scheduler.studies.spec_advice import advise, matching
from scheduler.studies.why.changes import Change, World
from scheduler.studies.why.checks import RATIOS

SCOPE = "aggregate_instance_extra_specs:"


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


def for_spec(miss: Miss) -> Iterator[Change]:
    values, flavor = miss.failure.values, miss.world.request.flavor.name
    spec, wanted, key = values["spec"], values["wanted"], values["spec"].removeprefix(SCOPE)
    holders = [each for each in miss.cloud.aggregates.values() if key in each.metadata]
    yield from respellings(flavor, spec, wanted.text, {piece for each in holders for piece in _pieces(each, key)})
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
    elif value := next((each for each in _examples(wanted) if "," not in each and _meets(wanted, [each])), None):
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


def drop_spec(miss: Miss) -> Iterator[Change]:
    values, flavor = miss.failure.values, miss.world.request.flavor
    spec = values.get("spec") or f"trait:{values.get('trait')}"
    if spec in flavor.extra_specs:
        yield Change(f"take {spec} off flavor {flavor.name}", specs={spec: None})


def for_capacity(miss: Miss) -> Iterator[Change]:
    if "resource_class" not in miss.failure.values:
        yield from make_room(miss)
        return
    name, amount = miss.failure.values["resource_class"], miss.failure.values["amount"]
    shortfalls = {host: amount * miss.servers - host.free[name] for host in miss.hosts}
    moves = [_covering(host, name, short) for host, short in shortfalls.items()]
    if all(moves):
        yield _move_off(miss, [each for move in moves for each in move], f"free {max(shortfalls.values())} {name}")
    if name in RATIOS:
        usable = {host: host.inventories[name].total - host.inventories[name].reserved for host in miss.hosts}
        if min(usable.values()) > 0:
            needed = max((host.capacity[name] + shortfalls[host]) / usable[host] for host in miss.hosts)
            ratio, first = math.ceil(needed * 100 + 1e-6) / 100, miss.hosts[0]
            text = (
                f"raise {RATIOS[name]} on {miss.where} from {first.inventories[name].allocation_ratio:g} to {ratio:g}"
            )
            more = int(usable[first] * ratio) - first.capacity[name]
            yield miss.edit(
                text, f"any server may use the {more} more {name} that this promises", **{RATIOS[name]: ratio}
            )


def _covering(host: HostState, resource_class: str, shortfall: int) -> list[Server]:
    """The largest servers, until a single one covers the rest; then the smallest that does."""
    sizes = [(dict(server.footprint.demand).get(resource_class, 0), server) for server in host.servers.values()]
    sizes.sort(key=lambda pair: pair[0])
    chosen = []
    while shortfall > 0 and sizes:
        size, server = sizes.pop(next((at for at, pair in enumerate(sizes) if pair[0] >= shortfall), -1))
        chosen.append(server)
        shortfall -= size
    return chosen if shortfall <= 0 else []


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
    text = f"{purpose} on {miss.where} by moving or deleting {listed(sorted(server.name for server in servers))}"
    return Change(text, removed=[key_of(server) for server in servers])


def for_max_unit(miss: Miss) -> Iterator[Change]:
    values, flavor = miss.failure.values, miss.world.request.flavor
    if values["resource_class"] == "DISK_GB":
        yield Change("boot from a volume", request={"boot_from_volume": True})
    key = {"VCPU": "vcpus", "MEMORY_MB": "ram"}.get(values["resource_class"])
    if key and values.get("total"):
        smaller = msgspec.structs.replace(flavor, **{key: values["total"]})
        yield Change(
            f"use a flavor with at most {values['total']} {values['resource_class']}", request={"flavor": smaller}
        )


def for_trait(miss: Miss) -> Iterator[Change]:
    if trait := miss.failure.values.get("trait"):
        yield miss.edit(f"give {miss.where} the trait {trait}, if that is true of it", traits=[trait])
    yield from drop_spec(miss)


def for_service(miss: Miss) -> Iterator[Change]:
    if miss.failure.code == "service-down":
        yield miss.edit(f"bring up the compute service on {miss.where}", state="up")
    else:
        yield miss.edit(f"enable the compute service on {miss.where}", status="enabled")


def for_allow_list(miss: Miss) -> Iterator[Change]:
    request, is_project = miss.world.request, miss.failure.code == "reserved-for-projects"
    key, item = ("filter_tenant_id", request.project) if is_project else ("instance_type", request.flavor.name)
    for aggregate in miss.hosts[0].profile.aggregates:
        if key in aggregate.metadata:
            text = f"add {item} to {key} of aggregate {aggregate.name}"
            side_effect = f"{item} may then use all {len(aggregate.hosts)} hosts of {aggregate.name}"
            yield Change(text, side_effect, metadata={aggregate.name: {key: f"{aggregate.metadata[key]},{item}"}})


def for_tenant_aggregates(miss: Miss) -> Iterator[Change]:
    yield miss.join(miss.failure.values["own"].split(", ")[0])


def for_isolated_aggregate(miss: Miss) -> Iterator[Change]:
    key = miss.failure.values["key"]
    yield Change(f"set {key}=required on flavor {miss.world.request.flavor.name}", specs={key: "required"})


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


def for_group(miss: Miss) -> Iterator[Change]:
    group = miss.world.request.group
    assert group
    if group.policy == "anti-affinity":
        limit = miss.failure.values["members"] + miss.servers
        looser = msgspec.structs.replace(group, rules=GroupRules(limit))
        text = f"make group {group.name} with max_server_per_host={limit}"
        yield Change(text, f"losing one host then loses up to {limit} members", request={"group": looser})
    soft = msgspec.structs.replace(group, policy=f"soft-{group.policy}", rules=GroupRules())
    text = f"make group {group.name} with the {soft.policy} policy"
    yield Change(text, "the policy becomes a preference", request={"group": soft})


def without_zone(miss: Miss) -> Iterator[Change]:
    yield Change("ask for no zone", "the server is then not pinned to one", request={"availability_zone": None})


def without_hint(miss: Miss) -> Iterator[Change]:
    hint, request = HINTS[miss.failure.code], miss.world.request
    yield Change(f"leave out the hint {hint}", request={"hints": {k: v for k, v in request.hints.items() if k != hint}})


def without_host(miss: Miss) -> Iterator[Change]:
    zone = (miss.world.request.availability_zone or "").partition(":")[0] or None
    yield Change("ask for no particular host", request={"host": None, "availability_zone": zone})


def for_result_limit(miss: Miss) -> Iterator[Change]:
    limit = max(len(miss.cloud.hosts), 2 * miss.world.scheduler.config.conf.scheduler.max_placement_results)
    options = {("scheduler", "max_placement_results"): limit}
    yield Change(f"raise max_placement_results to {limit}", "Nova's scheduler gets slower", options=options)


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
REMEDIES: dict[str, Remedy] = {
    "affinity": for_group,
    "aggregate-key-missing": for_spec,
    "aggregate-value-differs": for_spec,
    "anti-affinity": for_group,
    "capability-differs": drop_spec,
    "capability-missing": drop_spec,
    "capacity": for_capacity,
    "io-busy": for_counter,
    "isolated-aggregate": for_isolated_aggregate,
    "max-placement-results": for_result_limit,
    "max-unit": for_max_unit,
    "no-inventory": for_max_unit,
    "other-host": without_host,
    "other-zone": without_zone,
    "outside-tenant-aggregates": for_tenant_aggregates,
    "reserved-for-flavors": for_allow_list,
    "reserved-for-projects": for_allow_list,
    "service-disabled": for_service,
    "service-down": for_service,
    "too-many-servers": for_counter,
    "trait-forbidden": drop_spec,
    "trait-missing": for_trait,
    **dict.fromkeys(HINTS, without_hint),
    **dict.fromkeys(IN_USE, make_room),
}
