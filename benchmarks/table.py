"""Time every command on 10, 500 and 5,000 hosts, with about 24 servers on each, and print one Markdown table.

A cell is the CPU seconds of one run: the whole process for a command; for the Python API, opening the files (JSON)
and the call. With --before, a cell is "before → after", and every answer that differs is listed.
"""

import argparse
import hashlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import uuid
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from stand_in import StandIn
from table_rows import ROWS, SERVERS_PER_HOST, Row

HERE = Path(__file__).resolve().parent
SIZES = {"small": 10, "usual": 500, "10x": 5000}
WAYS = ("YAML", "JSON", "API")
API = """
import sys, time, msgspec
from scheduler import *
def twin(cloud="cloud.json"):
    return Twin(cloud, "nova.conf")
start = time.process_time()
result = {call}
print(time.process_time() - start, file=sys.stderr)
sys.stdout.buffer.write(msgspec.json.encode(result))
"""


class Cell(NamedTuple):
    row: Row
    size: str
    way: str


class Run(NamedTuple):
    seconds: float | None  # None if it was stopped or failed
    megabytes: float = 0
    digest: str = ""
    fault: str = ""


def cells_of(row, options):
    """To keep the run short, cells that would tell little more than their neighbours need --full."""
    skipped = {("small", "JSON")} if row.reads_much else {("small", "JSON"), ("10x", "YAML")}
    skipped |= {("usual", "YAML"), ("10x", "API")} if row.kind != "plain" else set()
    for size in options.sizes if row.has_sizes else ["small"]:
        for way in WAYS:
            if way in options.ways and (row.python or way != "API") and (options.full or (size, way) not in skipped):
                yield Cell(row, size, way)


def folder_of(cell, options):
    return options.inputs / f"{options.seed}-{cell.row.kind}-{cell.size}"


def run(cell, python, options):
    folder, form = folder_of(cell, options), "yaml" if cell.way == "YAML" else "json"
    out = f"out-{uuid.uuid4().hex}"  # always as long, so that lines wrap alike
    values = {"x": form, "n": SIZES[cell.size], "out": out}
    if cell.way == "API":
        command = [python, "-c", API.format(call=cell.row.python.format(**values))]
    else:
        command = [python.with_name("dryfit"), *cell.row.command.format(**values).split()]
    environment = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
    environment |= {"OS_CLIENT_CONFIG_FILE": "clouds.yaml", "OS_CLOUD": "stand-in", "PYTHONPATH": str(HERE)}
    capped = ["sh", "-c", f'ulimit -c 0; ulimit -S -t {options.cap}; exec "$@"', "sh", *command]
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        process = subprocess.Popen(capped, cwd=folder, env=environment, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
        stdout.seek(0), stderr.seek(0)
        answer, told = stdout.read().replace(out.encode(), b""), stderr.read().decode().strip()
    process.returncode, seconds = os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime
    if process.returncode == -signal.SIGXCPU:
        return Run(None)
    if process.returncode not in ((0,) if cell.way == "API" else cell.row.statuses) or "Traceback" in told:
        return Run(None, fault=f"exit status {process.returncode}: {told[-300:]}")
    digest = hashlib.sha256(answer + bytes([process.returncode]))
    if (saved := folder / f"{out}.{form}").exists():
        if cell.row.kind != "live":  # a snapshot holds the time at which it was taken
            digest.update(saved.read_bytes())
        saved.unlink()
    return Run(float(told.split()[-1]) if cell.way == "API" else seconds, usage.ru_maxrss / 1024, digest.hexdigest())


def write(folder, kind, hosts, seed):
    from table_inputs import write_inputs  # not in the parent, whose memory would count as each child's

    write_inputs(folder, kind, hosts, seed)


def serve(folder, hosts, is_ready):
    cloud = StandIn(hosts, SERVERS_PER_HOST * hosts)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "clouds.yaml").write_text(cloud.clouds_yaml())
    is_ready.set()
    cloud.serve_forever()


def prepare(cells, options):
    cases = {folder_of(cell, options): (cell.row.kind, SIZES[cell.size]) for cell in cells}
    with ProcessPoolExecutor(options.jobs) as pool:
        missing = [folder for folder, (kind, _) in cases.items() if kind != "live" and not (folder / "done").exists()]
        for job in [pool.submit(write, folder, *cases[folder], options.seed) for folder in missing]:
            job.result()
    for folder, (kind, hosts) in cases.items():
        if kind == "live":
            is_ready = multiprocessing.Event()
            multiprocessing.Process(target=serve, args=(folder, hosts, is_ready), daemon=True).start()
            is_ready.wait()


def shown(runs, cap):
    def seconds(each):
        if each.seconds is None:
            return "failed" if each.fault else f">{cap}"
        return f"{each.seconds:.{2 if each.seconds < 1 else 1}f}"

    return " → ".join(map(seconds, runs))


def print_table(cells, pythons, options):
    """Returns each cell's runs. Those of one cell follow one another, so that they meet the same machine."""
    columns = [(size, way) for size in SIZES for way in WAYS if any(cell[1:] == (size, way) for cell in cells)]
    print("| |", " | ".join(map(" ".join, columns)), "| peak MB |\n| --- " + "| ---: " * (len(columns) + 1) + "|")
    with ThreadPoolExecutor(options.jobs) as pool:
        jobs = {cell: pool.submit(lambda cell: [run(cell, each, options) for each in pythons], cell) for cell in cells}
        for row in dict.fromkeys(cell.row for cell in cells):
            runs = {cell[1:]: job.result() for cell, job in jobs.items() if cell.row == row}
            peaks = [max(each.megabytes for each in side) for side in zip(*runs.values(), strict=True)]
            texts = [row.label, *(shown(runs.get(column, ()), options.cap) for column in columns)]
            print("|", " | ".join(texts), "|", " → ".join(f"{peak:.0f}" for peak in peaks), "|", flush=True)
    return {f"{cell.row.label} ({cell.size} {cell.way})": job.result() for cell, job in jobs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--only", nargs="+", default=[""], metavar="START", help="rows whose labels start so")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=WAYS)
    parser.add_argument("--full", action="store_true", help="every size in every way, in every row")
    parser.add_argument("--cap", type=int, default=30, metavar="SECONDS", help="of CPU time for a run (default: 30)")
    parser.add_argument("--jobs", type=int, default=2, help="runs at once; keep it within the cores (default: 2)")
    parser.add_argument("--before", type=Path, metavar="VENV", help="another installation, to time on the same inputs")
    parser.add_argument("--inputs", type=Path, metavar="DIR", help="keep the inputs here, and use them again")
    parser.add_argument("--record", type=Path, metavar="FILE", help="write every run, with its answer's digest")
    options = parser.parse_args()
    cells = [cell for row in ROWS if row.label.startswith(tuple(options.only)) for cell in cells_of(row, options)]
    if not cells:
        parser.error("no row matches")
    pythons = [options.before.absolute() / "bin" / "python"] if options.before else []
    with tempfile.TemporaryDirectory() as scratch:
        options.inputs = options.inputs or Path(scratch)
        prepare(cells, options)
        results = print_table(cells, [*pythons, Path(sys.executable)], options)
    if options.record:
        options.record.write_text(json.dumps({key: list(map(Run._asdict, runs)) for key, runs in results.items()}))
    faults = [f"{key}: {each.fault}" for key, runs in results.items() for each in runs if each.fault]
    if options.before:
        pairs = {key: runs for key, runs in results.items() if all(each.digest for each in runs)}
        changed = [f"{key}: the answer differs" for key, (old, new) in pairs.items() if old.digest != new.digest]
        print(f"\n{len(pairs) - len(changed)} answers are the same; {len(results) - len(pairs)} were not compared.")
        faults += changed
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
