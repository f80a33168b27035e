"""Time the studies on 2,000 hosts, 200 flavors and about 50,000 servers, or on a multiple of that."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from run import DRYFIT, HERE, command_line

BOOTS = 83_500  # two in five are deleted again
TOO_BIG = {"name": "too-big", "vcpus": 128, "ram": 1_000_000, "disk": 100}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=int, default=1, help="times as many hosts and servers")
    parser.add_argument("--only", default="", metavar="COMMAND")
    options = parser.parse_args()
    size = [str(2000 * options.scale), str(BOOTS * options.scale)]
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder)
        subprocess.run([sys.executable, HERE / "make_case.py", *size, case, "--flavors=200"], check=True)
        cloud, output = case / "cloud.json", case / "out"
        files = ["--cloud", cloud, "--config-file", case / "nova.conf"]
        subprocess.run([DRYFIT, "place", case / "requests.json", *files, "--save", cloud], stdout=subprocess.DEVNULL)
        filled = json.loads(cloud.read_text())
        filled["flavors"].append(TOO_BIG)
        cloud.write_text(json.dumps(filled))
        print(f"{len(filled['servers']):,} servers\n\n| command | time | peak memory |\n| --- | ---: | ---: |")
        commands = {
            "`why`, placed": ["why", "--flavor", "f0"],
            "`why`, refused, with fixes": ["why", "--flavor", TOO_BIG["name"]],
            "`lint`": ["lint"],
            "`capacity`": ["capacity"],
            "`drain --each`": ["drain", "--each"],
            "`size`, 10% growth": ["size", "--growth", "10%", "--like", "cmp-000000"],
        }
        for label, command in commands.items():
            if options.only not in ("", command[0]):
                continue
            seconds, megabytes = command_line([*command, *files], output)
            print(f"| {label} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
