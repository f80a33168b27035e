"""What a plugin's exception means for the request that it was working on."""

from scheduler.errors import Crash, DryfitError, Refusal
from scheduler.plugin import Plugin


def blame(plugin: Plugin, error: Exception, host: str | None = None) -> Exception:
    place = f"{plugin.name} at {host}" if host else plugin.name
    if isinstance(error, DryfitError):
        return error.at(place)
    if isinstance(error, Refusal):
        return error
    cause = str(error) if isinstance(error, Crash) else f"{type(error).__name__}: {error}"
    return Refusal(f"Nova's scheduler would crash in {place}: {cause}", "crash")
