"""Counting without booting, where every stage can say how many more servers a host takes.

Each host then fills up whatever the others do, so weights change the order of the boots but not their number.
"""

import numpy as np

from scheduler.engine.pipeline import Pipeline
from scheduler.engine.placement import ResultLimit
from scheduler.engine.plugins import Plugins
from scheduler.errors import CannotTell, Refusal
from scheduler.studies.capacity.results import Filling, telling

CUT = "max_placement_results"


def in_closed_form(pipeline: Pipeline, plugins: Plugins) -> Filling | None:
    """None if only booting tells."""
    pool = pipeline.pool
    pool.sync()
    if not pipeline.is_plain or a_weigher_may_crash(pipeline, plugins):
        return None
    demand = pipeline.request.needs.queries[0].demand
    bounds = {name: pool.free[name].clip(0) // amount for name, amount in demand}
    in_placement = np.min(list(bounds.values()), axis=0)
    alive, allowed, cut = in_placement > 0, pool.everyone, None
    for stage in pipeline.live:
        if isinstance(stage, ResultLimit):
            cut = stage.limit
        elif stage is not pipeline.room:
            if (headroom := stage.headroom(pool)) is None:
                return None
            try:
                passes = stage.passes(pool, alive)
            except (Refusal, CannotTell):
                return None  # whether Nova gets as far as that host depends on the order
            bounds[stage.name] = np.minimum(bounds.get(stage.name, np.inf), np.where(alive > passes, 0, headroom))
            alive = alive & passes
            allowed = allowed if stage.fixed is None else allowed & passes
    table = np.array(list(bounds.values()))
    counts, causes = table.min(axis=0), table.argmin(axis=0)
    if cut is not None:
        # A host that a filter stops while it has room stays on Placement's list, and keeps a later one off it.
        stays = counts < in_placement
        unreached = (stays.cumsum() - stays >= cut) & (counts > 0)
        counts[unreached], causes[unreached] = 0, len(bounds)
    servers = np.zeros(len(pool.cloud.hosts), np.int64)
    servers[pool.indices] = counts
    counted = telling(allowed, counts > 0) | (causes == len(bounds))
    stopped = zip([*bounds, CUT], np.bincount(causes[counted]).tolist(), strict=False)
    return Filling(int(servers.sum()), servers, {cause: hosts for cause, hosts in stopped if hosts})


def a_weigher_may_crash(pipeline: Pipeline, plugins: Plugins) -> bool:
    """One of ours does so only for a host that it cannot weigh now. An operator's might at any time."""
    is_foreign = any(not type(weigher).__module__.startswith("scheduler.weighers.") for weigher in plugins.weighers)
    return is_foreign or any(np.isnan(raw).any() for _, raw in pipeline.pool.separate_rows)
