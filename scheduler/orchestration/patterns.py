"""Matching a template's own regular expressions, which can backtrack without end."""

import re

from scheduler.errors import BadInput

MAX_SECONDS = 1


def covers(pattern: re.Pattern[str], text: str, *, by_first_match: bool = False) -> bool:
    import regex  # unlike `re` it has a timeout; slow to import, and few templates need it

    try:
        found = (regex.match if by_first_match else regex.fullmatch)(pattern.pattern, text, timeout=MAX_SECONDS)
    except TimeoutError:
        raise BadInput(f"the pattern takes over {MAX_SECONDS} s to match; simplify it") from None
    except regex.error:
        raise BadInput("the pattern cannot be read; escape its literal braces and brackets") from None
    return found is not None and found.end() == len(text)
