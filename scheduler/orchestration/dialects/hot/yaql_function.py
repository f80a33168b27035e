"""HOT's `yaql` function. The library is optional and slow to import, so it is loaded on first use."""

from functools import cache
from typing import Any

from scheduler.errors import BadInput
from scheduler.orchestration.conversions import expect
from scheduler.orchestration.values import Unknown, Value, rebuild

_HEATS_LIMITS = {"yaql.limitIterators": 200, "yaql.memoryQuota": 10_000}


@cache
def _load() -> tuple[Any, Any] | None:
    """The parser and the standard functions, if yaql is installed."""
    try:
        import yaql
    except ImportError:
        return None
    return yaql.YaqlFactory().create(_HEATS_LIMITS), yaql.create_context()


def query(*, expression: Value, data: Value = None) -> Value:
    text, loaded = expect(expression, str), _load()
    if loaded is None:
        return Unknown("a yaql expression, which needs: pip install 'dryfit[yaql]'")
    parse, context = loaded
    try:
        result = parse(text).evaluate({"data": {} if data is None else data}, context.create_child_context())
    except Exception as error:  # yaql lets Python's own errors through; their text may quote the data
        raise BadInput(f"the yaql expression fails with {type(error).__name__}") from None
    return rebuild(result, lambda part: sorted(part, key=str) if isinstance(part, set | frozenset) else part)
