"""Time `report` on 2,000 hosts, 200 flavors and about 50,000 servers that have a usage, and on ten times that."""

import itertools
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from run import DRYFIT, HERE, command_line

HOSTS, BOOTS = 2_000, 84_000  # two in five are deleted again
SAMPLED_SERVERS, SAMPLES = 5_000, 288  # a day, every five minutes


def add_usage(cloud: Path, series: Path) -> int:
    rng, filled = random.Random(0), json.loads(cloud.read_text())
    flavors = {flavor["name"]: flavor for flavor in filled["flavors"]}
    for server in filled["servers"]:
        flavor = flavors[server["flavor"]]
        server["usage"] = {"vcpus": round(flavor["vcpus"] * rng.random(), 2), "memory_mb": rng.randrange(flavor["ram"])}
        server["project"] = f"project{rng.randrange(100)}"
        server["metadata"] = {"application": f"app{rng.randrange(300)}"}
    cloud.write_text(json.dumps(filled))
    with series.open("w") as file:
        file.write("server,time,vcpus,memory_mb\n")
        for server in filled["servers"][:SAMPLED_SERVERS]:
            file.writelines(f"{server['name']},{300 * at},{rng.random():.3f},{at}\n" for at in range(SAMPLES))
    return len(filled["servers"])


def multiply(cloud: Path, times: int) -> None:
    """Copies of the hosts and servers, in the same zones. Booting that many would take minutes."""
    filled, prefixes = json.loads(cloud.read_text()), [f"copy{n}-" for n in range(times)]
    filled["hosts"] = [host | {"name": p + host["name"]} for p in prefixes for host in filled["hosts"]]
    filled["servers"] = [
        server | {"name": p + server["name"], "host": p + server["host"]}
        for p in prefixes
        for server in filled["servers"]
    ]
    aggregates = {}
    for prefix, each in itertools.product(prefixes, filled["aggregates"]):
        name = each["name"] if "availability_zone" in each["metadata"] else prefix + each["name"]
        copy = aggregates.setdefault(name, each | {"name": name, "hosts": []})
        copy["hosts"] += [prefix + host for host in each["hosts"]]
    cloud.write_text(json.dumps(filled | {"aggregates": list(aggregates.values())}))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder)
        make_case = [sys.executable, HERE / "make_case.py", str(HOSTS), str(BOOTS), case, "--flavors=200"]
        subprocess.run(make_case, check=True)
        cloud, series, wider = case / "cloud.json", case / "usage.csv", case / "wider.conf"
        wider.write_text(f"[scheduler]\nmax_placement_results = {10 * HOSTS}\n")
        files = ["--cloud", cloud, "--config-file", case / "nova.conf", "--config-file", wider]
        subprocess.run([DRYFIT, "place", case / "requests.json", *files, "--save", cloud], stdout=subprocess.DEVNULL)

        def measure(label: str, *options: str | Path) -> None:
            seconds, megabytes = command_line(["report", *files, *options], case / "out")
            print(f"| {label} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)

        print(f"{add_usage(cloud, series):,} servers\n\n| `report` | time | peak memory |\n| --- | ---: | ---: |")
        for form in ("table", "json", "html", "prometheus"):
            measure(f"`-f {form}`", "-f", form)
        measure(f"`--usage`, {SAMPLED_SERVERS * SAMPLES:,} rows", "--usage", series)
        multiply(cloud, 10)
        measure("`-f json`, ten times the size", "-f", "json")


if __name__ == "__main__":
    main()
