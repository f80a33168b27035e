import copy
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from scheduler import Twin
from scheduler.engine.scheduler import Scheduler
from scheduler.sources.cloud_file import describe
from scheduler.testing import strategies, twin_of

FILTERS = (
    "ComputeFilter,ComputeCapabilitiesFilter,ServerGroupAntiAffinityFilter,ServerGroupAffinityFilter,"
    "AggregateInstanceExtraSpecsFilter"
)
POLICIES = ["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]
pick = st.sampled_from

hosts = strategies.hosts()
flavors = strategies.flavors(
    extra_specs=pick([{}, {}, {"tier": "010"}, {"capabilities:free_ram_mb": ">= 3000"}, {"num_instances": "<= 1"}])
)
boots = st.fixed_dictionaries(
    {"flavor": pick(["f0", "f1", "f2"])},
    optional={
        "count": st.integers(1, 4),
        "boot_from_volume": st.booleans(),
        "availability_zone": pick(["az", "nova"]),
        "hints": pick([{"group": policy} for policy in POLICIES]),
    },
)
steps = st.lists(st.one_of(boots, boots, st.integers(0, 50)), min_size=5, max_size=25)


@st.composite
def setups(draw):
    named = [{"name": f"h{n}", **host} for n, host in enumerate(draw(st.lists(hosts, min_size=1, max_size=9)))]
    some = st.lists(pick([host["name"] for host in named]), unique=True)
    cloud = {
        "hosts": named,
        "aggregates": [
            {"name": "zone", "hosts": draw(some), "metadata": {"availability_zone": "az"}},
            {"name": "tier", "hosts": draw(some), "metadata": {"tier": "010", "ram_weight_multiplier": "-2"}},
        ],
        "flavors": [{"name": f"f{n}", **draw(flavors)} for n in range(3)],
        "server_groups": [{"name": policy, "policy": policy} for policy in POLICIES],
    }
    signs = pick([-1, 0, 1])
    conf = f"[scheduler]\nmax_placement_results = {draw(pick([3, 1000]))}\n"
    conf += f"[filter_scheduler]\nenabled_filters = {FILTERS}\n"
    conf += "".join(f"{kind}_weight_multiplier = {draw(signs)}\n" for kind in ("ram", "cpu", "num_instances"))
    return cloud, conf


def take(twin, step):
    """Boot, or delete the nth server. Names repeat, as they may in Nova."""
    if isinstance(step, dict):
        return twin.boot(**step)
    if servers := list(twin.cloud.servers):
        server = servers[step % len(servers)]
        twin.cloud.delete(server)
    return []


def state(twin):
    counters = ["free", "vcpus_used", "free_ram_mb", "free_disk_mb", "num_instances", "num_io_ops"]
    ledgers = [[getattr(host, name) for name in counters] for host in twin.cloud.hosts]
    members = [twin.cloud.census.members(policy).tolist() for policy in POLICIES]
    return copy.deepcopy((ledgers, members, describe(twin.cloud)))


@given(setups(), steps)
def test_no_host_goes_over_capacity(setup, steps):
    twin = twin_of(*setup)
    for step in steps:
        take(twin, step)
        for host, given_as in zip(twin.cloud.hosts, setup[0]["hosts"], strict=True):
            requests = [server.request for server in twin.cloud.servers if server.host is host]
            vcpus, ram = sum(r.flavor.vcpus for r in requests), sum(r.flavor.ram for r in requests)
            disk = sum(
                r.flavor.disk * (not r.boot_from_volume) + r.flavor.ephemeral + r.flavor.swap / 1024 for r in requests
            )
            assert vcpus <= given_as["vcpus"] * given_as.get("cpu_allocation_ratio", 4)
            assert ram <= (given_as["memory_mb"] - 512) * given_as.get("ram_allocation_ratio", 1)
            assert disk <= given_as["disk_gb"] - given_as.get("reserved_host_disk_mb", 0) / 1024


@given(setups(), steps, boots)
def test_a_delete_undoes_a_boot_and_a_refusal_changes_nothing(setup, steps, boot):
    twin = twin_of(*setup)
    for step in steps:
        before = state(twin)
        decisions = take(twin, step)
        assert len({bool(decision.host) for decision in decisions}) <= 1
        if decisions and not decisions[0].host:
            assert state(twin) == before
    before = state(twin)
    for decision in twin.boot(name="last", **boot):
        if decision.host:
            assert state(twin) != before
            twin.delete(decision.name)
    assert state(twin) == before


@given(setups(), steps, pick(["saved.yaml", "saved.json"]))
def test_a_saved_cloud_loads_equal(setup, steps, name):
    twin = twin_of(*setup)
    for step in steps:
        take(twin, step)
    with tempfile.TemporaryDirectory() as folder:
        twin.save(Path(folder, name))
        assert state(Twin(Path(folder, name))) == state(twin)


@given(setups(), steps)
def test_cached_and_uncached_decisions_agree(setup, steps):
    cached, uncached = twin_of(*setup), twin_of(*setup)
    for step in steps:
        uncached.scheduler = Scheduler(uncached.cloud, uncached.config)
        assert take(cached, step) == take(uncached, step)


def test_a_flavor_left_unused_for_a_long_run_still_sees_every_change(twin):
    cloud = twin(*[{}] * 4, flavors=[{"name": "rare", "vcpus": 1, "ram": 1, "extra_specs": {"num_instances": "== 1"}}])
    assert cloud.boot("rare")[0].host is None
    cloud.boot("s", host="h3")
    for _ in range(3000):  # more changes than the journal keeps
        cloud.delete(cloud.boot("s", name="brief", host="h1")[0].name)
    assert cloud.boot("rare")[0].host == "h3"
