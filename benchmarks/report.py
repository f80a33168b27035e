"""Time `report` with 200 flavors and 25 servers a host, each with a usage: report.py [HOSTS...]."""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from run import DRYFIT, HERE, command_line

BOOTS_A_HOST = 42  # two in five are deleted again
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


def measure(hosts: int, case: Path) -> None:
    size = [str(hosts), str(BOOTS_A_HOST * hosts)]
    subprocess.run([sys.executable, HERE / "make_case.py", *size, case, "--flavors=200"], check=True)
    cloud, series = case / "cloud.json", case / "usage.csv"
    files = ["--cloud", cloud, "--config-file", case / "nova.conf"]
    subprocess.run([DRYFIT, "place", case / "requests.json", *files, "--save", cloud], stdout=subprocess.DEVNULL)
    servers = add_usage(cloud, series)
    runs = {f"`-f {form}`": ["-f", form] for form in ("table", "json", "html", "prometheus")}
    runs[f"`--usage`, {min(servers, SAMPLED_SERVERS) * SAMPLES:,} rows"] = ["--usage", series]
    for label, options in runs.items():
        seconds, megabytes = command_line(["report", *files, *options], case / "out")
        print(f"| {hosts:,} | {servers:,} | {label} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)


def main() -> None:
    print("| hosts | servers | `report` | time | peak memory |\n| ---: | ---: | --- | ---: | ---: |")
    for hosts in map(int, sys.argv[1:] or ["2000"]):
        with tempfile.TemporaryDirectory() as folder:
            measure(hosts, Path(folder))


if __name__ == "__main__":
    main()
