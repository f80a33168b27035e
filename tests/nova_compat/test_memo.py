"""A plugin whose answers are remembered decides as one that is called for every host at every decision."""

import itertools
import logging
import random
import sys
import textwrap
import time

import pytest
from seeds import paired

from scheduler import CannotTell
from scheduler.engine import selection

HEAD = """\
import collections, functools, random, time
from nova.scheduler import filters, weights
from nova.scheduler.filters import isolated_hosts_filter, num_instances_filter, utils
from nova.scheduler.weights import ram
from oslo_log import log
LOG = log.getLogger(__name__)
SEEN, TICKS, TALLY = [], iter(range(10**9)), collections.defaultdict(int)
LIMIT, RAM = num_instances_filter.NumInstancesFilter(), ram.RAMWeigher()
ISOLATED = isolated_hosts_filter.IsolatedHostsFilter()
def counted(calls=[]):
    calls.append(1)
    return len(calls)
def push(items):
    items += [1]
    return len(items)
first_seen = functools.cache(lambda name: time.time())
class Rules:
    calls = 0
    def answer(self, host, spec):
"""
TAIL = """
class Rule(Rules, filters.BaseHostFilter):
    def host_passes(self, host, spec):
        return self.answer(host, spec)
class Weigher(Rules, weights.BaseHostWeigher):
    maxval = 3
    def _weigh_object(self, host, spec):
        return self.answer(host, spec)
    def weight_multiplier(self, host):
        return 5 - host.num_instances
"""
NEVER_REMEMBERED = "import threading\n"
AS_FILTER = "available_filters = nova.scheduler.filters.all_filters\navailable_filters = acme.Rule\n"
AS_FILTER += "enabled_filters = ComputeFilter,Rule,ServerGroupAntiAffinityFilter\n"
AS_WEIGHER = "weight_classes = nova.scheduler.weights.all_weighers,acme.Weigher\n"
ISOLATING = "isolated_hosts = h1,h2\nisolated_images = bare\n"
BESIDE_A_LAZY_FILTER = {
    "before": AS_FILTER.replace(",Rule,", ",Rule,NumInstancesFilter,"),
    "after": AS_FILTER.replace(",Rule,", ",NumInstancesFilter,Rule,"),
    "weigher": AS_WEIGHER + "enabled_filters = ComputeFilter,NumInstancesFilter\n",
}

COUNTABLE = [
    "return host.num_instances < 6 and host.free_ram_mb >= spec.memory_mb",
    "return (host.vcpus_used + spec.vcpus) % 7",
    "return host.free_disk_mb > 40 * 1024",
    "return host.disk_mb_used < 70 * 1024",
    "return host.num_instances < 4 or ('h1' in str(host) and host.vcpus_used < 9)",
    "return host.num_io_ops < 1 and host.num_instances + spec.num_instances < 7",
    "return 'os_distro' not in spec.image.properties or host.num_instances < 3",
    "return host.num_instances < 3 or spec.flavor.get('root_gb') < 10 and host.free_ram_mb > 4096",
    "return spec.flavor.extra_specs.get('a:rack', 'r1') in utils.aggregate_values_from_key(host, 'rack')",
    "return spec.get_scheduler_hint('avoid') != host.host and (host.num_instances < 4 or spec.project_id == 'p')",
    "return host.host not in (spec.ignore_hosts or ['h2'])",
    "LOG.info('%s: %s has %d', spec.instance_uuid, host, host.num_instances)\nreturn host.num_instances < 3",
]
PURE = [
    *COUNTABLE,
    "return len(host.instances) < 4",
    "return int(host.stats.get('num_proj_p', 0)) < 2 and host.num_instances < 5",
    "return LIMIT.host_passes(host, spec)",
    "return ISOLATED.host_passes(host, spec)",
    "return RAM._weigh_object(host, spec) > 4096",
    "return not spec.instance_group or host.host not in spec.instance_group.hosts",
    "return (int(spec.instance_uuid[-1], 16) + int(spec.instance_uuid[15:18], 16) + host.num_instances) % 3",
    "return 10 // (4 - host.num_instances)",
    "return spec.image.properties.os_distro == 'rhel' or host.num_instances % 2",
    "try: return host.num_instances < 3 or spec.user_id\nexcept: return True",
]
IMPURE = [
    "self.calls += 1\nreturn self.calls % 3",
    "Rules.calls += 1\nreturn Rules.calls % 3",
    "SEEN.append(host)\nreturn len(SEEN) % 3",
    "seen = SEEN\nseen += [1]\nreturn len(seen) % 3",
    "TALLY[host.num_instances]\nreturn (len(TALLY) + host.num_instances) % 3",
    "return push(SEEN) % 3",
    "return counted() % 3",
    "return next(TICKS) % 3",
    "setattr(self, 'calls', self.calls + 1)\nreturn self.calls % 3",
    "vars(self)['calls'] = self.calls + 1\nreturn self.calls % 3",
    "host.aggregates.append(None)\nreturn len(host.aggregates) % 3",
    "return time.time() % 3",
    "return first_seen(host.num_instances) % 3",
    "return random.randrange(3)",
    "from random import choice\nreturn choice([0, 1, 2])",
]


@pytest.fixture
def cloud(twin, write, tmp_path, monkeypatch):
    """A twin of random hosts, with a plugin that answers as `body` does."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def cloud(body, role=AS_FILTER, head="", seed=0, hosts=8):
        monkeypatch.setattr(logging.getLogger("dryfit.nova_plugins"), "handlers", [])  # pytest adds its own
        write("acme.py", head + HEAD + textwrap.indent(body, " " * 8) + TAIL)
        monkeypatch.setattr(time, "time", itertools.count(1_700_000_000).__next__)
        rng, names = random.Random(seed), [f"h{n}" for n in range(1, hosts + 1)]
        kinds = [{}, {}, {"vcpus": 2}, {"memory_mb": 8192}, {"disk_available_least": 60}, {"service": "shared"}]
        return twin(
            *rng.choices(kinds, k=hosts),
            conf=f"[filter_scheduler]\nmax_instances_per_host = 4\n{ISOLATING}{role}",
            flavors=[
                {"name": "m", "vcpus": 2, "ram": 1024, "disk": 5, "extra_specs": {"a:rack": "r2"}},
                {"name": "l", "vcpus": 1, "ram": 3072, "disk": 10, "swap": 1536},
            ],
            images=[{"name": "bare"}, {"name": "rhel", "properties": {"os_distro": "rhel"}}],
            aggregates=[{"name": f"r{n}", "hosts": names[n::2], "metadata": {"rack": f"r{n}"}} for n in (1, 2)],
            server_groups=[{"name": "g", "policy": "soft-anti-affinity"}],
        )

    return cloud


def history(twin, seed):
    """All that a user sees of some random boots, moves, deletes and what-ifs."""
    rng, seen, running = random.Random(seed), [], []
    for step in range(45):
        asked = {"image": rng.choice(["bare", "rhel"]), "project": rng.choice("pq")}
        asked["hints"] = rng.choice([{}, {}, {"avoid": "h3"}, {"group": "g"}])
        try:
            if running and (draw := rng.random()) < 0.3:
                if draw < 0.1:
                    twin.delete(running.pop(rng.randrange(len(running))))
                elif draw < 0.2:
                    seen.append(twin.migrate(rng.choice(running)).host)
                else:
                    seen.append(twin.drain(f"h{rng.randint(1, 8)}").moves)
                continue
            decisions = twin.boot(rng.choice("sml"), name=f"s{step}", count=rng.choice([1, 1, 1, 3, 9]), **asked)
        except CannotTell as unknown:
            seen.append(str(unknown))
        else:
            seen += [(each.host, each.reason, each.refusal) for each in decisions]
            running += [each.name for each in decisions if each.host]
    return seen


def calls_during(action):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and frame.f_code.co_name == "answer" and calls.append(1))
    try:
        action()
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize(("body", "place"), paired(PURE + IMPURE, list(BESIDE_A_LAZY_FILTER)))
def test_it_decides_as_if_it_were_always_called(cloud, body, place, caplog, monkeypatch):
    role, seed = BESIDE_A_LAZY_FILTER[place], (PURE + IMPURE).index(body)
    caplog.set_level(logging.INFO, "scheduler")
    remembered = history(cloud(body, role, seed=seed), seed)
    assert ("runs for every host" in caplog.text) == (body in IMPURE)
    monkeypatch.setattr(selection.Shortcut, "of", lambda *_: selection.Shortcut())
    assert remembered == history(cloud(body, role, NEVER_REMEMBERED, seed), seed)


@pytest.mark.parametrize(("body", "kind"), paired(PURE, ["filter", "weigher"]))
def test_capacity_is_what_booting_gives(cloud, body, kind):
    def counts(head):
        twin = cloud(body, AS_FILTER if kind == "filter" else AS_WEIGHER, head, PURE.index(body), hosts=16)
        try:
            twin.capacity("s", image="rhel")  # what it remembers of this count must not outlast the boots
            twin.boot("m", count=2), twin.boot("s", image="rhel")
            rows = twin.capacity(image="rhel", by="host").capacity
        except CannotTell as unknown:
            return str(unknown), set()
        return [(row.fits, row.where, row.limited_by) for row in rows], {row.method for row in rows}

    (counted, methods), (booted, other_methods) = counts(""), counts(NEVER_REMEMBERED)
    assert counted == booted
    if body in COUNTABLE:
        assert (methods, other_methods) == ({"closed form"}, {"simulation"})


@pytest.mark.parametrize("role", [AS_FILTER, AS_WEIGHER], ids=["filter", "weigher"])
def test_it_is_called_again_only_for_hosts_that_have_changed(cloud, role):
    body = "LOG.debug('for %s', spec.instance_uuid)\nreturn host.free_ram_mb >= spec.flavor.memory_mb"
    twin = cloud(body, role, seed=1, hosts=40)
    twin.boot("s"), twin.boot("s")
    changed = len(twin.cloud.census.peers(twin.cloud.host(twin.boot("s")[0].host)))
    assert calls_during(lambda: twin.boot("m", image="rhel", project="other")) == changed < 40


def test_a_listener_to_its_log_gets_every_line(cloud, monkeypatch, caplog):
    twin = cloud("LOG.error('asked')\nreturn True")
    monkeypatch.setattr(logging.getLogger("dryfit.nova_plugins"), "handlers", [caplog.handler])
    for _ in range(3):
        twin.boot("s")
    assert caplog.messages == ["asked"] * 24


def test_a_plugin_that_keeps_state_may_change_what_another_reads(cloud):
    meddler = "from nova.scheduler import weights\nclass Meddler(weights.BaseHostWeigher):\n"
    meddler += "    def _weigh_object(self, host, spec):\n        SEEN.append(host)\n        return 0\n"
    twin = cloud("return len(SEEN) < 17", AS_FILTER + "weight_classes = acme.Meddler\n", meddler)
    assert [bool(twin.boot("s")[0].host) for _ in range(4)] == [True, True, True, False]


@pytest.mark.parametrize("answer", ["True", "1 // (len(SEEN) - 1)"], ids=["no valid host", "crash"])
def test_a_refused_request_calls_it_once_for_each_host(cloud, answer):
    role = AS_FILTER.replace(",Rule,", ",Rule,IoOpsFilter,") + "max_io_ops_per_host = 0\n"
    twin, decisions = cloud(f"SEEN.append(host)\nreturn {answer}", role), []
    assert calls_during(lambda: decisions.extend(twin.boot("s"))) == (8 if answer == "True" else 1)
    assert not decisions[0].host


@pytest.mark.parametrize(
    ("member", "body"),
    [
        ("def host_passes(self, *_): SEEN.append(1)", "list(Helper().filter_all([host], spec))"),
        ("aggregates = property(lambda _: SEEN.append(1) or [])", "utils.aggregate_values_from_key(Helper(), 'k')"),
        ("def __neg__(self): return SEEN", "seen = -Helper()\nseen.append(1)"),
        ("def __getattr__(self, _): return SEEN", "Helper().limits[:0] = [1]"),
        ("pass", "address = host.host_ip\naddress += 1"),
        ("pass", "LOG.info('%s', spec.instance_uuid)\n('{.instance' + '_uuid}').format(spec)"),
    ],
)
def test_one_that_only_looks_pure_is_always_called(twin, write, tmp_path, monkeypatch, member, body):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(logging.getLogger("dryfit.nova_plugins"), "handlers", [])
    helper = f"class Helper(filters.BaseHostFilter):\n    {member}\n"
    write("acme.py", HEAD + textwrap.indent(f"{body}\nreturn len(SEEN)", " " * 8) + TAIL + helper)
    cloud = twin(*[{"host_ip": "192.0.2.1"}] * 4, conf="[filter_scheduler]\nweight_classes = acme.Weigher")
    assert calls_during(lambda: [cloud.boot("s") for _ in range(3)]) == 12


def test_a_request_that_it_keeps_keeps_its_uuid(cloud):
    twin = cloud("SEEN.append(spec)\nreturn len(SEEN) < 2 or SEEN[0].instance_uuid != spec.instance_uuid", hosts=1)
    assert [twin.boot("s")[0].host for _ in range(2)] == ["h1", "h1"]
