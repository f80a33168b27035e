"""Where a value stands in a YAML or JSON text."""

from collections.abc import Sequence

import yaml
from yaml import CollectionEndEvent, MappingStartEvent, SequenceStartEvent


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
