"""Which hosts a project may use, by the engine's two rules for that."""

from typing import Any

import numpy as np

from scheduler.conf.config import Config
from scheduler.engine.parts import Parts
from scheduler.engine.prefilters import TenantAggregates
from scheduler.errors import Refusal
from scheduler.model.candidates import Mask
from scheduler.model.catalog import Aggregate, Flavor
from scheduler.model.cloud import Cloud
from scheduler.model.request import Request
from scheduler.plugin import Filter
from scheduler.studies.reach import Removals

TENANT_KEY, TENANT_FILTER = "filter_tenant_id", "AggregateMultiTenancyIsolation"
TENANT_OPTION = "limit_tenants_to_placement_aggregate"
STRANGER = ", "  # a project that no aggregate names


def tenant_keys(aggregate: Aggregate) -> dict[str, str]:
    return {key: value for key, value in aggregate.metadata.items() if key.startswith(TENANT_KEY)}


def owners(aggregate: Aggregate) -> list[str]:
    pieces = (piece.strip() for value in tenant_keys(aggregate).values() for piece in value.split(","))
    return list(dict.fromkeys(filter(None, pieces)))


class Tenancy:
    def __init__(self, cloud: Cloud, config: Config, tenant_filter: Filter[Any] | None) -> None:
        self._cloud, self._parts = cloud, Parts(cloud)
        self._rules = [TenantAggregates(config.conf, cloud), *filter(None, [tenant_filter])]
        self._removals: dict[str, Removals | None] = {}
        self.named_projects = {owner for aggregate in cloud.aggregates.values() for owner in owners(aggregate)}

    def removals(self, project: str) -> Removals | None:
        """None if Nova refuses the project outright."""
        if project not in self._removals:
            request = Request(self._cloud.needs, Flavor("", 1, 1), project=project)
            try:
                stages = self._parts.filter_stages(self._rules, request)
                self._removals[project] = [(stage, ~stage.fixed) for stage in stages if stage.fixed is not None]
            except Refusal:
                self._removals[project] = None
        return self._removals[project]

    def open_to(self, project: str) -> Mask:
        removals = self.removals(project)
        hosts = np.full(len(self._cloud.hosts), removals is not None)
        for _, removed in removals or ():
            hosts &= ~removed
        return hosts
