"""The report as one page that needs no network and no script."""

from collections import defaultdict
from typing import NamedTuple

from scheduler.report.html import template_environment
from scheduler.report.utilisation import words
from scheduler.studies.utilisation.results import Report

SHADES = 5


class Layer(NamedTuple):
    """One way to colour the heat map: a share for each host that has the figure."""

    title: str
    shares: dict[str, float]


def report_html(report: Report) -> str:
    environment = template_environment(__package__)
    environment.filters["needs"] = words.needs
    environment.filters["shade"] = lambda share: min(int(share * SHADES), SHADES - 1)
    zones = defaultdict(list)
    for name, host in report.hosts.items():
        zones[host.zone].append((name, host))
    return environment.get_template("page.html").render(
        report=report,
        subject=words.subject(report),
        layers=[layer for layer in _layers(report) if any(layer.shares.values())],
        zones=sorted(zones.items()),
        groups={by: words.largest_first(groups, report) for by, groups in report.groups.items()},
    )


def _layers(report: Report) -> list[Layer]:
    def highest(title: str, figure: str, *classes: str) -> Layer:
        shares = {}
        for name, host in report.hosts.items():
            by_class = getattr(host, figure)
            if known := [by_class[each] for each in classes if by_class.get(each) is not None]:
                shares[name] = max(known)
        return Layer(title, shares)

    return [
        highest("Fullest resource", "allocation_rate", *report.resources),
        *(highest(f"{words.label(name)} allocated", "allocation_rate", name) for name in report.resources),
        *(
            highest(f"{words.label(name)} used", "utilisation", name)
            for name, resource in report.resources.items()
            if resource.used is not None
        ),
        highest("Stranded", "stranded", *report.resources),
    ]
