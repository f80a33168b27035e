"""How Nova's releases differ from the newest in what decides where a new server lands."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from scheduler.errors import BadInput

OLDEST = 24
NEWEST = 34

# From OLDEST on. The last is the one that we print.
_NAMES = (
    ("Xena",),
    ("Yoga",),
    ("Zed",),
    ("Antelope", "2023.1"),
    ("Bobcat", "2023.2"),
    ("Caracal", "2024.1"),
    ("Dalmatian", "2024.2"),
    ("Epoxy", "2025.1"),
    ("Flamingo", "2025.2"),
    ("Gazpacho", "2026.1"),
    ("Hibiscus", "2026.2"),
)

Kind = Literal["feature", "plugin", "option", "default"]


class Difference(NamedTuple):
    """Something that is true of the releases `first` to `last`, and of no others."""

    first: int
    last: int
    kind: Kind
    name: str  # an option is `group.name`
    description: str
    value: object = None  # of a default


DIFFERENCES: tuple[Difference, ...] = (
    Difference(0, 19, "plugin", "RamFilter", "Placement checks memory instead."),
    Difference(0, 27, "plugin", "AvailabilityZoneFilter", "Placement selects the zone instead."),
    Difference(0, 26, "default", "DEFAULT.initial_cpu_allocation_ratio", "16, later 4.", 16.0),
    Difference(0, 26, "default", "DEFAULT.initial_ram_allocation_ratio", "1.5, later 1.", 1.5),
)

_ROWS = {(row.kind, row.name): row for row in DIFFERENCES}


@dataclass(frozen=True)
class Release:
    number: int
    name: str

    def has(self, feature: str) -> bool:
        """Raises KeyError for a feature that the table does not know."""
        return self.covers(_ROWS["feature", feature])

    def ships(self, plugin: str) -> bool:
        """By the class name of a filter or weigher. True for names that the table does not mention."""
        row = _ROWS.get(("plugin", plugin))
        return row is None or self.covers(row)

    def reads(self, group: str, option: str) -> bool:
        """True for options that the table does not mention."""
        row = _ROWS.get(("option", f"{group}.{option}"))
        return row is None or self.covers(row)

    def defaults(self) -> dict[tuple[str, str], object]:
        """Those that differ from the newest release's, and values that stand in for options that this one lacks."""
        rows = [row for row in DIFFERENCES if row.kind == "default" and self.covers(row)]
        return {(group, option): row.value for row in rows for group, option in [row.name.split(".")]}

    def covers(self, row: Difference) -> bool:
        return row.first <= self.number <= row.last


RELEASES = tuple(Release(number, names[-1]) for number, names in enumerate(_NAMES, OLDEST))


def find_release(text: str | int) -> Release:
    """By Nova's version ("27", "27.1.0") or OpenStack's name for it ("Antelope", "2023.1")."""
    wanted = str(text).strip().lower()
    for release, names in zip(RELEASES, _NAMES, strict=True):
        if wanted.partition(".")[0] == str(release.number) or wanted in map(str.lower, names):
            return release
    choices = ", ".join(f"{number} ({', '.join(names)})" for number, names in enumerate(_NAMES, OLDEST))
    raise BadInput(f"unknown release {text!r}; choose from {choices}")


def removed_in(plugin: str) -> int | None:
    """The first release without a filter or weigher that Nova once shipped."""
    row = _ROWS.get(("plugin", plugin))
    return row.last + 1 if row and row.last < NEWEST else None
