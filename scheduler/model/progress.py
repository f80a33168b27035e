"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[int, int, str], None]
"""Is told how many steps are done, how many are known so far, and what is afoot."""
