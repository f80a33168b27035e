"""The ways in which a question ends without a host."""

from collections.abc import Iterable


class DryfitError(Exception):
    """A fault to report in one line. `where` is the file and the place in it, once a caller knows them."""

    exit_status: int
    label: str

    def __init__(self, cause: str, where: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.where = where

    def __str__(self) -> str:
        return f"{self.where}: {self.cause}" if self.where else self.cause

    def at(self, where: str) -> "DryfitError":
        """Name the place, unless code nearer to the fault already has."""
        self.where = self.where or where
        return self


class BadInput(DryfitError):
    """A file, an option or an argument is wrong."""

    exit_status = 2
    label = "error"


class CannotTell(DryfitError):
    """The answer hangs on data or a plugin that we do not have."""

    exit_status = 3
    label = "cannot tell"


class Refusal(Exception):
    """Nova would not place this request. The text is the reason; the run goes on."""

    def __init__(self, reason: str, code: str = "refused") -> None:
        super().__init__(reason)
        self.code = code


class Crash(Exception):
    """A filter or weigher would raise inside Nova's scheduler, which fails the whole request."""


def closest(name: str, known: Iterable[str], likeness: float = 0.7) -> str | None:
    import difflib

    return next(iter(difflib.get_close_matches(name, list(known), n=1, cutoff=likeness)), None)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A clause to append to an error, or nothing if no known name is close."""
    by_lower_case = {each.lower(): each for each in known}
    wanted = name.lower()
    part = wanted.lstrip("-")
    longer = [each for each in by_lower_case if part in each] if len(part) > 3 else []
    close = closest(wanted, by_lower_case) or (longer[0] if len(longer) == 1 else None)
    return f"; did you mean {by_lower_case[close]!r}?" if close else ""


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
