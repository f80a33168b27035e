"""Stages and pools, made once and shared by every request that needs the same one."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from scheduler.engine.blame import blame
from scheduler.engine.stages import Stage, filter_stage
from scheduler.model.cloud import Cloud
from scheduler.model.request import Request
from scheduler.plugin import ColumnWeigher, Filter

STAGE_BYTES_A_HOST = 8

T = TypeVar("T")
S = TypeVar("S", bound=Stage)


class Parts:
    def __init__(self, cloud: Cloud) -> None:
        self.bytes = 0  # roughly
        self._cloud = cloud
        self._parts: dict[Hashable, Any] = {}

    def clear(self) -> None:
        self._parts.clear()
        self.bytes = 0

    def get(self, key: Hashable, bytes_a_host: int, make: Callable[[], T]) -> T:
        part: T | None = self._parts.get(key)
        if part is None:
            part = self._parts[key] = make()
            self.bytes += 1024 + bytes_a_host * len(self._cloud.hosts)
        return part

    def stage(self, make: Callable[..., S], *arguments: Hashable) -> S:
        return self.get((make, *arguments), STAGE_BYTES_A_HOST, lambda: make(*arguments))

    def filter_stages(self, rules: Iterable[Filter[Any]], request: Request) -> list[Stage]:
        """For the rules that apply."""
        wanted = [(rule, wants(rule, request)) for rule in rules]
        return [self.stage(filter_stage, rule, value, self._cloud) for rule, value in wanted if value is not None]


def wants(plugin: Filter[Any] | ColumnWeigher[Any], request: Request) -> Hashable:
    try:
        wanted: Hashable = plugin.wants(request)
        hash(wanted)
    except Exception as error:
        raise blame(plugin, error) from error
    return wanted
