"""The `dryfit` command. Each module is one command: parse, call the API, render."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from scheduler.cli import startup
from scheduler.errors import BadInput, DryfitError, printable

COMMANDS = (
    *("init", "snapshot", "place", "plan", "stack", "cluster", "why", "lint"),
    *("capacity", "drain", "size", "report", "replay", "compare", "overcommit", "rebalance", "match", "plugins"),
)
INTERRUPTED, PIPE_CLOSED = 130, 141


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import

        print(f"dryfit {version('dryfit')}")
        parser.exit()


def run(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="dryfit",
        description="An offline twin of OpenStack Nova's scheduler. It reads files, and changes no cloud.",
        epilog="Exit status: 0 yes, 1 no, 2 bad input, 3 cannot tell.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in COMMANDS:
        import_module(f"{__name__}.{command}").register(commands)
    options = parser.parse_args(arguments)
    try:
        status: int = options.run(options)
    except DryfitError as error:
        print(f"dryfit: {error.label}: {printable(str(error))}", file=sys.stderr)
        return error.exit_status
    except UnicodeEncodeError:
        print("dryfit: error: a name or value is not valid UTF-8 text", file=sys.stderr)
        return BadInput.exit_status
    return status


def main() -> int:
    startup.prepare()
    logging.basicConfig(format="dryfit: warning: %(message)s")
    try:
        return run(sys.argv[1:])
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return PIPE_CLOSED
    finally:
        gc.freeze()  # spares the interpreter a last walk over everything
