"""From a goal to its moves, with the cloud before and after."""

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput, CannotTell
from scheduler.model.cloud import Cloud
from scheduler.model.host import HostState
from scheduler.model.host_ranges import listed
from scheduler.model.progress import Progress
from scheduler.model.providers import SHARING_TRAIT
from scheduler.model.request import DEFAULT_PROJECT, Request
from scheduler.model.server import Server
from scheduler.studies.capacity import Survey
from scheduler.studies.drain.results import Move
from scheduler.studies.rebalance.draft import Draft
from scheduler.studies.rebalance.empty_hosts import free_hosts
from scheduler.studies.rebalance.hot import Cooler
from scheduler.studies.rebalance.results import HostChange, Load, Rebalance, Standing
from scheduler.studies.rebalance.shifting import Report
from scheduler.studies.rebalance.stranded import Gatherer, largest_flavor
from scheduler.studies.trial import trial_of

GOALS = ("empty-hosts", "stranded", "hot")
DEFAULT_THRESHOLD = 90


def rebalance(
    scheduler: Scheduler,
    goal: str,
    max_moves: int | None,
    flavor: str | None,
    project: str | None,
    cpu_threshold: float | None,
    memory_threshold: float | None,
    progress: Progress | None,
) -> tuple[Rebalance, Cloud]:
    """The plan, and a fork in which it has been carried out."""
    if goal not in GOALS:
        raise BadInput(f"must be one of {', '.join(GOALS)}, not {goal!r}", "goal")
    if max_moves is not None and max_moves < 0:
        raise BadInput("must be 0 or more", "max moves")
    if goal != "stranded" and (flavor, project) != (None, None):
        raise BadInput("takes no flavor or project; those are for the goal stranded", f"goal {goal}")
    if goal != "hot" and (cpu_threshold, memory_threshold) != (None, None):
        raise BadInput("takes no thresholds; those are for the goal hot", f"goal {goal}")
    thresholds = _threshold(cpu_threshold, "cpu"), _threshold(memory_threshold, "memory")

    def report(done: int, known: int) -> None:
        if progress:
            progress(done, known, "hosts looked at")

    trial = trial_of(scheduler)
    draft = Draft(trial, max_moves)
    if goal == "empty-hosts":
        free_hosts(draft, report)
        result = _described(goal, scheduler, draft)
    elif goal == "stranded":
        project = project or DEFAULT_PROJECT
        request = largest_flavor(trial, project) if flavor is None else trial.cloud.request(flavor, project=project)
        result = _gather(scheduler, trial, draft, request, report)
    else:
        result = _cool(scheduler, draft, Cooler(draft, *thresholds), report)
    if doubt := draft.mover.doubt:
        if not result.moves:
            raise doubt
        result.notes.append(f"Moves of which we cannot tell are left out, so a better plan may exist: {doubt}.")
    if sharing := [server.name for server in trial.cloud.servers if _uses_shared_provider(server)]:
        result.notes.append(
            "Nova gives no shared provider to a migration that names its host, so these servers can go only to a host"
            f" that has the resource itself: {listed(sharing)}."
        )
    return result, trial.cloud


def _uses_shared_provider(server: Server) -> bool:
    return any(SHARING_TRAIT in share.provider.traits for share in server.footprint.shares)


def _threshold(percent: float | None, name: str) -> float:
    if percent is not None and not 1 < percent <= 100:
        raise BadInput(
            f"must be a percentage above 1 and at most 100, such as 90, not {percent:g}", f"{name} threshold"
        )
    return percent or DEFAULT_THRESHOLD


def _gather(scheduler: Scheduler, trial: Scheduler, draft: Draft, request: Request, report: Report) -> Rebalance:
    before = Survey(scheduler).room(request)
    if before.fits is None:
        raise CannotTell(before.reason or "", f"flavor {request.flavor.name}")
    Gatherer(draft, request).run(report)
    after = Survey(trial).room(request) if draft.steps else before
    if (after.fits or 0) <= before.fits:  # max_placement_results can hide the new room from a boot
        draft.undo()
        after = before
    result = _described("stranded", scheduler, draft)
    result.flavor, result.before.fits, result.after.fits = request.flavor.name, before.fits, after.fits
    if after.reason:
        result.notes.append(after.reason)
    return result


def _cool(scheduler: Scheduler, draft: Draft, cooler: Cooler, report: Report) -> Rebalance:
    names = [host.name for host in draft.cloud.hosts]
    was_hot, used_before = cooler.is_hot(), cooler.used()
    cooler.run(report)
    result = _described("hot", scheduler, draft)
    result.before.hot_hosts = [names[at] for at in was_hot.nonzero()[0]]
    result.after.hot_hosts = [names[at] for at in cooler.is_hot().nonzero()[0]]
    rows = zip(result.hosts.values(), cooler.total.tolist(), used_before.tolist(), cooler.used().tolist(), strict=True)
    for change, totals, *uses in rows:
        for load, used in zip((change.before, change.after), uses, strict=True):
            parts = zip(cooler.classes, used, totals, strict=True)
            load.utilisation = {name: some / total for name, some, total in parts if total}
    if unsure := [names[at] for at in cooler.may_be_hot().nonzero()[0]]:
        cause = f"servers without a `usage` could make {listed(unsure)} hot"
        if not was_hot.any():
            raise CannotTell(f"no host is known to be hot, but {cause}")
        result.notes.append(f"We cannot tell whether {cause}.")
    if cooler.unmeasured:
        result.notes.append(
            f"Usage is missing for {cooler.unmeasured:,} of {len(draft.servers):,} servers."
            " On a destination, each counts as using its whole flavor."
        )
    return result


def _described(goal: str, scheduler: Scheduler, draft: Draft) -> Rebalance:
    before, after = scheduler.cloud, draft.cloud
    hosts = {old.name: HostChange(_load(old), _load(new)) for old, new in zip(before.hosts, after.hosts, strict=True)}
    freed = [name for name, change in hosts.items() if change.before.servers and not change.after.servers]
    moves = [Move.of(draft.servers[step.server], step.moved) for step in draft.steps]
    return Rebalance(goal, moves, _standing(before), _standing(after), freed, hosts, notes=list(scheduler.notes()))


def _load(host: HostState) -> Load:
    return Load(len(host.servers), host.free.copy())


def _standing(cloud: Cloud) -> Standing:
    used = sum(bool(host.servers) for host in cloud.hosts)
    return Standing(used, len(cloud.hosts) - used)
