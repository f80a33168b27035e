"""`dryfit place`"""

import sys
from argparse import Namespace
from os.path import realpath
from pathlib import Path

from scheduler.cli import arguments, output
from scheduler.errors import BadInput, printable

EXAMPLES = """\
  dryfit place stack.yaml --cloud cloud.yaml --config-file nova.conf
  dryfit place --flavor m1.small --count 20 --hint group=web --cloud cloud.yaml"""


def register(commands: "arguments.Commands") -> None:
    parser = arguments.add_command(commands, "place", "Where would these servers land?", EXAMPLES, run)
    parser.add_argument("plan", nargs="?", type=Path, metavar="PLAN", help="a Heat template or a request list")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the resulting cloud, as YAML or .json")
    arguments.add_cloud(parser)
    arguments.add_plan_options(parser)
    arguments.add_request(parser)


def run(options: Namespace) -> int:
    from scheduler.api import Plan
    from scheduler.report import data

    request = arguments.request(options)
    if options.save and any(realpath(options.save) == realpath(path) for path in options.parameter_file):
        raise BadInput("saving would overwrite an input that is not a cloud file", str(options.save))
    twin = arguments.twin(options)
    if request is None:
        result = twin.place(options.plan, **arguments.plan_options(options))
    else:
        try:
            result = twin.summarise(Plan(twin.boot(**request)))
        except BadInput as error:
            raise error.at(str(options.cloud)) from None
    if options.save:
        twin.save(options.save)
        print(f"dryfit: saved the cloud to {printable(str(options.save))}", file=sys.stderr)

    if options.format == "json":
        output.write(data.as_json(result))
    elif options.format == "csv":
        output.write(data.as_csv(result.servers, ["name", "flavor", "host", "tied", "reason"]))
    else:
        from scheduler.report.placed import show_placed

        output.write_page(show_placed, result)
    return 0 if result.all_placed else 1
