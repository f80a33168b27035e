"""The files that table.py times. Servers are scattered by chance, so that no scheduler has a say in the inputs."""

import json
import random
import subprocess
from collections import Counter

import yaml
from make_case import SCOPE, make_cloud, make_conf, make_parser, make_requests
from run import DRYFIT
from table_rows import SERVERS_PER_HOST

from scheduler.studies.match import match

BOOTS_PER_HOST = 10
SAMPLED_PER_HOST, SAMPLES = 2, 48
# It needs the whole of one of the largest hosts, and none is empty.
TOO_BIG = {"name": "too-big", "vcpus": 16, "ram": 1_048_064, "disk": 100, "extra_specs": {}}
SMALL = {"name": "small", "vcpus": 2, "ram": 4096, "disk": 20, "extra_specs": {}}
LARGE = {"name": "large", "vcpus": 32, "ram": 250_000, "disk": 100, "extra_specs": {}}
KINDS = {  # options of make_case.py
    "plain": "",
    "groups": "--groups={hosts}",
    "projects": "--projects=2000",
    "counts": "--count=50",
    "numa": "--hardware --flavors=24",
    "plugin": "--plugin",
}


def scatter(rng, cloud):
    """Servers of flavors that suit their hosts, small ones more often, with room left on every host."""
    servers, hosts = [], {host["name"]: host for host in cloud["hosts"]}
    groups, members = cloud["server_groups"], set()
    for rack in (each for each in cloud["aggregates"] if "ssd" in each["metadata"]):
        suited = [flavor for flavor in cloud["flavors"] if suits(flavor, rack["metadata"])]
        odds = [flavor["vcpus"] ** -0.7 for flavor in suited]
        for name in rack["hosts"]:
            held, host = Counter(), hosts[name]
            for flavor in rng.choices(suited, odds, k=rng.randrange(2, 2 * SERVERS_PER_HOST + 4)):
                if not has_room(host, after := held + needs(flavor)):
                    continue
                held = after
                usage = {"vcpus": round(flavor["vcpus"] * rng.random(), 2), "memory_mb": rng.randrange(flavor["ram"])}
                server = {"name": f"old{len(servers)}", "host": name, "flavor": flavor["name"], "usage": usage}
                servers.append(server | {"project": f"p{rng.randrange(100)}"})
                if groups and (member := (rng.choice(groups)["name"], name)) not in members:
                    members.add(member)
                    servers[-1]["group"] = member[0]
    return servers


def suits(flavor, metadata):
    wanted = {key.partition(":")[2]: value for key, value in flavor["extra_specs"].items() if key.startswith(SCOPE)}
    return all(match(metadata[key], value).matches for key, value in wanted.items())


def needs(flavor):
    specs, ram = flavor["extra_specs"], flavor["ram"]
    pinned, paged = "hw:cpu_policy" in specs, "hw:mem_page_size" in specs
    devices = "pci_passthrough:alias" in specs
    return Counter(ram=ram, disk=flavor["disk"], pinned=pinned * flavor["vcpus"], paged=paged * ram, devices=+devices)


def has_room(host, held):
    memory = host["memory_mb"] * (0.6 if "numa_nodes" in host else 0.95)
    limits = {"ram": memory, "disk": host["disk_gb"], "pinned": host["vcpus"] / 2, "paged": memory / 5, "devices": 8}
    return all(held[key] <= limit for key, limit in limits.items())


def template(servers):
    """Two tiers, and a tenth of the servers written out one by one."""

    def server(**more):
        return {"type": "OS::Nova::Server", "properties": {"flavor": "small", "image": "ubuntu", **more}}

    def tier(name):
        properties = {"count": servers * 9 // 20, "resource_def": server(name=f"{name}-%index%")}
        return {"type": "OS::Heat::ResourceGroup", "properties": properties}

    resources = {name: tier(name) for name in ("web", "app")} | {f"db{n}": server() for n in range(servers // 10)}
    return {"heat_template_version": "2021-04-16", "resources": resources}


def write_series(rng, folder, cloud, boots):
    with (folder / "trace.csv").open("w") as file:
        file.write("time,server,flavor,lifetime\n")
        for n in range(boots):
            file.write(f"{10 * n},job{n},{rng.choice(cloud['flavors'][:-3])['name']},{rng.randrange(1, 4 * boots)}\n")
    with (folder / "usage.csv").open("w") as file:
        file.write("server,time,vcpus,memory_mb\n")
        for server in cloud["servers"][: SAMPLED_PER_HOST * len(cloud["hosts"])]:
            file.writelines(f"{server['name']},{300 * at},{rng.random():.3f},{at}\n" for at in range(SAMPLES))


def write_inputs(folder, kind, hosts, seed):
    boots = BOOTS_PER_HOST * hosts
    arguments = [hosts, boots, folder, "--flavors=60", *KINDS[kind].format(hosts=hosts).split()]
    options, rng = make_parser().parse_args(map(str, arguments)), random.Random(f"{seed} {kind} {hosts}")
    cloud = make_cloud(rng, options)
    like = next(each for each in cloud["aggregates"] if each["name"] == "rack0")
    like["metadata"] = {
        "ssd": "true",
        "gen": "5",
        "use": "db web",
    }  # `size` copies its hosts, so they suit every flavor
    cloud["servers"] = scatter(rng, cloud)
    cloud["flavors"] += [SMALL, LARGE, TOO_BIG]
    cloud |= {"images": [{"name": "ubuntu"}], "clusters": [{"name": "web", "profiles": [{"flavor": "small"}]}]}
    documents = {"cloud": cloud, "requests": make_requests(rng, options), "stack": template(2 * hosts)}
    folder.mkdir(parents=True, exist_ok=True)
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
        write_yaml(folder / f"{name}.yaml", document)
    (folder / "nova.conf").write_text(make_conf(options) + "[DEFAULT]\nmax_resources_per_stack = -1\n")
    if kind == "plain":
        (folder / "tight.conf").write_text("[DEFAULT]\nram_allocation_ratio = 0.25\n")  # so that growth needs hosts
        write_series(rng, folder, cloud, boots)
        for form in ("json", "yaml"):
            place = f"place stack.json --stack shop --cloud cloud.json --config-file nova.conf --save stacked.{form}"
            subprocess.run([DRYFIT, *place.split()], cwd=folder, capture_output=True, check=True)
    (folder / "done").touch()


def write_yaml(path, document):
    """Servers go one to a line, as people and `--save` write them. PyYAML would take longer than the timing."""
    rest = json.loads(json.dumps({key: value for key, value in document.items() if key != "servers"}))  # no aliases
    text = yaml.dump(rest, Dumper=yaml.CSafeDumper, sort_keys=False)
    lines = [f"- {json.dumps(server)}\n".replace('"', "") for server in document.get("servers", ())]
    path.write_text(text + "servers:\n" * bool(lines) + "".join(lines))
