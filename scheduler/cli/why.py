"""`dryfit why`"""

from argparse import Namespace
from pathlib import Path

from scheduler.cli import arguments, output
from scheduler.cli.progress import progress_bar, ticking
from scheduler.errors import BadInput

EXAMPLES = """\
  dryfit why --flavor m1.gpu --project blue --cloud cloud.yaml --config-file nova.conf
  dryfit why stack.yaml --server web-2 --host cmp-07 --cloud cloud.yaml"""


def register(commands: "arguments.Commands") -> None:
    parser = arguments.add_command(commands, "why", "Why this host, or why none?", EXAMPLES, run)
    parser.add_argument(
        "plan", nargs="?", type=Path, metavar="PLAN", help="a template (Heat, ROS, TOSCA) or a request list"
    )
    parser.add_argument(
        "--server", metavar="NAME", help="the one to explain (default: the first not placed, or the first)"
    )
    parser.add_argument("--host", metavar="NAME", help="why not this host?")
    arguments.add_cloud(parser)
    arguments.add_plan_options(parser)
    arguments.add_request(parser)


def run(options: Namespace) -> int:
    from scheduler.report import data
    from scheduler.studies.why.explanation import Row

    request, twin = arguments.request(options), arguments.twin(options)
    try:
        if request is None:
            with progress_bar() as progress:
                plan_options = arguments.plan_options(options) | {"progress": progress}
                answer = twin.why_in(options.plan, server=options.server, about=options.host, **plan_options)
        else:
            with ticking("explaining"):
                answer = twin.why(server=options.server, about=options.host, **request)
    except BadInput as error:
        raise error.at(str(options.plan or options.cloud)) from None

    if options.format == "json":
        output.write(data.as_json(answer))
    elif options.format == "csv":
        output.write(data.as_csv(answer.rows(), Row._fields))
    else:
        from scheduler.report.why import show_why

        output.write_page(show_why, answer)
    return 0 if answer.host else 1
