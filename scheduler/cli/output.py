"""Writing a result to standard output."""

import shutil
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from scheduler.errors import BadInput

if TYPE_CHECKING:
    from scheduler.report.page import Page

PIPED_WIDTH = 120

Result = TypeVar("Result")


def write(text: str) -> None:
    """Always UTF-8, whatever the locale, so that any name can be written."""
    sys.stdout.flush()
    try:
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            stream.write(text.encode(errors="backslashreplace"))
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BadInput(f"cannot be written: {error.strerror}", "standard output") from None


def write_page(show: "Callable[[Page, Result], None]", result: Result) -> None:
    from scheduler.report.page import Page

    is_terminal = sys.stdout.isatty()
    page = Page(shutil.get_terminal_size().columns if is_terminal else PIPED_WIDTH, is_terminal)
    show(page, result)
    write(str(page))
