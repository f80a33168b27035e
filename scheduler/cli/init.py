"""`dryfit init`"""

import os
import shlex
from argparse import Namespace
from pathlib import Path

from scheduler.cli import arguments, output
from scheduler.errors import BadInput

STARTER = Path(__file__).with_name("starter")
NAMES = ("cloud.yaml", "nova.conf", "stack.yaml")


def register(commands: "arguments.Commands") -> None:
    summary = "Write a small cloud, configuration and template to start from"
    parser = arguments.add_parser(commands, "init", summary, "  dryfit init\n  dryfit init my-cloud")
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="where to write them (default: here)"
    )
    parser.set_defaults(run=run)


def run(options: Namespace) -> int:
    paths = [options.folder / name for name in NAMES]
    for path in filter(os.path.lexists, paths):
        raise BadInput("already exists, so nothing was written; name another folder: dryfit init DIR", str(path))
    try:
        options.folder.mkdir(parents=True, exist_ok=True)
        for path in paths:
            with path.open("xb") as file:
                file.write((STARTER / path.name).read_bytes())
    except OSError as error:
        raise BadInput(f"cannot be written: {error.strerror}", error.filename or str(options.folder)) from None
    cloud, conf, stack = (shlex.quote(str(path)) for path in paths)
    command = f"dryfit place {stack} --cloud {cloud} --config-file {conf}"
    output.write(f"Wrote {cloud}, {conf} and {stack}. Try next:\n\n  {command}\n")
    return 0
