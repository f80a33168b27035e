"""The filters and weighers that a configuration enables."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from scheduler.conf.config import Config
from scheduler.conf.options import ALL_FILTERS, ALL_WEIGHERS
from scheduler.conf.releases import removed_in
from scheduler.engine import entry_points
from scheduler.errors import BadInput, CannotTell, DryfitError, did_you_mean
from scheduler.plugin import Filter, Plugin, Weigher

FILTERS, WEIGHERS = "dryfit.filters", "dryfit.weighers"
# Our modules carry the names of Nova's, so Nova's dotted path for a built-in plugin follows from its entry point.
NOVA_PACKAGES = {"filters": "nova.scheduler.filters", "scheduler.weighers": "nova.scheduler.weights"}

P = TypeVar("P", bound=Plugin)


@dataclass(frozen=True)
class Plugins:
    filters: list[Filter[Any]]  # in the order in which they run
    weighers: list[Weigher]

    @classmethod
    def enabled_by(cls, config: Config) -> "Plugins":
        return cls(_filters(config), _weighers(config))


def dotted_paths(namespace: str) -> dict[str, str]:
    """Each installed plugin's name, by the path that a configuration would give for it."""
    paths = {}
    for name, entry_point in entry_points.installed(namespace).items():
        package, _, module = entry_point.module.rpartition(".")
        home = f"{NOVA_PACKAGES[package]}.{module}" if package in NOVA_PACKAGES else entry_point.module
        paths[f"{home}.{entry_point.attr}"] = name
    return paths


def _filters(config: Config) -> list[Filter[Any]]:
    options, paths = config.conf.filter_scheduler, dotted_paths(FILTERS)
    available = _resolve(config, "available_filters", paths, {ALL_FILTERS: paths.values()})
    where = config.where("filter_scheduler", "enabled_filters")
    for name in options.enabled_filters:
        if name in paths.values() and name not in available:
            raise BadInput(f"{name} is not among available_filters, so Nova's scheduler would not start", where)
        if not config.release.ships(name):
            span = f"was removed in Nova {removed}" if (removed := removed_in(name)) else "is newer than that"
            raise BadInput(f"Nova {config.release.number} would not start: {name} {span}", where)
        if name not in available:
            raise BadInput(f"there is no filter {name!r}{did_you_mean(name, available)}", where)
    return [_create(config, FILTERS, name, Filter, where) for name in options.enabled_filters]  # type: ignore[type-abstract]


def _weighers(config: Config) -> list[Weigher]:
    paths = dotted_paths(WEIGHERS)
    # Installing a package must not change any answer, so "all" means Nova's own.
    built_in = [name for path, name in paths.items() if path.startswith("nova.") and config.release.ships(name)]
    names = _resolve(config, "weight_classes", paths, {ALL_WEIGHERS: built_in})
    where = config.where("filter_scheduler", "weight_classes")
    return [_create(config, WEIGHERS, name, Weigher, where) for name in names]


def _resolve(config: Config, option: str, paths: dict[str, str], sets: dict[str, Iterable[str]]) -> list[str]:
    names: list[str] = []
    for path in config.get("filter_scheduler", option):
        if path not in paths and path not in sets:
            hint = did_you_mean(path, [*paths, *sets]) or "".join(
                f"; write it as {full}" for full, name in paths.items() if name == path
            )
            fault = BadInput if hint or path.startswith("nova.") else CannotTell
            raise fault(f"no plugin {path!r} is installed{hint}", config.where("filter_scheduler", option))
        names += sets[path] if path in sets else [paths[path]]
    return names


def _create(config: Config, namespace: str, name: str, kind: type[P], where: str) -> P:
    try:
        plugin = entry_points.load(namespace, name)
        if not (isinstance(plugin, type) and issubclass(plugin, kind)):
            raise CannotTell(f"the plugin {name} is not a {kind.__name__} of scheduler.plugin")
        config.register(plugin.options)
        return plugin(config.conf)
    except DryfitError as error:
        raise error.at(where) from None
    except Exception as error:
        raise CannotTell(f"the plugin {name} cannot start: {type(error).__name__}: {error}", where) from error
