"""Choosing PCI devices."""

from collections.abc import Sequence

from scheduler.model.hardware.aliases import DeviceRequest, as_placement_knows
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.hardware.records import DeviceClaim, PciPool
from scheduler.model.hardware.state import Hardware


def choose_devices(
    hardware: Hardware, requests: Sequence[DeviceRequest], nodes: Sequence[int] = ()
) -> tuple[DeviceClaim, ...] | Misfit:
    """Each request in turn takes from the first pools that suit it. `nodes` are those that the guest is on."""
    free, claims = list(hardware.free_devices), []
    for request in requests:
        matching = [at for at, pool in enumerate(hardware.pools) if any(a.matches(pool) for a in request.choices)]
        near = _near(hardware, free, matching, request, nodes) if nodes else matching
        usable = [at for at in near if free[at] and _may_give(hardware.pools[at], request)]
        found, left = sum(free[at] for at in usable), request.wanted
        if found < left or not usable:
            return _shortfall(hardware, free, matching, request, found)
        for at in usable:
            if count := min(left, free[at]):
                claims.append(DeviceClaim(at, count))
                free[at] -= count
                left -= count
    return tuple(claims)


def _near(
    hardware: Hardware, free: list[int], pools: list[int], request: DeviceRequest, nodes: Sequence[int]
) -> list[int]:
    """The nearest pools that hold enough, as far out as the policy allows."""

    def on(allowed: Sequence[int | None]) -> list[int]:
        return [at for at in pools if hardware.pools[at].numa_node in allowed]

    def enough(some: list[int]) -> bool:
        return sum(free[at] for at in some) >= request.wanted

    local = on(nodes)
    if request.numa_policy == "required" or enough(local):
        return local
    if request.numa_policy == "socket":
        sockets = {hardware.cells[node].socket for node in nodes}
        return on([cell.id for cell in hardware.cells if cell.socket in sockets])
    not_remote = on([*nodes, None])
    if request.numa_policy == "legacy" or enough(not_remote):
        return not_remote
    return not_remote + [at for at in pools if at not in not_remote]


def _may_give(pool: PciPool, request: DeviceRequest) -> bool:
    if pool.device_type == "type-PF" and not any(alias.device_type == "type-PF" for alias in request.choices):
        return False  # it would take all its virtual functions with it
    if request.in_placement:
        resource_class, traits = as_placement_knows(pool, pool.traits)
        if resource_class != request.in_placement.resource_class or not request.in_placement.traits <= traits:
            return False
    return request.live_migratable in (None, pool.live_migratable)


def _shortfall(hardware: Hardware, free: list[int], pools: list[int], request: DeviceRequest, found: int) -> Misfit:
    pools = [at for at in pools if _may_give(hardware.pools[at], request)]
    total, idle = sum(hardware.pools[at].count for at in pools), sum(free[at] for at in pools)
    asked = f"{request.wanted} of the PCI alias {request.name!r} wanted"
    if total < request.wanted or not total:
        return Misfit("pci-missing", f"{asked}, and the host has {total}")
    if idle < request.wanted or not idle:
        return Misfit("pci-in-use", f"{asked}, and {idle} of {total} are free")
    policy = f"which its {request.numa_policy} NUMA policy needs"
    return Misfit("pci-affinity", f"{asked}, and {found} are free near a node that fits the guest, {policy}")
