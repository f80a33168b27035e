"""Time `plan` against real Heat's preview of a ResourceGroup, in one run: heat_preview.py [MEMBERS].

HEAT_PYTHON must name the interpreter of an environment with openstack-heat. Heat takes minutes for 3,000 members.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from run import DRYFIT, HERE, REPEATS

from scheduler import plan

TEMPLATE = """\
heat_template_version: 2021-04-16
resources:
  web:
    type: OS::Heat::ResourceGroup
    properties:
      count: {members}
      resource_def:
        type: OS::Nova::Server
        properties: {{name: web-%index%, flavor: m1.small, image: ubuntu, networks: [{{network: private}}]}}
"""


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def median_seconds(count_servers: Callable[[], int], expected: int) -> float:
    runs = []
    for _ in range(REPEATS):
        start, servers = cpu_seconds(), count_servers()
        runs.append(cpu_seconds() - start)
        if servers != expected:
            sys.exit(f"dryfit found {servers} servers, and Heat {expected}")
    return statistics.median(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("members", type=int, nargs="?", default=3000)
    members = parser.parse_args().members
    with tempfile.TemporaryDirectory() as folder:
        template, config = Path(folder, "stack.yaml"), Path(folder, "heat.conf")
        template.write_text(TEMPLATE.format(members=members))
        config.write_text("[DEFAULT]\nmax_resources_per_stack = -1\n")
        heat = json.loads(subprocess.check_output([os.environ["HEAT_PYTHON"], HERE / "heat_baseline.py", template]))
        command = [DRYFIT, "plan", template, "--config-file", config, "-f", "json"]
        whole = median_seconds(lambda: len(json.loads(subprocess.check_output(command))["servers"]), heat["servers"])
        call = median_seconds(lambda: len(plan(template, config=config).servers), heat["servers"])
    print(f"| {heat['servers']:,} servers | CPU time |\n| --- | ---: |")
    print(f"| Heat's preview, without imports | {heat['preview']:.2f} s |")
    print(f"| of which expanding the group | {heat['expansion']:.2f} s |")
    for name, seconds in ("`dryfit plan`, whole process", whole), ("`plan()`", call):
        ratios = f"{heat['preview'] / seconds:,.0f} and {heat['expansion'] / seconds:.1f} times as fast"
        print(f"| {name} | {seconds:.2f} s: {ratios} |")


if __name__ == "__main__":
    main()
