"""Checks of running servers and server groups against the rules that are now in force."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial

from scheduler.conductor import Conductor
from scheduler.conductor.tasks.evacuate import evacuation_spec
from scheduler.errors import CannotTell
from scheduler.model.catalog import ServerGroup, key_of
from scheduler.model.host_ranges import listed
from scheduler.model.refusal import Cause, Refused
from scheduler.model.request import Request
from scheduler.model.server import Server
from scheduler.studies.grouping import grouped
from scheduler.studies.lint.findings import Flaw, Path, named
from scheduler.studies.lint.survey import Survey, depends_on_image
from scheduler.studies.lint.tenancy import PLAIN

MAX_EXAMPLES = 2


def unaccepted(survey: Survey, servers: list[Server]) -> Iterator[tuple[Server, str, Cause]]:
    """Of like servers, those that their own host would not accept even if empty, each with the stage and cause."""
    request = servers[0].request
    flavor, image, volume = request.flavor, request.image, request.boot_from_volume
    ask = partial(survey.ask, flavor, volume=volume, ports=request.ports)
    alone = ask()
    suits_image = survey.ask_image(image, volume).kinds if image else None
    for server in servers:
        kind = survey.kind_of[server.host]
        found = None if alone.kinds[kind] else survey.first_cause(alone.exclusions, kind)
        if not found or depends_on_image(found[1]):
            # Pairs of a flavor and an image are many, so a pair is tried only if one of the two fails on its own.
            is_suspect = suits_image is not None and (found or not suits_image[kind])
            found = survey.first_cause(ask(image).exclusions, kind) if is_suspect else None
        if found := found or survey.tenancy.cause(server.request.project, kind):
            yield server, *found


def outside_zone(survey: Survey) -> Iterator[tuple[Server, str, str]]:
    """The servers whose host is not in the zone that they are pinned to, each with that zone and the host's."""
    for server in survey.cloud.hosted_servers():
        pinned = (server.request.availability_zone or "").partition(":")[0]
        if pinned and pinned not in (zones := survey.zones[survey.kind_of[server.host]]):
            yield server, pinned, zones[0]


def misplaced(survey: Survey) -> Iterator[Flaw]:
    def is_explained(request: Request) -> bool:
        image = request.image
        return request.flavor.name in survey.bad_flavors or bool(image and image.name in survey.bad_images)

    found = defaultdict(list)
    unexplained = [servers for servers in survey.like_servers if not is_explained(servers[0].request)]
    for server, stage, cause in (each for servers in unexplained for each in unaccepted(survey, servers)):
        found[stage, cause.code].append((server, cause.message))
    for (stage, _), pairs in found.items():
        examples = {message: server for server, message in reversed(pairs)}
        causes = [
            f"For {server.name} (flavor {server.request.flavor.name}) on {server.host}: {message}."
            for message, server in list(examples.items())[: -MAX_EXAMPLES - 1 : -1]
        ]
        names = [server.name for server, _ in pairs]
        yield Flaw(
            "server-misplaced",
            _path_of(survey, pairs[0][0]),
            f"Today {stage} would not accept the present host of {named('running server', names)}, even if it were "
            f"empty. {' '.join(causes)}",
            "Such a server keeps running outside the rule, and a resize or a migration must find it another host.",
            "Migrate it to a host that qualifies, or change the rule back.",
            names,
        )


def pinned_zones(survey: Survey) -> Iterator[Flaw]:
    found, moves = defaultdict(list), cache(partial(_moves, survey))
    for server, pinned, zone in outside_zone(survey):
        found[pinned, zone, moves(server.request, pinned, zone)].append(server)
    for (pinned, zone, consequence), servers in found.items():
        names, hosts = [server.name for server in servers], sorted({server.host for server in servers})
        yield Flaw(
            "server-zone",
            _path_of(survey, servers[0]),
            f"The pinned availability_zone of {named('server', names)} is {pinned!r}, but {zone!r} is the zone of "
            f"{named('host', hosts)}.",
            consequence,
            f"Put the host back in {pinned!r}, or shelve the server and unshelve it into the zone that you want.",
            names,
        )


def _moves(survey: Survey, request: Request, pinned: str, zone: str) -> str:
    """Where the scheduler would send a server that is pinned to one zone, and runs in another."""
    answer = survey.ask(request.flavor, request.image, request.boot_from_volume, ports=request.ports, pinned=pinned)
    open_kinds = answer.kinds & survey.working & survey.open_to(request.project)
    if (open_kinds & ~survey.kinds_in_zone(pinned)).any():
        return f"The pin holds nothing: a move may take such a server to hosts outside {pinned!r}."
    if not answer.is_known:
        return "Where such a server can be moved cannot be told."
    if open_kinds.any():
        return f"Such a server cannot be moved within {zone!r}: a migration or an evacuation takes it to {pinned!r}."
    return "Such a server cannot be migrated or evacuated: no host would take it."


def _path_of(survey: Survey, server: Server) -> Path:
    return "servers", next(at for at, each in enumerate(survey.cloud.servers) if each is server)


def unsupported_groups(survey: Survey) -> Iterator[Flaw]:
    admission = Conductor(survey.sample, survey.config, survey.plugins).admission
    by_policy = grouped((group.policy, (at, group)) for at, group in enumerate(survey.cloud.server_groups))
    for policy, alike in by_policy.items() if not survey.config.missing_plugins else ():
        try:
            admission.of_move(Request(survey.sample.settings, PLAIN, group=alike[0][1]))
        except Refused as refused:
            groups, plugin = {at: group.name for at, group in alike}, refused.refusal.values["plugin"]
            names = list(groups.values())
            yield Flaw(
                "group-unsupported",
                ("server_groups", min(groups)),
                f"The {policy} policy of {named('server group', names)} needs {plugin}, which is not enabled.",
                "Nova refuses every request to join such a group, and to move a member.",
                f"Add {plugin} to [filter_scheduler] {'weight_classes' if 'soft' in policy else 'enabled_filters'}.",
                names,
            )


def group_policies(survey: Survey) -> Iterator[Flaw]:
    members = grouped(
        (key_of(each.request.group), each) for each in survey.cloud.hosted_servers() if each.request.group
    )
    broken = defaultdict[str, dict[int, str]](dict)
    for at, group in enumerate(survey.cloud.server_groups):
        servers = members.get(key_of(group), [])
        hosts = Counter(survey.cloud.host(server.host).service for server in servers)
        limit = group.rules.members_per_host
        if group.policy == "affinity" and len(hosts) > 1:
            broken[group.policy][at] = f"{group.name} is on {named('host', sorted(hosts))}"
        elif group.policy == "anti-affinity" and hosts:
            [(fullest, most)] = hosts.most_common(1)
            is_settled = most <= limit and all(survey.working[survey.kind_of[each.host]] for each in servers)
            flaws = (_outgrown(survey, ("server_groups", at), group, *part) for part in _by_cell(survey, servers))
            if not is_settled and (flaw := next(filter(None, flaws), None)):
                yield flaw
            elif most > limit:
                broken[group.policy][at] = f"{group.name} has {most} members on {fullest}, and allows {limit}"
    groups = list(survey.cloud.server_groups)
    for policy, causes in broken.items():
        names = [groups[at].name for at in causes]
        yield Flaw(
            "group-broken",
            ("server_groups", min(causes)),
            f"The {policy} policy of {named('server group', names)} is already broken: "
            f"{'; '.join(list(causes.values())[:MAX_EXAMPLES])}.",
            "Nova checks a policy only when it places a server, so it will not mend this.",
            "Migrate members until the policy holds. Forced hosts and members that boot in parallel are usual causes.",
            names,
        )


def _by_cell(survey: Survey, servers: list[Server]) -> Iterator[tuple[list[Server], str | None]]:
    """All the members, and then those of each cell, if they cannot leave it."""
    yield servers, None
    if len(survey.cloud.profiles.cells) > 1 and not survey.config.conf.dryfit.cross_cell_resize:
        for cell, members in grouped((survey.cloud.host(each.host).profile.cell, each) for each in servers).items():
            yield members, cell


def _outgrown(survey: Survey, place: Path, group: ServerGroup, servers: list[Server], cell: str | None) -> Flaw | None:
    limit, kinds = group.rules.members_per_host, survey.nowhere.copy()
    for request in {server.request for server in servers}:
        answer = survey.ask(request.flavor, request.image, request.boot_from_volume, ports=request.ports)
        if not (answer.is_known and answer.kinds.any()):
            return None  # not known, or a finding of its own
        kinds |= answer.kinds & survey.open_to(request.project) & survey.kinds_in_zone(request.availability_zone)
    needed = -(-len(servers) // limit)
    nodes = map(survey.cloud.host, survey.hosts_of(kinds & survey.working))
    hosts = list(dict.fromkeys(node.service for node in nodes if cell in (None, node.profile.cell)))
    if needed <= len(hosts):
        return None
    qualifying = f"only {len(hosts)} ({listed(hosts)})" if hosts else "none"
    within = "" if cell is None else f" in cell {cell or 'without a name'}"
    return Flaw(
        "group-outgrown",
        place,
        f"The anti-affinity group {group.name} has {len(servers)} members{within} and allows {limit} a host, so it "
        f"needs {needed} hosts{within and ' there'}; of those that are up, {qualifying} can take them.",
        f"The policy cannot hold for them all.{' None has another host to go to.' * _are_stuck(survey, servers)}",
        f"Make {needed - len(hosts)} more qualify, or recreate the group with max_server_per_host or as "
        "soft-anti-affinity.",
        [group.name],
    )


def _are_stuck(survey: Survey, servers: list[Server]) -> bool:
    try:
        specs = (evacuation_spec(survey.today, server, assumes_down=True) for server in servers)
        return not any(survey.today.scheduler.feasible(spec).hosts.any() for spec in specs)
    except (Refused, CannotTell):
        return False
