"""Each shortcut of the engine decides as the plain way does."""

from random import Random

import pytest
from seeds import SCALE

from filters.affinity_filter import ServerGroupAntiAffinityFilter
from filters.num_instances_filter import NumInstancesFilter
from scheduler.engine import Scheduler, compiler, facts, pool, selection, stages, weighing
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.refusal import Refused
from scheduler.model.request_spec import RequestSpec
from scheduler.placement.candidates import Search
from scheduler.placement.queries import Queries
from scheduler.plugin import require
from scheduler.plugin_loader import Plugins
from scheduler.testing import twin_of

FILTERS = [
    "AggregateImagePropertiesIsolation",
    "AggregateInstanceExtraSpecsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateNumInstancesFilter",
    "AggregateTypeAffinityFilter",
    "IoOpsFilter",
    "IsolatedHostsFilter",
    "NUMATopologyFilter",
    "ServerGroupAntiAffinityFilter",
]
SPECS = [
    {},
    {},
    {"tier": "gold"},
    {"tier": "<or> gold <or> tin", "trait:CUSTOM_A": "required"},
    {"trait:CUSTOM_B": "forbidden"},
    {"hw:cpu_policy": "dedicated"},
    {"hw:cpu_policy": "dedicated", "hw:numa_nodes": "2", "trait:CUSTOM_A": "required"},
    {"hw:numa_nodes": "1"},
    {"resources:VGPU": "1"},
    {"resources:VGPU": "1", "trait:CUSTOM_A": "required", "trait:CUSTOM_B": "forbidden"},
    {"resources1:VGPU": "1", "resources2:VGPU": "2", "trait2:CUSTOM_A": "required", "group_policy": "isolate"},
    {"resources1:VCPU": "1", "resources:VCPU": "1"},
]
METADATA = [
    {"tier": "gold"},
    {"tier": "tin,lead"},
    {"filter_tenant_id": "p0"},
    {"filter_tenant_id": "p1", "filter_tenant_id_2": "p2"},
    {"os_distro": "debian"},
    {"instance_type": "f0,f5,f8"},
    {"trait:CUSTOM_A": "required"},
    {"max_instances_per_host": "2"},
    {"ram_weight_multiplier": "-2", "cpu_weight_multiplier": "0.5"},
    {"availability_zone": "az"},
]


def drawn_host(random, name):
    traits = lambda: random.sample(["CUSTOM_A", "CUSTOM_B"], random.choice([0, 1, 1, 2]))  # noqa: E731
    host = {"name": name, "vcpus": 8, "memory_mb": 16384, "disk_gb": random.choice([0, 60, 200]), "traits": traits()}
    host["providers"] = [
        {"name": f"{name}-{n}", "resources": {"VGPU": 3}, "traits": traits()} for n in range(random.randrange(3))
    ]
    host["hypervisor_version"] = random.choice([6_002_000, 8_001_000, 8_002_000])
    host["pci_devices"] = [{"vendor_id": "8086", "product_id": "154c", "count": random.randrange(4)}]
    if random.random() < 0.7:
        host["numa_nodes"] = [
            {"memory_mb": 8192, "shared_cpus": f"{n}-{n + 3}", "dedicated_cpus": f"{n + 4}-{n + random.choice([5, 9])}"}
            for n in (0, 10)
        ]
    return host


def drawn_twin(seed):
    random = Random(seed)
    hosts = [drawn_host(random, f"h{n}") for n in range(24)]
    names = [host["name"] for host in hosts]
    aggregates = [{"name": f"a{n}", "hosts": random.sample(names, 5), "metadata": m} for n, m in enumerate(METADATA)]
    ceph = {"name": "pool", "resources": {"DISK_GB": 400}, "aggregates": [f"a{n}" for n in random.sample(range(10), 6)]}
    cloud = {
        "hosts": hosts,
        "aggregates": aggregates,
        "shared_providers": random.choice([[], [ceph]]),
        "flavors": [
            {"name": f"f{n}", "vcpus": 2, "ram": random.choice([1024, 6144]), "disk": 20, "extra_specs": specs}
            for n, specs in enumerate(SPECS)
        ],
        "images": [{"name": f"i{n}", "properties": {"os_distro": d}} for n, d in enumerate(["debian", "rhel", "rhel"])],
        "server_groups": [{"name": policy, "policy": policy} for policy in ("anti-affinity", "soft-anti-affinity")],
    }
    conf = f"""
[scheduler]
max_placement_results = {random.choice([7, 1000])}
limit_tenants_to_placement_aggregate = {random.random() < 0.5}
enable_isolated_aggregate_filtering = {random.random() < 0.5}
[filter_scheduler]
enabled_filters = {",".join(random.sample(FILTERS, random.choice([7, 9])))}
host_subset_size = {random.choice([1, 1, 3])}
ram_weight_multiplier = {random.choice([1, -1])}
num_instances_weight_multiplier = {random.choice([0, -1])}
isolated_images = i2
isolated_hosts = h0,h1,h2
"""
    return twin_of(cloud, conf)


def history(twin, seed):
    """Yields what came of each step."""
    random = Random(seed)
    for number in range(150):
        hosted = twin.cloud.hosted_servers()
        if hosted and (chance := random.random()) < 0.3:
            server = random.choice(hosted).name
            decisions = [twin.migrate(server)] if chance < 0.15 else twin.delete(server) or []
        else:
            decisions = twin.boot(
                f"f{random.randrange(len(SPECS))}",
                name=f"s{number}",
                count=random.choice([1, 1, 1, 2]),
                image=f"i{random.choice([0, 0, 1, 1, 2])}",
                project=f"p{random.randrange(5)}",
                availability_zone=random.choice([None, None, None, "az"]),
                hints=random.choice([{}, {}, {}, {"group": "anti-affinity"}, {"group": "soft-anti-affinity"}]),
            )
        for each in decisions:
            removals = [(removal.stage, removal.hosts) for removal in each.refusal.removals] if each.refusal else []
            yield each.host, each.tied, each.code, removals, each.claim_refused_by


@pytest.mark.parametrize("seed", range(6 * SCALE))
def test_sharing_indexing_remembering_and_postponing_change_no_decision(seed, monkeypatch):
    monkeypatch.setattr(facts, "WORTH_INDEXING", 0)
    monkeypatch.setattr(pool, "WORTH_NARROWING", 0)
    monkeypatch.setattr(pool, "WORTH_PATCHING", -100)
    with_shortcuts = list(history(drawn_twin(seed), seed))
    monkeypatch.undo()
    monkeypatch.setattr(selection.Shortcut, "of", lambda *_: selection.Shortcut())
    monkeypatch.setattr(compiler, "kind_of", lambda request: request)
    monkeypatch.setattr(stages.HostStage, "forget_changed", lambda stage: stage._verdicts.fill(stages.UNTRIED))
    monkeypatch.setattr(weighing, "MOST_OFFSET", 0)  # so that each weigher with a range is scaled apart
    assert list(history(drawn_twin(seed), seed)) == with_shortcuts
    assert {bool(host) for host, *_ in with_shortcuts} == {True, False}


@pytest.mark.parametrize("seed", range(3 * SCALE))
def test_a_query_in_parts_finds_what_the_whole_search_finds(seed):
    twin = drawn_twin(seed)
    cloud, scheduler = twin.cloud, twin.conductor.scheduler
    for step, _ in enumerate(history(twin, seed)):
        request = cloud.request(f"f{step % len(SPECS)}", project="p4")
        scope = Queries(cloud, twin.config.conf).scope(request, False)
        searches = [Search(query, scope=scope) for query in request.needs.queries]
        pipeline = scheduler._compiler.pipeline(RequestSpec(request), in_novas_order=True)
        pipeline.start(RequestSpec(request))
        of_queries = [stage for stage in pipeline.placement if not hasattr(stage, "limit")]
        listed = pipeline.sift(of_queries, pipeline.pool.everyone)[1]
        for host in (host for host in cloud.hosts if host.name not in cloud.aggregates["a6"].hosts):  # not isolated
            is_found = any(not isinstance(search.find(host), Misfit) for search in searches)
            assert listed[host.index] == is_found
            if listed[host.index]:
                whole = next(filter(None, (search.allocate(host) for search in searches)))
                assert pipeline.allocate(host) == whole


class LimitByRack(NumInstancesFilter):
    def limit(self, host, configured):
        return int(host.profile.metadata["limit"][0])


class LimitByMemory(NumInstancesFilter):
    def limit(self, host, configured):
        return host.free_ram_mb // 1024


class ApartByRack(ServerGroupAntiAffinityFilter):
    def check(self, hosts, wanted):
        yield require(not hosts.cloud.census.members(wanted[0]).any(), "rack-taken", "the one rack has a member")


class ScreenedLimitByRack(LimitByRack):
    ignores_request = True


def scheduler_with(rule, twin, *others, **request):
    plugins = Plugins([rule(twin.config.conf), *others], twin.conductor.plugins.weighers)
    return Scheduler(twin.cloud, twin.config, plugins), RequestSpec(twin.cloud.request("s", **request))


@pytest.mark.parametrize("rule", [LimitByRack, ScreenedLimitByRack])
def test_a_subclass_may_raise_where_its_parent_does_not(twin, rule):
    rack = {"name": "rack", "hosts": ["h1"], "metadata": {"limit": "9"}}
    cloud = twin({}, {"vcpus": 2}, aggregates=[rack])
    scheduler, spec = scheduler_with(rule, cloud, NumInstancesFilter(cloud.config.conf))
    with pytest.raises(Refused) as refused:
        scheduler.select_destinations(spec)
    assert refused.value.refusal.code == "crash"


ONE_SERVER = "[filter_scheduler]\nenabled_filters = NumInstancesFilter\nmax_instances_per_host = 1"


def test_a_host_that_was_at_its_limit_is_weighed_in_full_again(twin):
    # Only the hypervisor's version tells them apart, and a delete does not move that weigher.
    cloud = twin({"hypervisor_version": 1}, {"hypervisor_version": 3}, {"hypervisor_version": 2}, conf=ONE_SERVER)
    assert [cloud.boot("s", name=name)[0].host for name in "ab"] == ["h2", "h3"]
    cloud.delete("a")
    assert cloud.boot("s")[0].host == "h2"


def test_nodes_at_their_limit_are_weighed_for_a_build_that_is_forced_to_their_service(twin):
    nodes = [{"service": "compute", "memory_mb": memory} for memory in (4096, 16384)]
    cloud = twin(*nodes, conf=ONE_SERVER)
    assert [cloud.boot("s")[0].host for _ in range(3)] == ["h2", "h1", None]
    assert cloud.boot("s", availability_zone="nova:compute")[0].host == "h2"


@pytest.mark.parametrize("rule", [LimitByMemory, ApartByRack])
def test_a_subclass_is_not_counted_by_its_parents_arithmetic(twin, rule):
    cloud = twin({}, {}, server_groups=[{"name": "g", "policy": "anti-affinity"}])
    scheduler, spec = scheduler_with(rule, cloud, hints={"group": "g"})
    assert scheduler.headroom(spec) is None
