"""`dryfit place`"""

from argparse import Namespace
from pathlib import Path

from scheduler.cli import arguments, output
from scheduler.errors import BadInput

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
    inputs = [options.plan, *options.config, *options.environment, *options.parameter_file]
    if options.save and options.save.resolve() in [path.resolve() for path in inputs if path]:
        raise BadInput("--save would overwrite an input that is not the cloud", str(options.save))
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

    if options.format == "json":
        output.write(data.as_json(result))
    elif options.format == "csv":
        output.write(data.as_csv(result.servers, ["name", "flavor", "host", "tied", "reason"]))
    else:
        from scheduler.report.placed import show_placed

        output.write_page(show_placed, result)
    return 0 if result.all_placed else 1
