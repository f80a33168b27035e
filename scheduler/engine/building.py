"""After the scheduler: the compute's own claim, which can turn a server away, and the retries that follow."""

from collections import deque
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from scheduler.conf.config import Config
from scheduler.engine.pipeline import Pipeline
from scheduler.engine.selection import Selection
from scheduler.errors import CannotTell
from scheduler.model.catalog import key_of
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.model.hardware.devices import choose_devices
from scheduler.model.hardware.misfit import Misfit
from scheduler.model.hardware.records import Claim
from scheduler.model.host import HostState
from scheduler.model.request import Footprint, Request
from scheduler.model.server import Server

GROUP_POLICY = "group-policy"


class _Build(Struct):
    position: int
    selection: Selection | None  # None once it has been turned away
    alternates: Iterator[HostState]
    refusals: dict[str, Misfit] = {}


class Builder:
    def __init__(self, cloud: Cloud, config: Config) -> None:
        self._cloud = cloud
        self._counts_failures = bool(config.conf.compute.consecutive_build_service_disable_threshold)
        self._checks_groups = not config.conf.workarounds.disable_group_policy_check_upcall

    def start(self, name: str, host: HostState, tied: int, request: Request, footprint: Footprint) -> Decision:
        """Finish a build that the compute has accepted."""
        cloud = self._cloud
        server_id = cloud.servers.new_id(name) if name in cloud.servers else None
        cloud.add(Server(name, server_id, host.name, request, footprint))
        if host.failed_builds:
            cloud.set_failed_builds(host, 0)
        return Decision(name, request.flavor.name, host.name, None, server_id, tied)

    def build(
        self, pipeline: Pipeline, names: Sequence[str], selections: list[Selection], alternates: list[HostState]
    ) -> list[Decision]:
        """Every server has its first attempt before any has its second. Each succeeds or fails alone."""
        request, decisions = pipeline.request, {}
        queue = deque(_Build(position, selection, iter(alternates)) for position, selection in enumerate(selections))
        while queue:
            build = queue.popleft()
            name, selection = names[build.position], build.selection or _next_alternate(pipeline, build)
            if not selection:
                decision = Decision(name, request.flavor.name, None, _reason(pipeline, build.refusals))
            elif isinstance(claim := self.claim(pipeline, selection.host), Misfit):
                self._turn_away(selection.host, claim, build)
                queue.append(build)
                continue
            else:
                footprint = replace(request.running.with_allocation(selection.allocation), claim=claim)
                decision = self.start(name, selection.host, selection.tied, request, footprint)
            decision.claim_refused_by = {host: misfit.message for host, misfit in build.refusals.items()}
            decisions[build.position] = decision
        return [decisions[position] for position in range(len(names))]

    def claim(self, pipeline: Pipeline, host: HostState) -> Claim | Misfit | None:
        """What the compute would set aside of its hardware, or why it turns the server away."""
        try:
            fit = host.fit(pipeline.request.guest, pipeline.limits_nodes, at_compute=True)
        except CannotTell as error:
            raise error.at(f"the claim on {host.name}") from None
        if isinstance(fit, Misfit):
            return fit
        # The compute also tries the devices without regard to nodes, where one alias may take what the next needs.
        wanted = pipeline.request.guest.devices
        if len(wanted) > 1 and isinstance(devices := choose_devices(host.hardware, wanted), Misfit):
            return devices
        if error_text := host.hardware.refuses(fit.claim):
            return Misfit("numa-stale-pinning", f"Nova's fitting keeps the pins of another node: {error_text}")
        return self._against_group(pipeline.request, host) or (fit.claim if fit.claim != Claim() else None)

    def _against_group(self, request: Request, host: HostState) -> Misfit | None:
        """The compute checks the policy again, since alternates and forced hosts have not been through the filter."""
        if not (group := request.group) or not self._checks_groups:
            return None
        members = self._cloud.census.members(key_of(group))
        if group.policy == "anti-affinity" and members[host.index] >= (group.rules.max_server_per_host or 1):
            return Misfit(GROUP_POLICY, f"it already holds {members[host.index]} of anti-affinity group {group.name!r}")
        if group.policy == "affinity" and not members[host.index] and members.any():
            return Misfit(GROUP_POLICY, f"the affinity group {group.name!r} is on another host")
        return None

    def _turn_away(self, host: HostState, misfit: Misfit, build: _Build) -> None:
        build.refusals[host.name], build.selection = misfit, None
        is_excused = misfit.code == GROUP_POLICY and self._cloud.settings.release.has("group_violation_is_no_failure")
        if self._counts_failures and not is_excused:
            self._cloud.set_failed_builds(host, host.failed_builds + 1)


def _next_alternate(pipeline: Pipeline, build: _Build) -> Selection | None:
    for host in build.alternates:
        if allocation := pipeline.allocate(host):
            return Selection(host, 0, allocation)
    return None


def _reason(pipeline: Pipeline, refusals: dict[str, Misfit]) -> str:
    causes = "; ".join(f"{host}: {misfit.message}" for host, misfit in refusals.items())
    reason = f"The compute turned it away, and no alternate within max_attempts was left ({causes})."
    if pipeline.forced:
        return f"{reason} A forced host skips the filters."
    codes = {misfit.code for misfit in refusals.values()} - {GROUP_POLICY}
    needed = {
        "PciPassthroughFilter" if code in ("pci-missing", "pci-in-use") else "NUMATopologyFilter" for code in codes
    }
    missing = sorted(needed - {stage.name for stage in pipeline.live})
    return f"{reason} The scheduler could not know without {' and '.join(missing)}." if missing else reason
