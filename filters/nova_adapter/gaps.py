"""Stopping with "cannot tell" when a plugin reaches for a part of Nova that we lack, whatever the plugin catches."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar

from scheduler.plugin import CannotTell

_met: ContextVar[list[str]] = ContextVar("gaps")


class Gap(BaseException):
    """Passes through `except Exception` and `hasattr`, and leaves a note in case a bare `except` swallows it."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        _met.get([]).append(cause)


def not_simulated(what: str) -> Gap:
    return Gap(f"{what} is not simulated")


@contextmanager
def unknown_as_gap() -> Iterator[None]:
    """Goes around our own code where a plugin calls it."""
    try:
        yield
    except CannotTell as unknown:
        raise Gap(unknown.cause) from None


@contextmanager
def reporting_gaps() -> Iterator[None]:
    """Goes around every call into a plugin."""
    met: list[str] = []
    token = _met.set(met)
    try:
        with redirect_stdout(sys.stderr):  # or a stray `print` would spoil our JSON
            yield
    except ImportError as error:  # where Nova runs, the library is presumably installed
        raise CannotTell(f"{type(error).__name__}: {error}") from error
    except SystemExit as error:
        raise CannotTell("it tries to end the process") from error
    finally:
        _met.reset(token)
        if met:
            raise CannotTell(met[0]) from None
