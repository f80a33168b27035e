"""The lines of a file that is too long to hold, plain or gzipped, within limits."""

import gzip
import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, StringIO, TextIOWrapper
from itertools import chain
from pathlib import Path

from scheduler.errors import BadInput

BLOCK = 2**13
MAX_LINE = 2**20  # a longer line is cut, and then has a field that is too long or too many of them
MAX_LINES = 50_000_000
MAX_CHARACTERS = 4_000_000_000
MAX_PACKING = 200  # real tables pack about ten times, and one repeated line a thousand
ANY_PACKING_UP_TO = 2**22


@contextmanager
def open_lines(path: Path) -> Iterator[Iterator[str]]:
    with path.open("rb") as raw:
        is_packed = path.suffix.lower() == ".gz"
        stream = gzip.GzipFile(fileobj=raw) if is_packed else raw
        with TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), newline="") as file:
            blocks = _blocks(file, raw if is_packed and raw.seekable() else None)
            yield chain.from_iterable(StringIO(block, newline="") for block in blocks)


def _blocks(file: TextIOWrapper, packed: BufferedReader | None) -> Iterator[str]:
    """Whole lines, many at a time, since gzip runs Python code for every read."""
    characters = lines = 0
    while block := file.read(BLOCK) + file.readline(MAX_LINE):
        characters, lines = characters + len(block), lines + (block.count("\n") or block.count("\r"))
        if lines > MAX_LINES or characters > MAX_CHARACTERS:
            raise BadInput(f"longer than the limit of {MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters")
        if packed and characters > ANY_PACKING_UP_TO and characters > MAX_PACKING * packed.tell():
            raise BadInput(f"it unpacks to more than the limit of {MAX_PACKING} times its size")
        yield block
