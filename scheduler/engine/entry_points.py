"""Plugins by name, through stevedore, which would otherwise log a broken one and carry on."""

from importlib.metadata import EntryPoint, entry_points
from typing import NoReturn

from stevedore import NamedExtensionManager

from scheduler.errors import CannotTell, did_you_mean


def installed(namespace: str) -> dict[str, EntryPoint]:
    """Imports nothing."""
    manager = NamedExtensionManager[object](namespace, [])
    return {entry_point.name: entry_point for entry_point in manager.list_entry_points()}


def names(namespace: str) -> list[str]:
    return sorted(installed(namespace))


def distributions(namespace: str) -> dict[str, str]:
    """Which one installed each plugin. Stevedore's cache does not keep this."""
    return {each.name: each.dist.name if each.dist else "" for each in entry_points(group=namespace)}


def load(namespace: str, name: str) -> object:
    def broken(_: object, entry_point: EntryPoint, error: BaseException) -> NoReturn:
        raise CannotTell(f"the plugin {name} ({entry_point.value}) cannot be loaded: {type(error).__name__}: {error}")

    def missing(_: object) -> NoReturn:
        raise CannotTell(f"no plugin {name!r} is installed in {namespace}{did_you_mean(name, installed(namespace))}")

    manager = NamedExtensionManager[object](
        namespace, [name], on_load_failure_callback=broken, on_missing_entrypoints_callback=missing
    )
    if len({extension.entry_point.value for extension in manager}) > 1:
        sources = " and ".join(extension.entry_point.value for extension in manager)
        raise CannotTell(f"two plugins are installed as {name!r}: {sources}")
    return manager.extensions[0].plugin
