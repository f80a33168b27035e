"""The effect of going from one cloud and configuration to another. Neither changes."""

import gc
from collections.abc import Iterable

from scheduler.conductor import Conductor
from scheduler.model.edits import SetHost
from scheduler.model.host_ranges import listed
from scheduler.model.progress import Progress
from scheduler.model.request import DEFAULT_PROJECT
from scheduler.model.settings import RATIOS, RESERVED
from scheduler.studies.diff import rules
from scheduler.studies.diff.changes import changes_to_cloud, changes_to_options
from scheduler.studies.diff.gates import gates_of
from scheduler.studies.diff.mobility import Mobility, new_losses, newly_stuck
from scheduler.studies.diff.results import Changed, Difference
from scheduler.studies.diff.room import rooms, under_old_names
from scheduler.studies.host_groups import check_grouping
from scheduler.studies.lint.run import findings_of, not_checked
from scheduler.studies.lint.survey import Survey
from scheduler.studies.pools import BY_REACH, pools

FOR_NEW_SERVERS = "flavor", "image", "project"  # kinds of change that bear on no move of a running server
WEIGHTS_CHANGE = "With other weights, new servers may land on other hosts. `dryfit compare` shows which."


def difference(
    old: Conductor,
    new: Conductor,
    by: str | None,
    each: str,
    project: str | None,
    fail_on: Iterable[str],
    progress: Progress | None,
) -> Difference:
    """`by` groups hosts into pools, and `each` into losses. Room is counted for the `project`."""
    gates = gates_of(fail_on)
    check_grouping(new.cloud, each)
    changes = [*changes_to_options(old.config, new.config), *changes_to_cloud(old.cloud, new.cloud)]
    with new.what_if():
        notes = impose_options(old, new)
        before, after = (Survey(side.cloud, side.config, side.plugins) for side in (old, new))
        old_pools, new_pools = pools(old, by, before), pools(new, by, after)
        new_pools = under_old_names(old_pools, new_pools) if by in (None, BY_REACH) else new_pools
        room = rooms(old, new, old_pools, new_pools, project, progress)
        findings = findings_of(rules.new_flaws(before, after), "the new cloud")
        answer = Difference(
            room.capacity, room.for_anyone, room.pools, rules.reach_changes(before, after),
            rules.newly_misplaced(before, after), [], [], findings, changes, project or DEFAULT_PROJECT, each,
        )  # fmt: skip
        answer.notes = (
            notes + room.notes + [f"Not checked: {text}" for text in not_checked(new.config, new.plugins, after)]
        )
        answer.notes += [WEIGHTS_CHANGE] * any(map(_is_of_weights, changes))
        undecided = rules.undecided(before, after) if gates else {}
        if _bears_on_moves(changes) or old.cloud.drift != new.cloud.drift:
            del before, after
            gc.collect()  # the surveys have cycles, and what follows needs their memory
            was, now = Mobility(old), Mobility(new)
            now.examine(new.cloud.hosted_servers())
            answer.stuck, answer.losses = newly_stuck(was, now), new_losses(was, now, each, progress)
    answer.failures = [failure for gate in gates for failure in gate.failures(answer, undecided)]
    return answer


def _bears_on_moves(changes: list[Changed]) -> bool:
    return any(change.kind not in FOR_NEW_SERVERS for change in changes)


def _is_of_weights(change: Changed) -> bool:
    keys = change.names if change.kind == "option" else [change.key or ""]
    return any(key.endswith(("_weight_multiplier", "weight_classes")) for key in keys)


def impose_options(old: Conductor, new: Conductor) -> list[str]:
    """nova-compute writes a new ratio or reserved amount over Placement's, which is what a snapshot's hosts have.

    Changes the new cloud so, and returns notes.
    """
    notes = []
    for option in (*RATIOS, *RESERVED):
        value = new.config.get("DEFAULT", option)
        if value == old.config.get("DEFAULT", option) or (option in RATIOS and not value):
            continue
        earlier = old.cloud.sections["host"]
        owners = [
            name
            for name, record in new.cloud.sections["host"].items()
            if name in earlier and getattr(earlier[name], option) == getattr(record, option) is not None
        ]
        new.cloud.apply(*(SetHost(name, {option: None}) for name in owners))
        if owners:
            notes.append(f"The new {option} replaces the value of {listed(owners)}, as in those computes' nova.conf.")
    return notes
