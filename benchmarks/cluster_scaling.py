"""Time a cluster that grows from nothing and shrinks back: cluster_scaling.py [NODES] [--hosts N]."""

import argparse
import json
import tempfile
from pathlib import Path

from run import command_line


def measure(nodes: int, hosts: int, suffix: str, folder: Path) -> str:
    cloud = {
        "hosts": [{"name": f"cmp-[1-{hosts}]", "vcpus": 64, "memory_mb": 262144, "disk_gb": 2000}],
        "flavors": [{"name": "small", "vcpus": 2, "ram": 4096, "disk": 40}],
        "clusters": [{"name": "web", "profiles": [{"flavor": "small"}]}],
    }
    empty, full, emptied = (folder / f"{name}.{suffix}" for name in ("empty", "full", "emptied"))
    empty.write_text(json.dumps(cloud))
    cells = []
    for size, source, target in ((nodes, empty, full), (0, full, emptied)):
        arguments = ["cluster", "scale", "web", "--to", str(size), "--cloud", source, "--save", target, "-f", "json"]
        seconds, _ = command_line(arguments, folder / "out.json")
        if (reached := json.loads((folder / "out.json").read_text())["size"]) != size:
            raise SystemExit(f"the cluster has {reached} nodes, not {size}")
        cells.append(f"{seconds:.2f} s")
    return f"| {suffix.upper()} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nodes", type=int, nargs="?", default=5000)
    parser.add_argument("--hosts", type=int, default=1000)
    options = parser.parse_args()
    print(f"| cloud file | 0 to {options.nodes:,} | back to 0 |\n| --- | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("yaml", "json"):
            print(measure(options.nodes, options.hosts, suffix, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
