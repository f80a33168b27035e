"""JSON and CSV, for programs and spreadsheets."""

import csv
import io
from collections.abc import Iterable, Sequence

import msgspec


def as_json(result: msgspec.Struct) -> str:
    return msgspec.json.encode(result).decode() + "\n"


def as_csv(rows: Iterable[object], columns: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_inert(getattr(row, column)) for column in columns] for row in rows)
    return text.getvalue()


def _inert(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    value = " ".join(value) if isinstance(value, list) else value
    if isinstance(value, str) and value.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value
