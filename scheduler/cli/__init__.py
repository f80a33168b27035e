"""The `dryfit` command. Each module is one command: parse, call the API, render.

This module is the process: how it starts, and how it ends. It imports the rest late, so that Ctrl-C is quiet then too.
"""

import gc
import os
import signal
import sys
from collections.abc import Sequence

from scheduler.errors import BadInput, DryfitError

INTERRUPTED, PIPE_CLOSED = 130, 141


def run(arguments: Sequence[str]) -> int:
    from scheduler.cli import commands, output

    try:
        options = commands.parse(arguments)
        status: int = options.run(options)
        return status
    except DryfitError as error:
        fault = error
    except BrokenPipeError:
        return PIPE_CLOSED
    except OSError as error:
        fault = BadInput(error.strerror or str(error), error.filename and str(error.filename))
    except UnicodeEncodeError:
        fault = BadInput("a name or value is not valid UTF-8 text")
    except MemoryError:
        fault = BadInput("out of memory: the input is too large for this machine, or for its limit on a process")
    output.tell(f"{fault.label}: {fault}")
    return fault.exit_status


def main() -> int:
    interrupts: list[int] = []

    def interrupt(number: int, _: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    if is_interruptible := signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    try:
        from scheduler.cli import startup

        startup.prepare()
        status = run(sys.argv[1:])
    except BaseException:
        if not interrupts:  # a library that is interrupted as it loads may raise anything in its place
            raise
    finally:
        if is_interruptible:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        _drop_unwritable_output()
        gc.freeze()  # spares the interpreter a last walk over everything
    return INTERRUPTED if interrupts else status


def _drop_unwritable_output() -> None:
    """Or the interpreter tries again as it exits, complains, and changes the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
