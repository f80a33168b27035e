"""Anonymising hides names and changes no decision."""

import ipaddress
import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from scenarios import setups, steps, take
from stand_in import SIZE, id_of

from scheduler import Twin
from scheduler.snapshot.anonymise import Anonymiser
from scheduler.sources.cloud_file import describe, write_cloud_file

CASES = Path(__file__).parents[1] / "cases"


def anonymised(twin, path):
    anonymiser = Anonymiser()
    write_cloud_file(anonymiser.cloud(describe(twin.cloud)), path)
    anonymiser.address("192.0.2.200")  # which the recorded cases give as a hint
    return anonymiser.aliases


def translated(value, aliases):
    if isinstance(value, dict):
        return {key: translated(each, aliases) for key, each in value.items()}
    if isinstance(value, list):
        return [translated(each, aliases) for each in value]
    return re.sub(r"[\w.-]+", lambda word: aliases.get(word[0], word[0]), value) if isinstance(value, str) else value


@settings(max_examples=40)
@given(setup=setups(), before=steps, after=steps)
def test_no_decision_changes(write, setup, before, after):
    cloud, conf = write("cloud.yaml", setup[0]), write("nova.conf", setup[1])
    twin = Twin(cloud, conf)
    for step in before:
        take(twin, step)
    aliases = anonymised(twin, cloud)
    other = Twin(cloud, conf)
    for step in after:
        expected = [aliases.get(decision.host) for decision in take(twin, step)]
        assert [decision.host for decision in take(other, translated(step, aliases))] == expected


@pytest.mark.parametrize(
    "name", ["core-9101", "policy-9101", "policy-9102", "hardware-9101", "operators", "commas", "shared-storage"]
)
def test_no_decision_of_a_recorded_case_changes(write, saved, name):
    case = CASES / name
    twin = Twin(case / "cloud.yaml", case / "nova.conf")
    aliases = anonymised(twin, saved)
    conf = translated((case / "nova.conf").read_text(), aliases)
    requests = translated(yaml.safe_load((case / "requests.yaml").read_text()), aliases)
    ours = Twin(saved, write("nova.conf", conf)).place(write("requests.yaml", requests)).servers
    assert [each.host for each in ours] == [
        aliases.get(each.host) for each in twin.place(case / "requests.yaml").servers
    ]


def test_no_name_is_left(live, snapshot, saved):
    metadata = {"availability_zone": "acme-dc", "filter_tenant_id_acme": "acme-a, acme-b", "tier": "acme", "by": "acme"}
    live.aggregates = [{"uuid": "a", "name": "acme-rack", "hosts": ["cmp-0001"], "metadata": metadata}]
    specs = {"tier": "<or> acme <or> acme2", "note:for": "acme", "trait:CUSTOM_ACME": "required"}
    live.flavors.append({"id": "acme-id", "name": "acme.big", **SIZE, "extra_specs": specs})
    live.server_groups = [{"id": "acme-g", "name": "acme", "policy": "affinity", "members": [], "project_id": "acme-a"}]
    live.providers[live.hypervisors[1]["id"]]["traits"] = ["CUSTOM_ACME"]
    live.providers[live.hypervisors[0]["id"]]["allocations"]["acme-orphan"] = {"resources": {"VCPU": 1}}
    live.hypervisors[2]["host_ip"] = "10.7.9.1"
    renamed = snapshot("--anonymise", "-f", "json").json()["renamed"]
    private = ["acme", "cmp-", "vm-", "example", "small", "10.7.", id_of("0"), id_of("ubuntu"), id_of("project-1")]
    assert [word for word in private if word in saved.read_text().lower()] == []
    twin = Twin(saved)
    assert twin.boot(renamed["acme.big"])[0].host == renamed["cmp-0001"]
    networks = [ipaddress.ip_interface(f"{host.record.host_ip}/24").network for host in twin.cloud.hosts]
    assert networks[0] == networks[1] != networks[2]
