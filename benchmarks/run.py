"""Time dryfit against Nova's own filters and weighers, in one run: run.py [HOSTS...] [options of make_case.py].

NOVA_PYTHON must name the interpreter of an environment with tests/referee/requirements.txt.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from scheduler import Twin

HERE = Path(__file__).parent
DRYFIT = Path(sys.executable).with_name("dryfit")
REPEATS = 3


def command_line(arguments: list[str | Path], output: Path) -> tuple[float, float]:
    """The median seconds of the whole process (wall or CPU, whichever is longer), and its peak megabytes."""
    runs = []
    for _ in range(REPEATS):
        with output.open("wb") as file:
            start = time.perf_counter()
            _, status, usage = os.wait4(subprocess.Popen([DRYFIT, *arguments], stdout=file).pid, 0)
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit("dryfit failed")
        runs.append((max(time.perf_counter() - start, usage.ru_utime + usage.ru_stime), usage.ru_maxrss / 1024))
    return statistics.median(seconds for seconds, _ in runs), max(megabytes for _, megabytes in runs)


def python_api(case: Path) -> float:
    start = time.perf_counter()
    Twin(case / "cloud.json", case / "nova.conf").place(case / "requests.json")
    return time.perf_counter() - start


def compare(hosts: int, case_options: list[str], case: Path) -> str:
    boots = 20 * hosts + 20_000
    subprocess.run([sys.executable, HERE / "make_case.py", str(hosts), str(boots), case, *case_options], check=True)
    baseline = [os.environ["NOVA_PYTHON"], HERE / "nova_baseline.py", case, f"--limit={max(10, 150_000 // hosts)}"]
    nova = json.loads(subprocess.run(baseline, check=True, capture_output=True).stdout)
    files = [case / "requests.json", "--cloud", case / "cloud.json", "--config-file", case / "nova.conf"]
    seconds, megabytes = command_line(["place", *files, "-f", "json"], case / "out.json")
    ours = json.loads((case / "out.json").read_text())["servers"]
    if [server["host"] for server in ours[: len(nova["servers"])]] != [server["host"] for server in nova["servers"]]:
        sys.exit("dryfit's placements differ from Nova's")
    each, novas = seconds / boots, nova["seconds_per_boot"]
    return (
        f"| {hosts:,} | {boots:,} | {novas * 1e3:.0f} ms | {each * 1e6:.0f} µs | {novas / each:,.0f} "
        f"| {megabytes:.0f} MB | {python_api(case) / boots * 1e6:.0f} µs |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hosts", type=int, nargs="*", default=[1000, 10_000])
    options, case_options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        etc = HERE.parent / "etc"
        example = ["place", etc / "stack.yaml", "--cloud", etc / "cloud.yaml", "--config-file", etc / "nova.conf"]
        print(f"The example stack: {command_line(example, Path(folder, 'out'))[0]:.2f} s\n")
        print("| hosts | boots | Nova | command | times faster | peak memory | Python API |")
        print("| ---: " * 7 + "|")
        for hosts in options.hosts:
            print(compare(hosts, case_options, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
