"""Finding the moment at which one server of a plan is decided."""

from collections.abc import Callable, Sequence

from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput, did_you_mean
from scheduler.model.decision import Decision
from scheduler.model.fork import fork
from scheduler.model.request import Request
from scheduler.studies.why.explain import explain, never_asked
from scheduler.studies.why.explanation import Explanation

Run = Callable[[Scheduler], list[Decision]]  # places the whole plan


class _Arrived(Exception):
    def __init__(self, request: Request, names: Sequence[str]) -> None:
        self.request, self.names = request, names


class _Rehearsal(Scheduler):
    """Works on a fork, remembers which boot made each decision, and can stop before one."""

    def __init__(self, scheduler: Scheduler, stop_at: int | None = None) -> None:
        super().__init__(fork(scheduler.cloud), scheduler.config, plugins=scheduler.plugins)
        self.random.setstate(scheduler.random.getstate())
        self.boots: list[list[Decision]] = []
        self._stop_at = stop_at

    def boot(self, request: Request, names: Sequence[str]) -> list[Decision]:
        if len(self.boots) == self._stop_at:
            raise _Arrived(request, names)
        self.boots.append(super().boot(request, names))
        return self.boots[-1]


def explain_in_plan(scheduler: Scheduler, run: Run, server: str | None, host: str | None) -> Explanation:
    """The plan runs twice: once to find the server, and once up to it."""
    first = _Rehearsal(scheduler)
    decision = _choose(run(first), server)
    boots = (
        (number, member)
        for number, made in enumerate(first.boots)
        for member, each in enumerate(made)
        if each is decision
    )
    number, member = next(boots, (None, 0))
    if number is not None:
        second = _Rehearsal(scheduler, stop_at=number)
        try:
            run(second)
        except _Arrived as arrived:
            answer = explain(second, arrived.request, arrived.names, member, host)
            if server is None:  # the question is about the whole plan
                answer.notes += first.unread_hints(besides=arrived.request.hints)
            return _as_shown(answer, decision)
    return never_asked(decision)


def _choose(decisions: list[Decision], server: str | None) -> Decision:
    """The first that is not placed, among those that `server` names or else among all."""
    if not decisions:
        raise BadInput("the plan has no server to explain")
    named = [each for each in decisions if server in (None, each.name, each.id, each.resource)]
    named = named or [each for each in decisions if each.name.rpartition("-")[0] == server]  # a request for several
    if not named:
        raise BadInput(
            f"the plan has no server {server!r}{did_you_mean(str(server), {each.name for each in decisions})}"
        )
    return next((each for each in named if not each.host), named[0])


def _as_shown(answer: Explanation, decision: Decision) -> Explanation:
    """A stack masks what came from a hidden parameter, and an explanation would spell it out."""
    if not decision.masked:
        return answer
    where = f"lands on {decision.host}" if decision.host else f"is not placed. {decision.reason}"
    notes = ["No more is shown, since the request holds the value of a hidden parameter."]
    return Explanation(
        decision.name, decision.flavor, decision.host, f"{decision.name} {where}", decision.reason, notes=notes
    )
