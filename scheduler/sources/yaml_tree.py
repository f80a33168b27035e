"""YAML events to plain dicts and lists.

PyYAML's own composer keeps a node and two marks for every scalar, recurses in C, and lets aliases multiply without
bound. Building from events is several times faster on large files, and lets us set limits.
"""

from collections.abc import Callable, Sequence
from typing import Any

import yaml
from yaml import AliasEvent, CollectionEndEvent, Event, MappingStartEvent, ScalarEvent, SequenceStartEvent

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 5_000_000
NULLS = frozenset({"", "~", "null", "Null", "NULL"})

Scalar = Callable[[ScalarEvent], Any]
ShortForm = Callable[[str, Any], Any]
"""From the name in a tag such as `!Ref`, and the value after it, to what they stand for."""


def as_text(event: ScalarEvent) -> str | None:
    """The text as typed, so that `010`, `1.10` and `true` survive in metadata."""
    return None if event.value in NULLS and not event.style else event.value


_SAFE = yaml.SafeLoader("")


def as_typed(event: ScalarEvent) -> Any:
    """The value that YAML 1.1 gives, except that dates stay text, as they do in Heat."""
    tag = event.tag if event.tag not in (None, "!") else _SAFE.resolve(yaml.ScalarNode, event.value, event.implicit)
    if tag in ("tag:yaml.org,2002:timestamp", "tag:yaml.org,2002:merge"):
        return event.value
    try:
        return _SAFE.construct_document(yaml.ScalarNode(tag, event.value))
    except (ValueError, KeyError, yaml.YAMLError):
        raise _fault(f"this value cannot be read as {tag}", event) from None


def _fault(problem: str, event: Event) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


class TreeBuilder:
    """Builds one document. A repeated key takes its last value, and the first repeat is kept in `duplicate`."""

    def __init__(self, text: str, scalar: Scalar, short_form: ShortForm | None = None) -> None:
        self._next: Callable[[], Any] = yaml.CBaseLoader(text).get_event
        self._scalar = scalar
        self._short_form = short_form
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased_values = 0
        self.duplicate: yaml.MarkedYAMLError | None = None

    def build(self) -> Any:
        root = None
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                value = self._node(event, 0)
                if root is not None and value is not None:
                    raise _fault("a second YAML document starts here; a file holds only one", event)
                root = root if value is None else value
        return root

    def _node(self, event: Any, depth: int) -> Any:
        kind, before = type(event), self._values
        self._values += 1
        is_short = self._short_form and kind is not AliasEvent and (event.tag or "!").partition("!")[2]
        if kind is ScalarEvent:
            value = event.value if is_short else self._scalar(event)
        elif kind is AliasEvent:
            return self._alias(event)
        elif depth >= MAX_DEPTH:
            raise _fault(f"nested more than {MAX_DEPTH} levels deep", event)
        elif kind is SequenceStartEvent:
            value = []
            while not isinstance(item := self._next(), CollectionEndEvent):
                value.append(self._node(item, depth + 1))
        else:
            value = self._mapping(depth + 1)
        if is_short and self._short_form:
            value = self._short_form(event.tag[1:], value)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _fault("this alias names no anchor that ends before it", event)
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased_values += size
        if self._aliased_values > MAX_ALIASED_VALUES:
            raise _fault(f"aliases expand to more than {MAX_ALIASED_VALUES:,} values", event)
        return value

    def _mapping(self, depth: int) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        while not isinstance(event := self._next(), CollectionEndEvent):
            key, value = self._node(event, depth), self._node(self._next(), depth)
            if isinstance(key, dict | list):
                raise _fault("a key must be plain text; if this is text that starts with a bracket, quote it", event)
            if key == "<<" and not getattr(event, "style", None):
                for source in reversed(value) if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _fault("<< can only merge mappings", event)
                    merged |= source
                continue
            if key in own and not self.duplicate:
                self.duplicate = _fault(f"the key {key!r} is given twice", event)
            own[key] = value
        return merged | own if merged else own


def lines_of(text: str, paths: Sequence[Sequence[str | int]]) -> list[int | None]:
    """The line of the value at each path, or of the nearest enclosing value that the text spells out."""
    wanted = [tuple(map(str, path)) for path in paths]
    unseen = {path[:depth] for path in wanted for depth in range(len(path) + 1)}
    lines: dict[tuple[str, ...], int] = {}
    trail: list[str | int | None] = []  # in a list the next index; in a mapping the key, or None before one
    try:
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.NodeEvent):
                is_key = bool(trail) and trail[-1] is None
                if is_key:
                    trail[-1] = getattr(event, "value", "")
                if (here := tuple(map(str, trail))) in unseen:
                    lines[here] = event.start_mark.line + 1  # type: ignore[union-attr]
                    unseen.remove(here)
                    if not unseen:
                        break
                if isinstance(event, MappingStartEvent | SequenceStartEvent):
                    trail.append(None if isinstance(event, MappingStartEvent) else 0)
                    continue
                if is_key:
                    continue
            elif isinstance(event, CollectionEndEvent):
                trail.pop()
            else:
                continue
            if trail:
                trail[-1] = trail[-1] + 1 if isinstance(trail[-1], int) else None
    except yaml.YAMLError:
        pass  # a little valid JSON is not YAML; the path alone still names the place
    return [max(lines.get(path[:depth], 0) for depth in range(len(path) + 1)) or None for path in wanted]
