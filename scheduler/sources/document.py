"""A YAML or JSON file, and errors that point into it."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import yaml

from scheduler.errors import BadInput, did_you_mean
from scheduler.sources import yaml_tree

MAX_FILE_BYTES = 512 * 2**20
MAX_NUMBERED_JSON = 200_000

T = TypeVar("T")
Steps = Sequence[str | int]


class Document:
    """The suffix `.json` means JSON; anything else is YAML. No error quotes more of the file than a key."""

    def __init__(self, path: Path, packed: bytes | None = None) -> None:
        """`packed` is the content of a file that lies in an archive, and not at `path`."""
        self.path = path
        self._is_json = path.suffix.lower() == ".json"
        with self._reading(), path.open("rb") if packed is None else io.BytesIO(packed) as file:
            data = file.read(MAX_FILE_BYTES + 1)
            if len(data) > MAX_FILE_BYTES:
                raise BadInput(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB", str(path))
            self.size_in_bytes = len(data)
            self._text = data.decode(json.detect_encoding(data))

    def top_keys(self) -> list[str]:
        """The sections of the file, which tell what kind of file it is."""
        if self._is_json:
            try:
                return list(msgspec.json.decode(self._text, type=dict[str, msgspec.Raw]))
            except (msgspec.MsgspecError, RecursionError):
                pass  # the reader below says what is wrong, and on which line
        tree, _ = self._text_tree
        return list(tree) if isinstance(tree, dict) else []

    def as_heat_reads_it(self, short_form: yaml_tree.ShortForm | None = None) -> Any:
        """Plain values typed by YAML's rules. Dates stay text, and the last of two equal keys wins."""
        with self._reading():
            if self._is_json:
                return json.loads(self._text)
            return yaml_tree.TreeBuilder(self._text, yaml_tree.as_typed, short_form).build()

    def convert(self, schema: type[T]) -> T:
        """Validate against `schema`, which alone decides what is a number: other scalars stay as typed."""
        tree, duplicate = self._text_tree
        with self._reading():
            if duplicate:
                raise duplicate
        try:
            return msgspec.convert(tree, schema, strict=False)
        except msgspec.ValidationError as error:
            raise self._explain(error, schema) from None

    def convert_bulk(self, schema: type[T]) -> T:
        """`convert` for long lists. Well-typed JSON is decoded in one pass, which does not see repeated keys."""
        if self._is_json:
            try:
                return msgspec.json.decode(self._text, type=schema)
            except (msgspec.MsgspecError, RecursionError):
                pass
        return self.convert(schema)

    def where(self, *path: str | int) -> str:
        """`file:line: a.b[0].c`. This reads the file again, so call it only for an error."""
        return self._place(path, *yaml_tree.lines_of(self._text, [path]))

    def places(self, paths: Sequence[Steps]) -> list[str]:
        """`where` for many paths, in one reading. A large JSON file is a program's, and gets no line numbers."""
        skip = self._is_json and len(self._text) > MAX_NUMBERED_JSON
        return list(map(self._place, paths, [None] * len(paths) if skip else yaml_tree.lines_of(self._text, paths)))

    def _place(self, path: Steps, line: int | None) -> str:
        dotted = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")
        return f"{self.path}{f':{line}' if line else ''}{f': {dotted}' if dotted else ''}"

    @cached_property
    def _text_tree(self) -> tuple[Any, Exception | None]:
        with self._reading():
            if self._is_json:
                return json.loads(self._text, parse_int=str, parse_float=str, object_pairs_hook=self._json_object), None
            builder = yaml_tree.TreeBuilder(self._text, yaml_tree.as_text)
            return builder.build(), builder.duplicate

    def _json_object(self, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found = {key: str(value).lower() if type(value) is bool else value for key, value in pairs}
        if len(found) < len(pairs):
            keys = [key for key, _ in pairs]
            repeated = next(key for key in found if keys.count(key) > 1)
            owner = f" in {found['name']!r}" if "name" in found else ""
            raise BadInput(f"the key {repeated!r} is given twice{owner}", str(self.path))
        return found

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BadInput(error.strerror or "cannot be read", str(self.path)) from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise BadInput("not UTF-8 text; save the file as UTF-8", f"{self.path}:{line}") from None
        except json.JSONDecodeError as error:
            raise BadInput(f"not valid JSON: {error.msg}", f"{self.path}:{error.lineno}:{error.colno}") from None
        except yaml.MarkedYAMLError as error:
            raise self._explain_syntax(error) from None
        except yaml.reader.ReaderError as error:
            raise BadInput(f"not YAML text: {error.reason}", str(self.path)) from None
        except RecursionError:
            raise BadInput("nested too deeply", str(self.path)) from None

    def _explain_syntax(self, error: yaml.MarkedYAMLError) -> BadInput:
        cause, mark = ", ".join(filter(None, [error.context, error.problem])), error.problem_mark
        if not mark:
            return BadInput(cause, str(self.path))
        nearby = "\n".join(self._text.split("\n", mark.line + 1)[max(mark.line - 1, 0) : mark.line + 1])
        slips = [slip for pattern, slip in _SLIPS.items() if re.search(pattern, nearby)]
        return BadInput("; ".join([cause, *slips[:1]]), f"{self.path}:{mark.line + 1}:{mark.column + 1}")

    def _explain(self, error: msgspec.ValidationError, schema: type) -> BadInput:
        cause, _, location = str(error).partition(" - at `")
        path: list[str | int] = [key or int(index) for key, index in re.findall(r"\.(\w+)|\[(\d+)\]", location)]
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
            hint = did_you_mean(unknown[1], _keys_at(schema, path))
            return BadInput(f"unknown key {unknown[1]!r}{hint}", self.where(*path, unknown[1]))
        if missing := re.fullmatch(r"Object missing required field `(.*)`", cause):
            return BadInput(f"the key {missing[1]!r} is missing", self.where(*path))
        cause = re.sub(r"`([\w |]+)`", lambda types: _in_words(types[1]), cause.replace("enum value", "choice"))
        return BadInput(cause[0].lower() + cause[1:], self.where(*path))


# What the YAML parser's own words leave a reader to guess.
_SLIPS = {
    r"(?m)^ *\t": "indent with spaces, not tabs",
    "\u00a0": "there is a no-break space here, which looks like a space but is not one",
    r"(?m)^```": "remove the Markdown fence",
    r"[\[{,] *(\w+: +)?[\w.-]+\[\d": 'inside [...] or {...}, quote a host range: "cmp-[01-04]"',
}
_TYPE_WORDS = {
    "array": "a list",
    "bool": "true or false",
    "float": "a number",
    "int": "a whole number",
    "null": "nothing",
    "object": "a mapping",
    "str": "text",
}


def _in_words(types: str) -> str:
    return " or ".join(_TYPE_WORDS.get(name, name) for name in types.removesuffix(" | null").split(" | "))


def _keys_at(schema: type, path: Steps) -> list[str]:
    """The keys that `schema` allows in the mapping at `path`."""
    node: Any = msgspec.inspect.type_info(schema)
    for step in [*path, None]:
        while not isinstance(node, msgspec.inspect.StructType):
            if isinstance(node, msgspec.inspect.UnionType):
                node = next(t for t in node.types if hasattr(t, "fields") or hasattr(t, "item_type"))
            else:
                node = getattr(node, "item_type", None) or node.value_type
        if isinstance(step, str):
            node = next(field.type for field in node.fields if field.name == step)
    return [field.name for field in node.fields]
