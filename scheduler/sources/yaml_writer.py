"""Plain values to YAML: the text that `yaml.dump` gives, without the node that it keeps for every value."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

_SAFE = yaml.SafeDumper(None)  # type: ignore[arg-type]
_TEXT = _SAFE.DEFAULT_SCALAR_TAG
_NESTED = frozenset([dict, list])


def as_yaml(tree: dict[str, Any]) -> str:
    """A list or mapping that holds only scalars takes one line."""
    start, end = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()], [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    events = (event for part in (start, _events(tree), end) for event in part)
    text: str = yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=120)
    return text


def _events(node: dict[str, Any] | list[Any]) -> Iterator[yaml.Event]:
    items: list[Any] = [each for pair in node.items() for each in pair] if isinstance(node, dict) else node
    is_flat, is_list = _NESTED.isdisjoint(map(type, items)), items is node
    yield (yaml.SequenceStartEvent if is_list else yaml.MappingStartEvent)(None, None, True, flow_style=is_flat)
    for item in items:
        if type(item) in _NESTED:
            yield from _events(item)
        else:
            yield _scalar(item)
    yield yaml.SequenceEndEvent() if is_list else yaml.MappingEndEvent()


@lru_cache(maxsize=16_384, typed=True)
def _scalar(value: str | float | None) -> yaml.ScalarEvent:
    if not isinstance(value, str):
        return yaml.ScalarEvent(None, None, (True, False), _SAFE.represent_data(value).value)
    needs_no_quotes = _SAFE.resolve(yaml.ScalarNode, value, (True, False)) == _TEXT
    return yaml.ScalarEvent(None, None, (needs_no_quotes, True), value)
