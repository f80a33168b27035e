"""The overcommit controller against fixed ratios, on public usage series: overcommit.py GOOGLE.tar.gz BITBRAINS_DIR.

Google's series are GCD_VMs of HiPro-IT, derived from Google's 2011 cluster trace (CC BY 4.0). Bitbrains' are GWA-T-12
Rnd, provided by Bitbrains IT Services Inc. through the Grid Workloads Archive.

Servers are sized in two ways, and use is capped at the size:
- as sold: Bitbrains' have the most memory that they were provisioned, and one that never had any is
  left out. Google's have no size, so 100% is 16 GB.
- tight: each has its own peak use, rounded up to a whole GB.

Hosts have 128 GB, and CPU never limits. There are as many as make the peak demand twice their memory, so that every
ratio refuses some servers. Servers arrive in random order, evenly over the first half of their series' span (a day for
Google, a week for Bitbrains), and stay to its end. The controller starts from ratio 1, with its defaults.
"""

import argparse
import gzip
import json
import math
import random
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from scheduler import Twin

HOST_MB, GOOGLE_MB, DEMAND = 128 * 1024, 16 * 1024, 2
STEP, DAY = 300, 86_400
FIXED_RATIOS = 1.0, 1.1, 1.5


class Server(NamedTuple):
    name: str
    size_mb: int
    span: range  # servers with one span run side by side
    used_mb: dict[int, float]  # by the second


def google(archive: Path) -> Iterator[Server]:
    with tarfile.open(archive) as tar:
        for member in filter(tarfile.TarInfo.isfile, tar):
            start = (int(member.name.rpartition("_")[2]) - 1) * DAY
            shares = [min(float(line.split()[1]) / 100, 1) for line in tar.extractfile(member) or ()]
            used = {start + STEP * at: share * GOOGLE_MB for at, share in enumerate(shares)}
            yield Server(Path(member.name).name, GOOGLE_MB, range(start, start + DAY), used)


def bitbrains(folder: Path) -> Iterator[Server]:
    files = {
        path.name.partition(".")[0]: [
            line.split(";") for line in gzip.decompress(path.read_bytes()).decode().splitlines()[1:]
        ]
        for path in folder.glob("*.csv.gz")
    }
    times = [int(row[0]) for rows in files.values() for row in rows]
    span = range(min(times), max(times) + STEP)
    for name, rows in files.items():
        if size := math.ceil(max(float(row[5]) for row in rows) / 1024):
            yield Server(f"vm-{name}", size, span, {int(row[0]): min(float(row[6]) / 1024, size) for row in rows})


def tight(server: Server) -> Server:
    return server._replace(size_mb=1024 * max(math.ceil(max(server.used_mb.values()) / 1024), 1))


def write_case(servers: list[Server], case: Path) -> int:
    """Gives the number of hosts."""
    trace, peak = ["time,server,vcpus,memory_mb,lifetime"], 0
    for span in sorted({server.span for server in servers}, key=lambda span: span.start):
        together = sorted(server for server in servers if server.span == span)
        random.Random(0).shuffle(together)
        peak = max(peak, sum(server.size_mb for server in together))
        for position, server in enumerate(together):
            boot = span.start + position * len(span) // (2 * len(together))
            trace.append(f"{boot},{server.name},1,{server.size_mb},{span.stop - boot}")
    samples = (f"{server.name},{time},{used:.1f}" for server in servers for time, used in server.used_mb.items())
    hosts = max(round(peak / DEMAND / HOST_MB), 1)
    (case / "trace.csv").write_text("\n".join(trace))
    (case / "usage.csv").write_text("\n".join(["server,time,memory_mb", *samples]))
    host = {"name": f"cmp-[1-{hosts}]", "vcpus": 1024, "memory_mb": HOST_MB, "disk_gb": 1}
    (case / "cloud.json").write_text(json.dumps({"hosts": [host]}))
    return hosts


def measure(label: str, servers: list[Server], case: Path) -> None:
    hosts = write_case(servers, case)
    for ratio in (*FIXED_RATIOS, None):
        result = Twin(case / "cloud.json").replay(case / "trace.csv", usage=case / "usage.csv", fixed_ratio=ratio)
        use = result.overcommit
        hosted = f"{result.placed} of {len(servers)} | {use.mean_servers:.1f}"
        minutes = f"{use.hot_host_minutes:,.0f} | {use.unknown_host_minutes:,.0f}"
        cells = f"{hosted} | {minutes} | {use.migrations} | {use.stuck:,}"
        print(f"| {label} | {hosts} | {ratio or 'controller'} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("google", type=Path, help="a .tar.gz of GCD_VMs/vm_JOB_DAY")
    parser.add_argument("bitbrains", type=Path, help="a folder with a .csv.gz for each VM")
    options = parser.parse_args()
    print("| series | hosts | ratio | servers hosted | running | host-min above 90% | unknown | migrations | stuck |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for name, servers in (
            ("Google", list(google(options.google))),
            ("Bitbrains", list(bitbrains(options.bitbrains))),
        ):
            measure(f"{name}, as sold", servers, Path(folder))
            measure(f"{name}, tight", list(map(tight, servers)), Path(folder))


if __name__ == "__main__":
    main()
