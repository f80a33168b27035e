"""CSV as people save it: the header, the separator, numbers and times. Plain or gzipped, and read as a stream."""

import csv
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime, tzinfo
from itertools import islice
from pathlib import Path

from scheduler.errors import BadInput, closest
from scheduler.sources.text_stream import open_lines

SEPARATORS = ",;\t|"
MAX_COLUMNS = 1000
MAX_EMPTY_ROWS = 2**21  # twice what a spreadsheet has
MAX_TITLE_LINES = 20
LAST_SECOND = 2**33  # in the year 2242; today's time in milliseconds is far beyond it
LAST_SPREADSHEET_DAY = 100_000
NOTHING = frozenset(["", "null", "\\n", "none"])  # as databases export a missing value
GROUPED = re.compile(r"[1-9]\d{0,2}\.\d{3}")
NAMES = re.compile(r"[\w ()%-]*(,[\w ()%-]*)+")  # any other line may be of a nova.conf, and hold a password
UNITS = {"time": "seconds", "lifetime": "seconds", "mb": "MB", "gb": "GB", "bytes": "bytes"}  # by a meaning's last word

IsHeader = Callable[[set[str]], bool]


class Table:
    """`header` is in lower case, with underscores for spaces. `rows` includes the empty ones."""

    def __init__(self, lines: Iterator[str], is_header: IsHeader, example: str) -> None:
        self._empty_rows = 0
        self.header, self.separator, self.header_line = find_header(lines, is_header, example)
        self.rows = csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)

    @property
    def line(self) -> int:
        return self.header_line + self.rows.line_num

    def columns(self, meanings: Mapping[str, str], likeness: float = 0.7) -> dict[str, int]:
        """The position of each meaning that the header has. `meanings` is by the name of a column."""
        found: dict[str, int] = {}
        for at, name in enumerate(self.header):
            if name in meanings and found.setdefault(meanings[name], at) != at:
                other = self.header[found[meanings[name]]]
                raise BadInput(f"the column {name!r} is given twice" + f", once as {other!r}" * (other != name))
        # Other columns are passed over, but a misspelt one would silently drop its values.
        absent = [name for name, meaning in meanings.items() if meaning not in found]
        for name in self.header:
            if name not in meanings and not name.endswith("_id") and (close := closest(name, absent, likeness)):
                unit = UNITS.get(meanings[close].split("_")[-1])
                if unit and "_" in name and name.split("_")[-1] != close.split("_")[-1]:
                    raise BadInput(f"unknown column {name!r}; give {unit}, as {meanings[close]!r}")
                raise BadInput(f"unknown column {name!r}; did you mean {close!r}?")
        return found

    def unambiguous_rows(self, columns: Mapping[str, int]) -> Iterator[list[str]]:
        """Where spreadsheets separate with semicolons, a point may group thousands."""
        checked = [(meaning, at) for meaning, at in columns.items() if meaning != "server"]

        def check(row: list[str]) -> list[str]:
            for meaning, at in checked:
                if at < len(row) and GROUPED.fullmatch(text := row[at].strip()):
                    whole = text.replace(".", "")
                    raise BadInput(f"{meaning} is {text!r}, which may mean {whole}; write that, or {text}0")
            return row

        return map(check, self.rows) if self.separator == ";" else self.rows

    def is_data(self, row: list[str]) -> bool:
        """False for an empty row. One that does not match the header is an error."""
        if not "".join(row).strip():
            self._empty_rows += 1
            if self._empty_rows > MAX_EMPTY_ROWS:
                raise BadInput(f"more than the limit of {MAX_EMPTY_ROWS:,} empty rows")
            return False
        if len(row) != len(self.header):
            raise BadInput(f"the row has {len(row)} fields, and the header {len(self.header)}")
        return True


@contextmanager
def open_table(path: Path, is_header: IsHeader, example: str) -> Iterator[Table]:
    """An error that is raised inside is given the file's name, and the line that was read last."""
    table = None
    try:
        with open_lines(path) as lines:
            yield (table := Table(lines, is_header, example))
    except BadInput as error:
        raise error.at(f"{path}:{table.line if table else 1}") from None
    except csv.Error as error:
        raise BadInput(str(error), f"{path}:{table.line if table else 1}") from None
    except UnicodeDecodeError:
        raise BadInput("not UTF-8 text; save the file as UTF-8, or if gzipped name it *.gz", str(path)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(getattr(error, "strerror", None) or str(error), str(path)) from None


def find_header(lines: Iterable[str], is_header: IsHeader, example: str) -> tuple[list[str], str, int]:
    """Its names, its separator and its line. No line after it is consumed."""
    likeliest, most_cells = "", 0
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        separator = max(SEPARATORS, key=line.count)
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        names = ["_".join(cell.lower().split()) for cell in cells]
        if is_header(set(names)):
            if len(set(names)) > MAX_COLUMNS:
                raise BadInput(f"more than the limit of {MAX_COLUMNS:,} columns")
            return names, separator, number
        if any(names) and len(names) > most_cells and NAMES.fullmatch(",".join(cells)):
            likeliest, most_cells = ",".join(cells), len(names)
    raise BadInput(f"expected a header such as {example}" + f", not {likeliest[:60]!r}" * bool(likeliest))


def is_nothing(text: str) -> bool:
    return text.strip().lower() in NOTHING


def number(text: str, what: str) -> float:
    """It may be negative, infinite or NaN."""
    try:
        return float(text)
    except ValueError:
        raise BadInput(f"{what} is {text[:40]!r}; expected a plain number, such as 1024.5") from None


def seconds(text: str, zone: tzinfo, what: str = "time", days: range = range(LAST_SPREADSHEET_DAY)) -> float:
    """From seconds or an ISO date. A number in `days` with a fraction is a spreadsheet's date, and is refused."""
    try:
        if ":" in text or text.count("-") > 1:
            date = datetime.fromisoformat(text.strip())
            moment = date.replace(tzinfo=date.tzinfo or zone).timestamp()
        elif (moment := float(text)) % 1 and days.start <= moment < days.stop:
            moment = math.nan
    except ValueError:
        moment = math.nan
    if not 0 <= moment <= LAST_SECOND:
        raise BadInput(f"{what} is {text[:40]!r}; expected Unix seconds, or a form such as 2026-03-01T08:00:00Z")
    return moment
