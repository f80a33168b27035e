"""Type checks, and the conversions that templates rely on. No error here quotes a value, which might be secret."""

import json
import math
from collections.abc import Collection, Iterable
from typing import TypeVar

from scheduler.errors import BadInput, did_you_mean
from scheduler.orchestration.values import Value

T = TypeVar("T")

_KINDS = {
    bool: "true or false",
    dict: "a mapping",
    float: "a number",
    int: "a number",
    list: "a list",
    str: "text",
    type(None): "nothing",
}
_BOOLEANS = dict.fromkeys(["1", "t", "true", "on", "y", "yes"], True)
_BOOLEANS |= dict.fromkeys(["0", "f", "false", "off", "n", "no"], False)


def mismatch(expected: str, value: Value) -> BadInput:
    return BadInput(f"expected {expected}, got {_KINDS.get(type(value), 'another kind of value')}")


def expect(value: Value, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise mismatch(_KINDS[kind], value)
    return value


def unknown_name(kind: str, name: object, known: Iterable[object]) -> BadInput:
    return BadInput(f"unknown {kind} {name!r}{did_you_mean(str(name), map(str, known))}")


def one_of(kind: str, name: Value, known: Collection[str]) -> str:
    if expect(name, str) not in known:
        raise unknown_name(kind, name, known)
    return str(name)


def to_list(value: Value) -> list[Value]:
    return [] if value is None else expect(value, list)


def to_mapping(value: Value) -> dict[Value, Value]:
    return {} if value is None else expect(value, dict)


def to_text(value: Value) -> str:
    return str(value) if isinstance(value, int | float) else expect(value, str)


def to_texts(value: Value) -> list[str]:
    return [to_text(item) for item in to_list(value)]


def to_number(value: Value) -> int | float:
    if isinstance(value, int):
        return value
    if isinstance(value, str | float):
        for parse in (int, float):
            try:
                number = parse(str(value))
            except ValueError:
                continue
            if isinstance(number, int) or math.isfinite(number):
                return number
    raise mismatch("a number", value)


def to_integer(value: Value) -> int:
    return int(to_number(value))


def to_count(value: Value) -> int:
    count = to_integer(value)
    if count < 0:
        raise BadInput("a count cannot be negative")
    return count


def to_boolean(value: Value) -> bool:
    truth = _BOOLEANS.get(str(value).strip().lower()) if isinstance(value, str | int) else None
    if truth is None:
        raise mismatch("true or false", value)
    return truth


def as_sent(value: Value) -> Value:
    """Clients send YAML to Heat as JSON, which turns keys such as `0` and `yes` into text."""
    if isinstance(value, dict):
        return {json.dumps(k) if isinstance(k, int | float | None) else k: as_sent(v) for k, v in value.items()}
    return [as_sent(item) for item in value] if isinstance(value, list) else value


def from_json(value: Value) -> Value:
    """Text is decoded; empty text and anything else stay as they are."""
    if not isinstance(value, str) or not value:
        return value
    try:
        return json.loads(value)
    except ValueError:
        raise BadInput("expected JSON, got other text") from None
