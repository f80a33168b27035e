"""`cmp-[001-040]` to names, and back."""

import itertools
import math
import re
from collections.abc import Iterable

from scheduler.errors import BadInput

MAX_HOSTS = 1_000_000


def expand(pattern: str) -> list[str]:
    """Brackets hold numbers and ranges, as in `r[1-2]n[01-03,07]`. A range is as wide as its first number."""
    if "[" not in pattern and "]" not in pattern:
        return [pattern]
    pieces = re.split(r"\[([^\[\]]*)\]", pattern)
    texts, brackets = pieces[::2], [_spans(piece, pattern) for piece in pieces[1::2]]
    if any("[" in text or "]" in text for text in texts):
        raise BadInput(f"the brackets in {pattern!r} do not pair up")
    if math.prod(sum(len(span) for span, _ in spans) for spans in brackets) > MAX_HOSTS:
        raise BadInput(f"{pattern!r} stands for more than the limit of {MAX_HOSTS:,} hosts")
    choices = [
        [f"{number:0{width}}{text}" for span, width in spans for number in span]
        for spans, text in zip(brackets, texts[1:], strict=True)
    ]
    return ["".join(parts) for parts in itertools.product(texts[:1], *choices)]


def _spans(text: str, pattern: str) -> list[tuple[range, int]]:
    spans = []
    for part in text.split(","):
        bounds = re.fullmatch(r"\s*([0-9]{1,12})\s*(?:-\s*([0-9]{1,12})\s*)?", part)
        if not bounds:
            raise BadInput(f"{pattern!r} is not a host range; write one as cmp-[001-040]")
        first, last = int(bounds[1]), int(bounds[2] or bounds[1])
        if last < first:
            raise BadInput(f"the range in {pattern!r} runs backwards")
        spans.append((range(first, last + 1), len(bounds[1])))
    return spans


def fold(names: Iterable[str]) -> list[str]:
    """Patterns that expand to exactly `names`, in the same order."""
    runs: list[list[str]] = []  # prefix, first number, last number, suffix
    for name in names:
        parts = re.fullmatch(r"(.*?)([0-9]{1,12})([^0-9.]*(?:\..*)?)", name)
        prefix, number, suffix = parts.groups() if parts else (name, "", "")
        if runs and number:
            run_prefix, first, last, run_suffix = runs[-1]
            if first and (prefix, suffix) == (run_prefix, run_suffix) and number == f"{int(last) + 1:0{len(first)}}":
                runs[-1][2] = number
                continue
        runs.append([prefix, number, number, suffix])
    return [
        f"{prefix}{first}{suffix}" if first == last else f"{prefix}[{first}-{last}]{suffix}"
        for prefix, first, last, suffix in runs
    ]


def listed(names: Iterable[str], limit: int = 4) -> str:
    """A few names for a person to read, with runs folded into ranges."""
    patterns = fold(names)
    return ", ".join(patterns[:limit]) + (", ..." if len(patterns) > limit else "")
