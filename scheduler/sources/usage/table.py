"""Usage as CSV: a row for each sample of a server."""

import csv
import gzip
import math
import zlib
from collections.abc import Iterable
from datetime import datetime, tzinfo
from functools import cache, partial
from itertools import chain
from pathlib import Path

from scheduler.errors import BadInput, did_you_mean
from scheduler.sources.usage.samples import LAST_SECOND, QUANTITIES, Readings, measure

COLUMNS = ("server", "time", *QUANTITIES)
LAST_SPREADSHEET_DAY = 100_000  # a spreadsheet counts days, so a small time with a fraction is not seconds
SYNONYMS = {"timestamp": "time"}


def read_table(path: Path, zone: tzinfo) -> Readings:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            first = file.readline()
            delimiter = max(",;\t", key=first.count)
            rows = csv.reader(chain([first], file), delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                return _read(rows, zone)
            except (BadInput, csv.Error) as error:
                raise BadInput(str(error), f"{path}:{max(rows.line_num, 1)}") from None
    except UnicodeDecodeError:
        raise BadInput("not UTF-8 text; save the file as UTF-8", str(path)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(getattr(error, "strerror", None) or str(error), str(path)) from None


def _read(lines: Iterable[list[str]], zone: tzinfo) -> Readings:
    rows = filter(any, lines)
    header = next(rows, [])
    columns = _columns(header)
    server_at, time_at = columns.pop("server"), columns.pop("time", None)
    seconds = cache(partial(_seconds, zone=zone))  # servers are sampled at the same moments
    readings = Readings()
    for row in rows:
        if len(row) != len(header):
            raise BadInput(f"the row has {len(row)} fields, and the header {len(header)}")
        if not (server := row[server_at].strip()):
            raise BadInput("the row names no server")
        time = math.nan if time_at is None else seconds(row[time_at])
        for quantity, at in columns.items():
            if (value := measure(row[at], quantity)) is not None:
                readings[server, quantity].extend((time, value))
    return readings


def _columns(header: list[str]) -> dict[str, int]:
    names = [SYNONYMS.get(name, name) for name in (cell.strip().lower() for cell in header)]
    if "server" not in names or QUANTITIES.keys().isdisjoint(names):
        raise BadInput(f"expected a header such as server,time,vcpus,memory_mb, not {','.join(header)[:60]!r}")
    for name in filter(None, names):
        if name in COLUMNS and names.count(name) > 1:
            raise BadInput(f"the column {name!r} is given twice")
        # Other columns are passed over, but a misspelt one would silently drop its samples.
        if name not in COLUMNS and (hint := did_you_mean(name, set(COLUMNS).difference(names))):
            raise BadInput(f"unknown column {name!r}{hint}")
    return {name: at for at, name in enumerate(names) if name in COLUMNS}


def _seconds(text: str, zone: tzinfo) -> float:
    try:
        if text.strip().replace(".", "", 1).isdecimal():
            seconds = float(text)
            if seconds % 1 and seconds < LAST_SPREADSHEET_DAY:
                seconds = math.nan
        else:
            moment = datetime.fromisoformat(text.strip())
            seconds = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= LAST_SECOND:
        raise BadInput(f"time is {text[:40]!r}; expected Unix seconds, or a form such as 2026-03-01T08:00:00Z")
    return seconds
