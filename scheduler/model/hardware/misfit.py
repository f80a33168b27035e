"""Why hardware does not suit a guest."""

from typing import NamedTuple


class Misfit(NamedTuple):
    code: str
    message: str
