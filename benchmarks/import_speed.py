"""Time `dryfit import` on a stand-in with 2,000 hosts, 50,000 servers and 20 ms a call, and loading what it saves."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stand_in import StandIn

LOAD = """
import gc, sys, time
from scheduler import Twin
gc.set_threshold(1_000_000, 50, 100)  # as the command does
start = time.perf_counter()
Twin(sys.argv[1])
print(f"  load: {time.perf_counter() - start:.2f} s")
"""


def main():
    with StandIn(2000, 50_000, delay=0.02) as cloud, tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "clouds.yaml")
        config.write_text(cloud.clouds_yaml())
        environment = {key: value for key, value in os.environ.items() if not key.startswith("OS_")}
        environment |= {"OS_CLIENT_CONFIG_FILE": str(config), "OS_CLOUD": "stand-in"}
        for name in ("cloud.json", "cloud.yaml"):
            path, start = Path(folder, name), time.perf_counter()
            command = [sys.executable, "-m", "scheduler.cli", "import", "--save", path]
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
            print(
                f"{name}, {path.stat().st_size / 1e6:.0f} MB\n  import: {time.perf_counter() - start:.1f} s", flush=True
            )
            subprocess.run([sys.executable, "-c", LOAD, path], check=True)


if __name__ == "__main__":
    main()
