"""One server's decision, explained."""

import contextlib
from collections.abc import Sequence

from scheduler.engine.inquiry import Findings, Moment, inquire
from scheduler.engine.scheduler import Scheduler
from scheduler.errors import Refusal
from scheduler.model.decision import Decision
from scheduler.model.fork import emptied
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.request import Request
from scheduler.studies.reach import Reach
from scheduler.studies.why import verdict
from scheduler.studies.why.changes import World, changed
from scheduler.studies.why.checks import CLAIM, Checks, funnel
from scheduler.studies.why.explanation import Explanation, FailedCheck, HostVerdict
from scheduler.studies.why.fixes import find_fixes, nearest_misses
from scheduler.studies.why.notes import idle_hints, notes
from scheduler.studies.why.ranking import rank, total_weights


def explain(scheduler: Scheduler, request: Request, names: Sequence[str], member: int, host: str | None) -> Explanation:
    """What would become of `names[member]` if the request were made now. Changes nothing."""
    cloud, world = scheduler.cloud, World(scheduler, request, len(names))
    asked_about = [cloud.host(host)] if host else []
    moment = inquire(scheduler, request, len(names), member)
    rehearsal = changed(world, [])
    decision = rehearsal.scheduler.boot(rehearsal.request, names)[member]

    answer = Explanation(decision.name, decision.flavor, decision.host, "", decision.reason, about_host=host)
    checks = Checks(moment, cloud.hosts, scheduler.config).by_host(_when_empty(world, moment))
    for name, cause in decision.claim_refused_by.items():
        empty = emptied(cloud, [cloud.host(name).record]).hosts[0]
        permanent = isinstance(empty.fit(moment.request.guest, limited=False), Misfit)
        checks[cloud.host(name).index].append(FailedCheck(CLAIM, "claim-refused", cause, "", permanent))
    weights = total_weights(moment).tolist()
    was_weighed = moment.weighed if moment.parts or moment.weighed.sum() == 1 else moment.weighed & False
    answer.hosts = {
        each.name: HostVerdict(not failed, failed, weight if weighed else None)
        for each, failed, weight, weighed in zip(cloud.hosts, checks, weights, was_weighed.tolist(), strict=True)
    }
    answer.funnel = funnel(checks, [stage.name for stage, _ in moment.findings])
    answer.notes = list(notes(scheduler, moment))
    if moment.findings:
        answer.asked = dict(moment.request.needs.queries[0].demand)

    if decision.host:
        subset_size = scheduler.config.conf.filter_scheduler.host_subset_size
        answer.ranking = rank(moment, cloud.hosts, subset_size, [cloud.host(decision.host), *asked_about])
        answer.verdict = verdict.when_placed(answer, decision)
    else:
        misses = [host.name for kind in nearest_misses(moment, cloud.hosts) for host in kind]
        nearest = min(misses, key=lambda name: answer.hosts[name].is_ruled_out, default=None)
        answer.verdict = verdict.when_refused(answer, moment, len(names), nearest)
        answer.fixes = find_fixes(world, moment, decision, member)
    if host:
        answer.verdict = verdict.about_host(answer, host)
    # The user asked for these, and would take the rest of the verdict to honour them.
    answer.verdict = " ".join([*idle_hints(scheduler, moment), answer.verdict])
    return answer


def never_asked(decision: Decision) -> Explanation:
    """For a server of a stack that does not get as far as Nova."""
    return Explanation(
        decision.name, decision.flavor, None, f"{decision.name} is not placed: {decision.reason}.", decision.reason
    )


def _when_empty(world: World, moment: Moment) -> Findings:
    """Tells "can never fit here" from "full now"."""
    scheduler = world.scheduler
    with contextlib.suppress(Refusal):
        if any(found for _, found in moment.findings):
            return Reach(emptied(scheduler.cloud), scheduler.config, scheduler.plugins).findings(world.request)
    return []
