"""What `dryfit compare --search` finds on a trace, and what it costs.

python benchmarks/compare_search.py Huawei-East-1-lt.csv.gz --hosts 70 --vcpus 64 --memory-gb 256
python benchmarks/compare_search.py --hosts 30 --vcpus 48 --memory-gb 128    # on a generated trace

Other options go to `dryfit compare`.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

SIZES = {(1, 4): 40, (2, 4): 25, (4, 16): 20, (8, 16): 8, (8, 64): 5, (24, 96): 2}  # (vCPUs, GB): percent of boots


def generate(path: Path, boots: int = 30_000) -> None:
    """Arrivals that swell and ebb each day, with lifetimes from minutes to days."""
    random, now, lines = Random(0), 0.0, ["time,server,vcpus,memory_gb,lifetime"]
    for number, (vcpus, memory) in enumerate(random.choices(list(SIZES), list(SIZES.values()), k=boots)):
        now += random.expovariate((1 + 0.6 * math.sin(now / 86_400 * math.tau)) / 60)
        lines.append(f"{int(now)},vm-{number},{vcpus},{memory},{int(random.lognormvariate(8.4, 1.3))}")
    path.write_text("\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("trace", nargs="?", type=Path)
    for name, default in ("--hosts", 70), ("--vcpus", 64), ("--memory-gb", 256):
        parser.add_argument(name, type=int, default=default)
    options, others = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        cloud, trace = Path(folder, "cloud.json"), options.trace or Path(folder, "trace.csv")
        host = {"vcpus": options.vcpus, "memory_mb": options.memory_gb * 1024, "disk_gb": 2000}
        cloud.write_text(json.dumps({"hosts": [{"name": f"h[1-{options.hosts}]", "cpu_allocation_ratio": 1, **host}]}))
        if not options.trace:
            generate(trace)
        command = [sys.executable, "-m", "scheduler.cli", "compare", trace, "--search", "--cloud", cloud, *others]
        started = time.monotonic()
        subprocess.run(command, check=True)
    used = os.times()
    print(f"\n{used.children_user + used.children_system:.0f} CPU seconds, {time.monotonic() - started:.0f} s in all")


if __name__ == "__main__":
    main()
