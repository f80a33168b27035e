"""HOT, Heat's own template language, in every version."""

from scheduler.orchestration.dialects.hot.sections import VERSION_KEY, parse

__all__ = ["VERSION_KEY", "parse"]
