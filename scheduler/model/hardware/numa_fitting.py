"""Fitting a guest onto a host's NUMA nodes and PCI devices, as Nova's `numa_fit_instance_to_host` does."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import permutations

from msgspec import Struct
from msgspec.structs import replace

from scheduler.errors import CannotTell
from scheduler.model.hardware import cpu_sets
from scheduler.model.hardware.devices import choose_devices
from scheduler.model.hardware.guest import Guest, GuestNode, PageSize
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.hardware.records import SMALL_PAGE_KB, CellClaim, Claim, DeviceClaim
from scheduler.model.hardware.state import Cpus, Hardware, HostNode, Pages
from scheduler.model.releases import Release

MAX_ORDERS = 1_000_000
PAGE_KINDS = {"small": slice(1), "large": slice(1, None), "any": slice(None)}  # of a node's sizes

Written = tuple[int, PageSize, int]  # what trials have left in a guest's node: an id, a page size and pins


class Limits(Struct, frozen=True, gc=False):
    """Nova's `NUMATopologyLimits`: how far a node may be overcommitted. Only NUMATopologyFilter sets them."""

    cpu_allocation_ratio: float
    ram_allocation_ratio: float


class Method(Struct, frozen=True, cache_hash=True, gc=False):
    """The settings of a fit: all that it depends on besides the host and the guest."""

    limits: Limits | None
    pack: bool  # fill one node before the next
    sees_devices: bool  # whether free devices bear on the order of the nodes
    release: Release


@lru_cache(maxsize=1024)
def methods(limits: Limits, pack: bool, release: Release) -> dict[tuple[bool, bool], Method]:
    """By whether the limits apply, and whether devices are seen."""
    both = False, True
    return {(held, sees): Method(limits if held else None, pack, sees, release) for held in both for sees in both}


class Fit(Struct, frozen=True, gc=False):
    claim: Claim
    guest: Guest  # with its nodes and page sizes settled, which Nova carries over to the request's next server

    def stale_pins(self, hardware: Hardware) -> str | None:
        """Why the claim cannot be taken after all. Only a guest of several nodes can keep an earlier trial's pins."""
        return hardware.refuses(self.claim) if len(self.claim.numa_nodes) > 1 else None


class Trial(Struct, frozen=True, gc=False):
    """Of one of the guest's nodes on one of the host's."""

    page_size: PageSize
    pins: int | None  # as a bit mask, once a pinned guest has got that far
    misfit: Misfit | None


def fit(hardware: Hardware, guest: Guest, method: Method) -> Fit | Misfit:
    """What the compute would claim, or why it cannot. A host without NUMA nodes ignores the guest's topology."""
    if hardware.numa_nodes and guest.numa_nodes:
        return _fit_nodes(hardware, fitter(guest, method))
    devices = choose_devices(hardware, guest.devices)
    return devices if isinstance(devices, Misfit) else Fit(Claim((), devices), guest)


def nodes_may_raise(present: int, guest: Guest) -> bool:
    """Whether some use of a host with that many NUMA nodes could make `fit` raise, devices aside."""
    nodes = guest.numa_nodes
    # See `_claim_of`.
    is_uneven = len(nodes) > 1 and any(isinstance(n.page_size, int) and n.memory_mb * 1024 % n.page_size for n in nodes)
    return is_uneven or math.perm(present, len(nodes)) > MAX_ORDERS


class Fitter:
    """A guest and a method, with what follows from them whatever the host."""

    def __init__(self, guest: Guest, method: Method) -> None:
        self.guest, self._method, release = guest, method, method.release
        self.is_pinned = any(node.dedicated_cpus for node in guest.numa_nodes)
        self.limits = method.limits if any(node.shared_cpus for node in guest.numa_nodes) else None
        self.by_pages = release.has("pinned_memory_by_pages")
        self._sorts_by_use, self._remembers = release.has("numa_node_sorting"), release.has("numa_fit_cache")

    def fit(self, hardware: Hardware) -> Fit | Misfit:
        """Nova writes each trial into the guest's nodes: a page size, once chosen, stays; and a guest node takes its
        host node's id, under which later trials are then remembered. Both can change the outcome, so both are kept.
        """
        wanted = self.guest.numa_nodes
        if (present := len(hardware.numa_nodes)) < (needed := len(wanted)):
            return Misfit("numa-nodes", f"the guest needs {needed} NUMA nodes, and the host has {present}")
        written: list[Written] = [(node.id, node.page_size, 0) for node in wanted]
        known: dict[tuple[int, int], bool] = {}
        misfit = None
        for tried, nodes in enumerate(permutations(self._in_order(hardware), needed)):
            if tried > MAX_ORDERS:
                orders = math.perm(present, needed)
                raise CannotTell(f"Nova would try up to {orders:,} orders of NUMA nodes; our limit is {MAX_ORDERS:,}")
            for position, node in enumerate(nodes):
                own_id, page_size, pins = written[position]
                if not self._remembers or (fits := known.get((node.id, own_id))) is None:
                    trial = self.trial(position, page_size, node)
                    fits = known[node.id, own_id] = trial.misfit is None
                    misfit, page_size = misfit or trial.misfit, trial.page_size
                    if trial.pins is not None:
                        own_id, pins = node.id, trial.pins
                written[position] = node.id if fits else own_id, page_size, pins
                if not fits:
                    break
            else:
                if not isinstance(devices := choose_devices(hardware, self.guest.devices, nodes), Misfit):
                    return _fit_of(self, devices, *written)
                misfit = devices
        assert misfit
        return misfit

    def trial(self, position: int, page_size: PageSize, node: HostNode) -> Trial:
        wanted = self.guest.numa_nodes[position]
        size = _choose_page_size(node, wanted.memory_mb, page_size, self.is_pinned and self.by_pages)
        if isinstance(size, Misfit):
            return Trial(page_size, None, size)
        spare = int(self.guest.isolate_emulator and position == 0)
        if misfit := _check_cpus(node, wanted, spare):
            return Trial(size, None, misfit)
        if isinstance(pins := self._pin(node, wanted, spare) if self.is_pinned else None, Misfit):
            return Trial(size, None, pins)
        return Trial(size, pins, _check_limits(node, wanted, self.limits) if self.limits else None)

    def _pin(self, node: HostNode, wanted: GuestNode, spare: int) -> int | Misfit:
        count, thread_policy, release = wanted.dedicated_cpus, self.guest.thread_policy, self._method.release
        if not self.by_pages and (free := node.memory_mb - node.memory_used) < wanted.memory_mb:
            return Misfit("numa-memory", f"node {node.id} has {free} MB free for {wanted.memory_mb} MB")
        if not count and not release.has("mixed_node_without_pins"):
            return Misfit("numa-cpus", f"Nova {release.number} needs a pinned CPU in each of the guest's NUMA nodes")
        if (pins := choose_cpus(node.cpus, node.free_cpus, count, thread_policy, spare)) is not None:
            return pins
        threads, policy = node.cpus.threads, f"the thread policy {thread_policy or 'prefer'}"
        return Misfit("numa-threads", f"node {node.id}, with {threads} threads a core, cannot pin {count} by {policy}")

    def _in_order(self, hardware: Hardware) -> Sequence[HostNode]:
        """The host's nodes in the order in which Nova tries them.

        Nodes with free devices come first if the guest wants devices, and last if not. Then CPU use decides, and then
        memory, with the emptiest node first unless packing.
        """
        guest, method, nodes = self.guest, self._method, hardware.numa_nodes
        if self._sorts_by_use and len(nodes) == len(guest.numa_nodes):
            return nodes
        devices: dict[int | None, int] = {}
        for at, pool in enumerate(hardware.pools if method.sees_devices else ()):
            devices[pool.numa_node] = devices.get(pool.numa_node, 0) + hardware.free_devices[at]
        if not self._sorts_by_use:
            return sorted(nodes, key=lambda node: bool(devices.get(node.id) and not guest.devices))
        toward, sign = -1 if guest.devices else 1, 1 if method.pack else -1

        def rank(node: HostNode) -> tuple[int, int, int]:
            cpu_room = node.free_cpus.bit_count() if self.is_pinned else -node.shared_used
            return toward * devices.get(node.id, 0), sign * cpu_room, sign * (node.memory_mb - node.memory_used)

        return sorted(nodes, key=rank)


fitter = lru_cache(maxsize=4096)(Fitter)


@lru_cache(maxsize=2048)  # like hosts share a result, and the compute's claim finds the filter's
def _fit_nodes(hardware: Hardware, fitter: Fitter) -> Fit | Misfit:
    return fitter.fit(hardware)


@lru_cache(maxsize=16_384)  # far fewer fits differ than hosts do
def _fit_of(fitter: Fitter, devices: tuple[DeviceClaim, ...], *written: Written) -> Fit:
    guest, (ids, sizes, pins) = fitter.guest, zip(*written, strict=True)
    nodes = [replace(node, id=at, page_size=size) for node, at, size in zip(guest.numa_nodes, ids, sizes, strict=True)]
    return Fit(Claim(tuple(map(_claim_of, nodes, pins)), devices), Guest(tuple(nodes), *guest[1:]))


def _claim_of(guest: GuestNode, pins: int) -> CellClaim:
    size = guest.page_size if isinstance(guest.page_size, int) else SMALL_PAGE_KB
    if guest.memory_mb * 1024 % size:  # it passed on the remembered trial of another guest node
        raise CannotTell(f"Nova's fitting would give {guest.memory_mb} MB to a NUMA node in pages of {size} KiB")
    return CellClaim(guest.id, guest.memory_mb, guest.shared_cpus, cpu_sets.spell_mask(pins), size)


def _choose_page_size(node: HostNode, memory_mb: int, wanted: PageSize, reserves_memory: bool) -> int | Misfit | None:
    """The largest size that will do; None if the guest asks for none, and small pages can hold it."""
    memory_kb = memory_mb * 1024
    if wanted is None:
        small = node.pages[0]
        room = _free_kb(small) if reserves_memory else small.total * small.size_kb  # floating guests may share memory
        if memory_kb <= room:
            return None
        return Misfit("numa-memory", f"node {node.id} has {room // 1024} MB in small pages for {memory_mb} MB")
    for pages in reversed(choices := page_choices(node, wanted)):
        if memory_kb <= _free_kb(pages) and memory_kb % pages.size_kb == 0:
            return pages.size_kb
    size = f"{wanted} pages" if isinstance(wanted, str) else f"pages of {wanted} KiB"
    if not choices:
        return Misfit("numa-no-pages", f"node {node.id} has no {size}")
    most = max(map(_free_kb, choices)) // 1024
    if most >= memory_mb:
        return Misfit("numa-page-multiple", f"{memory_mb} MB is not a whole number of node {node.id}'s {size}")
    return Misfit("numa-pages", f"node {node.id} has {most} MB free in {size} for {memory_mb} MB")


def page_choices(node: HostNode, wanted: PageSize) -> Sequence[Pages]:
    if isinstance(wanted, int):
        return [pages for pages in node.pages if pages.size_kb == wanted]
    return node.pages[PAGE_KINDS[wanted or "small"]]


def _free_kb(pages: Pages) -> int:
    return (pages.total - pages.used) * pages.size_kb


def _check_cpus(node: HostNode, guest: GuestNode, spare: int) -> Misfit | None:
    """`spare` is the number of CPUs to pin for an isolated emulator thread: 0 or 1."""
    if guest.shared_cpus > node.cpus.shared:
        return Misfit("numa-cpus", f"node {node.id} has {node.cpus.shared} shared CPUs for {guest.shared_cpus}")
    needed, total, free = guest.dedicated_cpus + spare, node.cpus.dedicated.bit_count(), node.free_cpus.bit_count()
    if needed > total:
        return Misfit("numa-cpus", f"node {node.id} has {total} dedicated CPUs for {needed}")
    if needed > free:
        return Misfit("numa-pinned", f"node {node.id} has {free} of {total} dedicated CPUs free for {needed}")
    return None


@lru_cache(maxsize=16_384)  # nodes that differ in their memory often have the same CPUs free
def choose_cpus(cpus: Cpus, free: int, count: int, thread_policy: str | None, spare: int) -> int | None:
    """The CPUs to pin, as a bit mask. Nova takes as many threads of each core as it can."""
    if not count:  # a mixed guest's node may pin nothing, and must still meet the policy
        lacks_threads = thread_policy == "require" and not _by_core(cpus, free, 2, 1)
        return None if spare or lacks_threads or thread_policy == "isolate" else 0
    pins, most = 0, 0 if thread_policy == "isolate" else cpus.threads
    for threads in range(most, 1 if thread_policy == "require" else 0, -1):
        pins = pins or _by_core(cpus, free, threads, count)
    # Nova isolates only on hosts without threads.
    if thread_policy != "require" and not (thread_policy == "isolate" and cpus.threads > 1):
        pins = pins or _lowest(free, count)
    return pins | _lowest(free ^ pins, spare) if pins else None  # the spare one is for the emulator


def _by_core(cpus: Cpus, free: int, threads: int, count: int) -> int:
    """`count` CPUs, taking `threads` from each core that has so many free; none if there are too few."""
    pins = 0
    for core in cpus.cores:
        if (idle := free & core) and (found := idle.bit_count()) >= threads:
            if count <= threads:
                return pins | _lowest(idle, count)
            pins |= idle if found == threads else _lowest(idle, threads)
            count -= threads
    return 0


def _lowest(cpus: int, count: int) -> int:
    """None of them if there are too few."""
    if cpus.bit_count() < count:
        return 0
    rest = cpus
    for _ in range(count):
        rest &= rest - 1
    return cpus ^ rest


def _check_limits(node: HostNode, guest: GuestNode, limits: Limits) -> Misfit | None:
    most = node.cpus.shared * limits.cpu_allocation_ratio
    if node.shared_used + guest.shared_cpus > most:
        left = f"{most - node.shared_used:g} of {most:g}"
        return Misfit("numa-cpu-limit", f"node {node.id} has {left} shared vCPUs left for {guest.shared_cpus}")
    most = node.memory_mb * limits.ram_allocation_ratio
    if node.memory_used + guest.memory_mb > most:
        left = f"{most - node.memory_used:.0f} of {most:.0f}"
        return Misfit("numa-memory-limit", f"node {node.id} has {left} MB left for {guest.memory_mb}")
    return None
