import sys
import tempfile
from contextlib import suppress
from inspect import CO_GENERATOR
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenarios import boots, pick, setups, state, steps, take

from scheduler import BadInput, Twin
from scheduler.conductor.tasks.evacuate import evacuate
from scheduler.conductor.tasks.migrate import migrate, resize
from scheduler.conductor.tasks.rebuild import rebuild
from scheduler.model import edits
from scheduler.model.catalog import Aggregate, Flavor, Image, ServerGroup
from scheduler.model.refusal import Refused
from scheduler.model.stacks import StackRecord, StackResource
from scheduler.testing import twin_of

HOSTS = pick(["h0", "h1", "h2", "h0-new-1"])
HOST_VALUES = [
    {"status": "disabled"},
    {"status": "enabled"},
    {"state": "down"},
    {"ram_allocation_ratio": 2},
    {"vcpus": 2},
    {"memory_mb": 65536, "reserved_host_cpus": 1},
    {"hypervisor_version": 9000000},
    {"failed_builds": 1},
    {"numa_nodes": [{"memory_mb": 4096, "shared_cpus": "0-3"}]},
]
METADATA = [{"ram_weight_multiplier": "-3"}, {"ssd": "true"}, {"availability_zone": "az"}, {"filter_tenant_id": "a"}]
AGGREGATES = pick(["one", "two"])
cloud_edits = st.one_of(
    st.builds(edits.SetHost, HOSTS, pick(HOST_VALUES)),
    st.builds(edits.AddHosts, HOSTS, pick([1, 2])),
    st.builds(edits.SetAggregate, AGGREGATES, st.tuples(HOSTS), pick(METADATA)),
    st.builds(edits.SetAggregate, AGGREGATES, remove=st.tuples(HOSTS)),
    st.builds(edits.RemoveHosts, st.tuples(HOSTS)),
    st.builds(edits.AddHosts, HOSTS, names=st.tuples(HOSTS)),
    st.builds(edits.PutFlavor, st.builds(Flavor, pick(["f0", "new"]), pick([1, 3]), pick([512, 4096]))),
    st.builds(edits.PutServerGroup, st.builds(ServerGroup, st.just("affinity"), st.just("soft-affinity"))),
    st.builds(edits.PutAggregate, st.builds(Aggregate, AGGREGATES, only_in_placement=st.tuples(HOSTS))),
    st.builds(edits.Remove, st.just("aggregate"), AGGREGATES),
    st.builds(edits.Remove, st.just("server_group"), pick(["affinity", "anti-affinity"])),
)
actions = st.tuples(pick([migrate, evacuate, resize, rebuild]), st.integers(0, 20))
changes = st.lists(st.one_of(cloud_edits, actions, boots, st.integers(0, 20)), max_size=15)
probes = st.lists(boots, min_size=1, max_size=4)
BY_CHANCE = pick(["", "host_subset_size = 3\nshuffle_best_same_weighed_hosts = true\n"])


def make(twin, change):
    cloud = twin.cloud
    with suppress(BadInput, Refused):
        if isinstance(change, edits.Edit):
            return cloud.apply(change)
        if not isinstance(change, tuple):
            return take(twin, change)
        if servers := list(cloud.servers):
            task, number = change
            more = {resize: [list(cloud.flavors)[number % len(cloud.flavors)]], rebuild: [None]}.get(task, [])
            cloud.apply(task(twin.conductor, servers[number % len(servers)], *more).finish)
    return None


@given(setups(), BY_CHANCE, steps, changes, changes, probes)
def test_a_rollback_leaves_the_cloud_and_its_next_decisions_as_they_were(setup, chance, earlier, outer, inner, probes):
    twin, untouched = (twin_of(setup[0], setup[1] + chance) for _ in range(2))
    for step in earlier:
        assert take(twin, step) == take(untouched, step)
    with twin.conductor.what_if():
        for change in outer:
            make(twin, change)
        with twin.cloud.transaction():
            for change in inner:
                make(twin, change)
    assert state(twin) == state(untouched)
    assert [take(twin, probe) for probe in probes] == [take(untouched, probe) for probe in probes]


@given(setups(), BY_CHANCE, steps, changes, probes, st.integers(1, 3000))
def test_ctrl_c_at_any_call_leaves_a_what_if_undone(setup, chance, earlier, changes, probes, calls):
    twin, untouched = (twin_of(setup[0], setup[1] + chance) for _ in range(2))
    for step in earlier:
        assert take(twin, step) == take(untouched, step)
    countdown = iter(range(calls))

    def interrupt(frame, event, _):
        is_ours = frame.f_globals["__name__"].startswith("scheduler.") and not frame.f_code.co_flags & CO_GENERATOR
        if is_ours and event in ("call", "c_return") and next(countdown, None) is None:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt), twin.conductor.what_if():
        sys.setprofile(interrupt)
        try:
            for change in changes:
                make(twin, change)
        finally:
            sys.setprofile(None)
    assert state(twin) == state(untouched)
    assert [take(twin, probe) for probe in probes] == [take(untouched, probe) for probe in probes]


@given(setups(), changes, probes)
def test_applied_changes_decide_as_the_saved_result_does(setup, changes, probes):
    twin = twin_of(*setup)
    for change in changes:
        make(twin, change)
    with tempfile.TemporaryDirectory() as folder:
        twin.save(Path(folder, "cloud.json"))
        Path(folder, "nova.conf").write_text(setup[1])
        loaded = Twin(Path(folder, "cloud.json"), Path(folder, "nova.conf"))
    assert state(loaded) == state(twin)
    assert [make(twin, probe) for probe in probes] == [make(loaded, probe) for probe in probes]


def test_an_error_undoes_its_transaction_and_no_more(twin):
    cloud = twin({}, {})
    with cloud.cloud.transaction():
        cloud.boot("s", name="kept")
        with pytest.raises(BadInput, match="no host 'h3'"), cloud.cloud.transaction():
            cloud.cloud.apply(edits.Remove("server", "kept"), edits.SetHost("h3", {"vcpus": 1}))
    assert [server.name for server in cloud.cloud.servers] == ["kept"]


def test_servers_that_held_the_same_cpus_in_turn_are_put_back(twin):
    host = {"vcpus": 0, "numa_nodes": [{"memory_mb": 4096, "dedicated_cpus": "0"}]}
    cloud = twin(host, flavor={"extra_specs": {"hw:cpu_policy": "dedicated"}})
    cloud.boot("s", name="first")
    before = state(cloud)
    with cloud.conductor.what_if():
        cloud.delete("first")
        assert cloud.boot("s", name="second")[0].host == "h1"
    assert state(cloud) == before


def test_every_edit_survives_json(twin):
    host = {"numa_nodes": [{"memory_mb": 4096, "dedicated_cpus": "0-1"}]}
    source, target = (twin(host, flavor={"extra_specs": {"hw:cpu_policy": "dedicated"}}) for _ in range(2))
    source.boot("s", name="pinned")
    stack = StackRecord("app", "demo", [StackResource("it", "OS::Nova::Server", {"server": ["pinned"]})])
    made = [
        edits.PutServer(source.cloud.servers.find("pinned")),
        edits.SetSettings(source.cloud.settings._replace(ram_allocation_ratio=2.0)),
        edits.SetHost("h1", {"disk_gb": 7}, add_traits=("CUSTOM_A",)),
        edits.PutAggregate(Aggregate("one", ("h1",))),
        edits.SetAggregate("one", metadata={"ssd": "true"}),
        edits.AddHosts("h1", 2),
        edits.PutFlavor(Flavor("big", 4, 4096)),
        edits.SetFlavor("big", {"extra_specs": {"a": "b"}}),
        edits.RemoveHosts(("h1-new-1",)),
        edits.PutImage(Image("linux")),
        edits.PutServerGroup(ServerGroup("apart", "anti-affinity")),
        edits.PutStack(stack),
        edits.Disown("stack", ("server", "pinned")),
        edits.Remove("image", "linux"),
    ]
    source.cloud.apply(*made)
    target.cloud.apply(*(msgspec.json.decode(msgspec.json.encode(edit), type=type(edit)) for edit in made))
    assert state(target) == state(source)
    assert len(target.cloud.hosts) == 2


def test_a_twin_keeps_one_cloud_for_life(twin):
    cloud = twin({"memory_mb": 2048})
    clusters = cloud.clusters
    cloud.add_hosts("h1", 2)
    cloud.drain("h1", apply=True)
    profile = {"type": "os.nova.server", "version": 1.0, "properties": {"flavor": "s"}}
    clusters.create("web", profile, desired_capacity=2)
    assert sorted(server.host for server in cloud.cloud.servers) == ["h1-new-1", "h1-new-2"]


def test_an_edit_to_one_host_runs_no_rule_again_for_the_others(twin):
    cloud = twin({"name": "h[1-50]"}, conf="[filter_scheduler]\nenabled_filters = ComputeFilter,NumInstancesFilter")
    seen = []
    for rule in cloud.conductor.plugins.filters:
        rule.check = lambda what, wanted, check=rule.check: seen.append(what) or check(what, wanted)
    cloud.boot("s")
    cloud.boot("s")
    seen.clear()
    cloud.cloud.apply(edits.SetHost("h3", {"status": "disabled"}))
    assert cloud.boot("s")[0].host == "h4"
    booted, edited = cloud.cloud.host("h2"), cloud.cloud.host("h3")
    assert seen == [edited.profile, booted, edited]
