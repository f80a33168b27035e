"""`dryfit plan`"""

from argparse import Namespace
from pathlib import Path

from scheduler.cli import arguments, output

EXAMPLES = """\
  dryfit plan stack.yaml -e production.yaml --parameter web_count=20"""


def register(commands: "arguments.Commands") -> None:
    parser = arguments.add_command(commands, "plan", "What does this plan create, in what order?", EXAMPLES, run)
    parser.add_argument("plan", type=Path, metavar="PLAN", help="a Heat template or a request list")
    arguments.add_cloud(parser, required=False)
    arguments.add_plan_options(parser)


def run(options: Namespace) -> int:
    from scheduler.api import list_plugins, plan
    from scheduler.report import data

    if (options.config or options.release) and not options.cloud:
        list_plugins(options.config, release=options.release)  # a slip is still one, even where it has no bearing
    twin = arguments.twin(options) if options.cloud else None
    result = plan(options.plan, twin, config=options.config, seed=options.seed, **arguments.plan_options(options))

    if options.format == "json":
        output.write(data.as_json(result))
    elif options.format == "csv":
        output.write(data.as_csv(result.servers, ["name", "flavor", "resource"]))
    else:
        from scheduler.report.plan import show_plan

        output.write_page(show_plan, result)
    return 0
