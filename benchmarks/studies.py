"""Time `why` and `lint` on 2,000 hosts, 200 flavors and about 50,000 servers."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from run import DRYFIT, HERE, command_line

BOOTS = 83_500  # two in five are deleted again
TOO_BIG = {"name": "too-big", "vcpus": 128, "ram": 1_000_000, "disk": 100}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder)
        subprocess.run([sys.executable, HERE / "make_case.py", "2000", str(BOOTS), case, "--flavors=200"], check=True)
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
        }
        for label, command in commands.items():
            seconds, megabytes = command_line([*command, *files], output)
            print(f"| {label} | {seconds:.2f} s | {megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    main()
