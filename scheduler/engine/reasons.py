"""The sentence that says why no host is left."""

from collections.abc import Iterable

from scheduler.engine.stages import Cause, Stage
from scheduler.model.candidates import Candidates
from scheduler.model.providers import Demand

CAUSES_SHOWN = 3


def removal(stage: Stage, hosts: Candidates) -> str:
    """What one stage did, such as `ComputeFilter removed 2 (the compute service is down)`."""
    causes = sorted(stage.causes(hosts), key=lambda cause: -cause.hosts)
    shown = _with_each_code(causes)
    texts = [_text(cause, counted=len(causes) > 1) for cause in shown]
    if others := sum(cause.hosts for cause in causes if cause not in shown):
        texts.append(f"{others} with other values")
    return f"{stage.name} removed {len(hosts)} ({'; '.join(texts)})"


def no_valid_host(hosts: int, demand: Demand, removals: Iterable[str], fitted: tuple[int, int] | None) -> str:
    """`fitted` is how many of how many servers found a host, if the request got past its first."""
    if not hosts:
        return "No valid host: the cloud has no hosts."
    verdict = "Only {} of the {} servers fit, so none is placed".format(*fitted) if fitted else "No valid host"
    amounts = ", ".join([f"{amount} {resource_class}" for resource_class, amount in demand])
    return f"{verdict}. Asked for {amounts}. Of {hosts} host{'s' * (hosts > 1)}: {', then '.join(removals)}."


def _with_each_code(causes: list[Cause]) -> list[Cause]:
    """The commonest causes, and the commonest of each code, since a rare kind is often the telling one."""
    if len(causes) <= CAUSES_SHOWN:
        return causes
    leaders = {cause.code: cause for cause in reversed(causes)}.values()
    return [cause for rank, cause in enumerate(causes) if rank < CAUSES_SHOWN or cause in leaders]


def _text(cause: Cause, counted: bool) -> str:
    if cause.example:
        who = f"{cause.example} and {cause.hosts - 1} more" if cause.hosts > 1 else cause.example
        return f"{who}: {cause.message}"
    return f"{cause.hosts}: {cause.message}" if counted else cause.message
