"""Figures as people read them, the same in the terminal and on the page."""

from collections.abc import Mapping

from scheduler.model.names import DISK_GB, MEMORY_MB, PCPU, VCPU
from scheduler.studies.utilisation.results import Group, Oversized, Report

UNKNOWN = "-"
LABELS = {VCPU: "CPU", PCPU: "Pinned CPU", MEMORY_MB: "Memory", DISK_GB: "Disk"}
BYTE_UNITS = {MEMORY_MB: ("MB", "GB", "TB", "PB"), DISK_GB: ("GB", "TB", "PB")}


def label(resource_class: str) -> str:
    return LABELS.get(resource_class, resource_class)


def percent(share: float | None) -> str:
    return UNKNOWN if share is None else "<1%" if 1e-9 < share <= 0.005 else f"{share:.0%}"


def amount(value: float | None, resource_class: str = "") -> str:
    if value is None:
        return UNKNOWN
    unit, *larger = BYTE_UNITS.get(resource_class, [""])
    while larger and value >= 1024:
        value, unit = value / 1024, larger.pop(0)
    return f"{f'{value:,.0f}' if value >= 100 else f'{value:.3g}'} {unit}".rstrip()


def needs(server: Oversized) -> str:
    return ", ".join(
        f"{label(name)} {amount(server.needed[name], name)} of {amount(held, name)}"
        for name, held in server.allocated.items()
    )


def subject(report: Report) -> str:
    limits = "".join(f", {kind} {name}" for kind, name in report.limited_to.items())
    hosts, servers = len(report.hosts), report.server_count
    return f"{hosts:,} host{'s' * (hosts != 1)}, {servers:,} server{'s' * (servers != 1)}{limits}"


def largest_first(groups: Mapping[str, Group], report: Report) -> list[tuple[str, Group]]:
    def cost(group: Group) -> float:
        return sum(held * report.unit_prices.get(name, 0) for name, held in group.allocated.items())

    return sorted(groups.items(), key=lambda item: -cost(item[1]))
