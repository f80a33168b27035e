"""`dryfit replay`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from scheduler.cli import arguments, output
from scheduler.cli.progress import progress_bar
from scheduler.errors import BadInput

EXAMPLES = """\
  dryfit replay trace.csv --cloud cloud.yaml --config-file nova.conf
  dryfit replay history.csv.gz --cloud cloud.yaml --empty -f html > replay.html"""


def register(commands: "arguments.Commands") -> None:
    parser = arguments.add_command(commands, "replay", "What happens over this history?", EXAMPLES, run, ["html"])
    parser.add_argument("trace", type=Path, metavar="TRACE", help="a CSV such as time,server,flavor,lifetime; or *.gz")
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the cloud as the last event leaves it")
    add_trace_options(parser)
    arguments.add_cloud(parser)


def add_trace_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading a trace").add_argument
    add("--empty", action="store_true", help="start without the cloud file's servers")
    add("--sort", action="store_true", help="take rows in any order, and hold them all in memory")
    add("--gpu-class", metavar="CLASS", help="the resource class of Alibaba's GPUs, or none (default: the hosts')")


def run(options: Namespace) -> int:
    if options.save and options.save.resolve() == options.trace.resolve():
        raise BadInput("saving would overwrite an input that is not a cloud file", str(options.save))
    twin = arguments.twin(options)
    with progress_bar() as progress:
        given = {name: getattr(options, name) for name in ("empty", "sort", "gpu_class")}
        result = twin.replay(options.trace, **given, progress=progress, apply=bool(options.save))
    if options.save:
        output.save(twin, options.save)
    if options.format == "table":
        from scheduler.report.replay.terminal import show_replay

        output.write_page(show_replay, result)
    elif options.format == "json":
        from scheduler.report.data import as_json

        output.write(as_json(result))
    elif options.format == "html":
        from scheduler.report.replay.html import replay_html

        output.write(replay_html(result))
    else:
        from scheduler.report.replay.rows import replay_csv

        output.write(replay_csv(result))
        for note in result.notes:
            output.tell(note)
    return 1 if result.refused else 0
