"""The report for a spreadsheet: a row for each resource class of the cloud, of each group or of each host."""

from types import SimpleNamespace
from typing import Any

from msgspec.structs import asdict

from scheduler.report.data import as_csv
from scheduler.studies.utilisation.results import Group, HostUse, Inventory, Profile, Report, Resource

PARTS = [f"inventory_{part}" for part in Inventory.__struct_fields__]
RESOURCE_COLUMNS = [*(name for name in Resource.__struct_fields__ if name != "inventory"), *PARTS]
PROFILE_COLUMNS = [name for name in Profile.__struct_fields__ if name != "servers_covered"]
BY_CLASS = ["servers_covered", "allocated", "used", "utilisation", "headroom"]
OF_HOSTS = ["total", "free", "allocation_rate", "stranded", "inventory_rate"]
HOST_COLUMNS = ["zone", "broken", "servers", "allocation_rate", "utilisation", "stranded", "imbalance"]


def report_csv(report: Report, by: str | None) -> str:
    if by is None:
        columns = ["resource_class", *RESOURCE_COLUMNS]
        rows = [{"resource_class": name, **_resource(each)} for name, each in report.resources.items()]
    elif by == "host":
        columns = ["name", "resource_class", *HOST_COLUMNS]
        rows = [_host(title, host, name) for title, host in report.hosts.items() for name in host.allocation_rate]
    else:
        columns = ["name", "resource_class", "servers", *BY_CLASS, *PROFILE_COLUMNS, "work_per_allocation"]
        columns += OF_HOSTS if by in ("zone", "aggregate") else []
        groups = report.groups[by].items()
        rows = [_group(title, group, name) for title, group in groups for name in group.resources or group.allocated]
    return as_csv([SimpleNamespace(**dict.fromkeys(columns) | row) for row in rows], columns)


def _resource(resource: Resource) -> dict[str, Any]:
    return asdict(resource) | {f"inventory_{part}": share for part, share in asdict(resource.inventory).items()}


def _host(title: str, host: HostUse, name: str) -> dict[str, Any]:
    cells = {key: value[name] if isinstance(value, dict) else value for key, value in asdict(host).items()}
    return {"name": title, "resource_class": name, **cells}


def _group(title: str, group: Group, name: str) -> dict[str, Any]:
    return {
        **(asdict(group.resources[name]) if group.resources else {}),
        **(asdict(group.profile[name]) if group.profile and name in group.profile else {}),
        **{column: getattr(group, column).get(name) for column in BY_CLASS},
        "name": title,
        "resource_class": name,
        "servers": group.servers,
        "work_per_allocation": group.work.per_allocation.get(name) if group.work else None,
    }
