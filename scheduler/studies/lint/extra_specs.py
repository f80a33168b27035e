"""Checks of extra specs: keys that no enabled filter reads, and values that Nova would misread."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

import numpy as np
from msgspec.structs import replace

from filters.extra_specs_ops import parse
from scheduler.errors import CannotTell, closest
from scheduler.model.catalog import ALIAS_KEY, SPEC_SCOPE, Flavor, Image
from scheduler.model.host_ranges import some
from scheduler.model.names import is_standard_class
from scheduler.model.query import SPEC
from scheduler.model.request import Request
from scheduler.plugin import HostFilter
from scheduler.studies.grouping import grouped
from scheduler.studies.lint.findings import Flaw, named
from scheduler.studies.lint.survey import Feasibility, Survey
from scheduler.studies.lint.tenancy import PLAIN
from scheduler.studies.match import LACKING_THE_KEY, Advice, advise

AGGREGATE_FILTER, CAPABILITIES_FILTER = "AggregateInstanceExtraSpecsFilter", "ComputeCapabilitiesFilter"
SPEC_FILTERS = AGGREGATE_FILTER, CAPABILITIES_FILTER
NO_HOST = "No host can ever run {flavors}."
SCOPES = (SPEC_SCOPE.removesuffix(":"), "capabilities", "pci_passthrough", "resources", "trait")
SHORTHANDS = {"aggregate": SCOPES[0], "aggregates": SCOPES[0], "traits": "trait"}
_HARDWARE = (
    "cpu_dedicated_mask cpu_policy cpu_realtime cpu_realtime_mask cpu_thread_policy emulator_threads_policy "
    "mem_page_size numa_nodes pci_numa_affinity_policy"
)
PLACING_KEYS = [*(f"hw:{key}" for key in _HARDWARE.split()), ALIAS_KEY]
HARDWARE_FILTERS = ("NUMATopologyFilter", "PciPassthroughFilter")
BLIND_CHOICE = (
    "The scheduler picks hosts without looking at their hardware, and the compute refuses the claim where it does not "
    "fit. Nova tries a few alternates and gives up, and each refusal is a failed build that ranks its host last."
)


def spec_flaw(survey: Survey, code: str, key: str, text: str, cause: str, consequence: str, remedy: str) -> Flaw:
    """One finding for all the flavors that have a spec. `{flavors}` in the consequence stands for them."""
    flavors = survey.specs[key, text]
    names = [flavor.name for flavor in flavors]
    return Flaw(
        code,
        survey.path_of(flavors[0], "extra_specs", key),
        f"In {key}={text!r} of {named('flavor', names)}, {cause}.",
        consequence.replace("{flavors}", named("flavor", names) if len(names) == 1 else "these flavors"),
        remedy,
        names,
    )


def _stops(survey: Survey, key: str, text: str) -> bool:
    """Whether the scheduler finds no host for any flavor with this spec, and the spec is reason enough."""
    if any(survey.kinds_for(flavor).any() for flavor in survey.specs[key, text]):
        return False
    probe = replace(PLAIN, extra_specs={key: text})
    if SPEC.fullmatch(key):  # for Placement
        return survey.may_fit(PLAIN, volume=True) and not survey.may_fit(probe, volume=True)
    answer = survey.ask_filters(probe, SPEC_FILTERS)
    return answer.is_known and not answer.refusal and not answer.kinds.any()


def _crashes(survey: Survey, key: str, text: str) -> bool:
    """Whether a flavor with this spec crashes the scheduler, and the spec is reason enough."""

    def is_crash(answer: Feasibility) -> bool:
        return bool(answer.refusal and answer.refusal.code == "crash")

    return any(is_crash(survey.ask(flavor)) for flavor in survey.specs[key, text]) and is_crash(
        survey.ask_filters(replace(PLAIN, extra_specs={key: text}), SPEC_FILTERS)
    )


def scope_on_aggregates(survey: Survey) -> Iterator[Flaw]:
    asked = {key.removeprefix(SPEC_SCOPE) for key, _ in survey.specs}
    for aggregate in survey.cloud.aggregates.values():
        for key, value in aggregate.metadata.items():
            if key.startswith(SPEC_SCOPE) and key not in asked:
                bare = key.removeprefix(SPEC_SCOPE)
                users = [flavor for flavor in survey.cloud.flavors if {key, bare} & flavor.extra_specs.keys()]
                names = [each.name for each in users if not (survey.kinds_for(each) & survey.kinds_in(aggregate)).any()]
                effect = (
                    f"these hosts do not qualify for {named('flavor', names)}" if names else "this one has no effect"
                )
                yield Flaw(
                    "aggregate-scope",
                    survey.path_of(aggregate, "metadata", key),
                    f"Aggregate {aggregate.name} has {key}={value!r}, but the scope belongs on the flavor's key only.",
                    f"{AGGREGATE_FILTER} looks for the bare key {bare!r}, so {effect}.",
                    f"Rename the aggregate's key to {bare}.",
                    names,
                    is_fatal=bool(names),
                )


def demands_on_aggregates(survey: Survey) -> Iterator[Flaw]:
    metadata = (pair for profile in survey.sample.profiles for pair in profile.metadata.items())
    values = grouped((name, piece) for name, pieces in metadata for piece in pieces)
    for key, text in survey.specs if AGGREGATE_FILTER in survey.filters else ():
        name = key.removeprefix(SPEC_SCOPE)
        if ":" in key and not key.startswith(SPEC_SCOPE):
            continue
        if name in values:
            yield from _advised(survey, key, text, sorted({*values[name]}), "aggregates")
        elif not survey.bad_flavors.issuperset(flavor.name for flavor in survey.specs[key, text]) and _stops(
            survey, key, text
        ):
            yield _unmet(survey, key, text, closest(name.lower(), values, 0.8))


def _unmet(survey: Survey, key: str, text: str, near: str | None) -> Flaw:
    name = key.removeprefix(SPEC_SCOPE)
    add = f"Did you mean the key {near!r}?" if near else f"Give {name} to an aggregate of the hosts that are meant."
    if key != name:
        cause = f"no host is in an aggregate that has the key {name!r}"
        remedy = f"{add} {LACKING_THE_KEY}" if parse(text).operator in ("!=", "s!=") else add
        return spec_flaw(survey, "spec-key-missing", key, text, cause, NO_HOST, remedy)
    cause = f"the key has no colon, so {AGGREGATE_FILTER} reads it as a demand, and no host's aggregate has {key!r}"
    if key == "group_policy":
        remedy = f"Nova needs this key as it is, so give every host an aggregate with {key}={text}, or drop the spec."
    elif key == "hide_hypervisor_id":
        remedy = f"Write the key as hw:{key}."
    elif capability_values(survey, key):
        remedy = f"Write the key as capabilities:{key}, which only {CAPABILITIES_FILTER} reads."
    else:
        remedy = f"If it is only a note, give it a scope, as in note:{key}. Otherwise: {add[0].lower()}{add[1:]}"
    return spec_flaw(survey, "spec-unscoped", key, text, cause, NO_HOST, remedy)


def demands_on_capabilities(survey: Survey) -> Iterator[Flaw]:
    for key, text in survey.specs:
        is_read = key.startswith("capabilities:") or (":" not in key and AGGREGATE_FILTER not in survey.filters)
        if is_read and (values := capability_values(survey, key)):
            yield from _advised(survey, key, text, values, "hosts")


def capability_values(survey: Survey, key: str) -> list[str]:
    """The hosts' values for a spec's key, taken from ComputeCapabilitiesFilter's checks of an empty spec."""
    rule = survey.filters.get(CAPABILITIES_FILTER)
    request = Request(survey.sample.settings, Flavor("", 1, 1, extra_specs={key: ""}))
    if not isinstance(rule, HostFilter) or (wanted := rule.wants(request)) is None:
        return []
    found = []
    for host in survey.sample.hosts:
        with contextlib.suppress(CannotTell):
            found += [check.values["value"] for check in rule.check(host, wanted)]
    return sorted({str(value) for value in found if value is not None})


def _advised(survey: Survey, key: str, text: str, values: Collection[str], holders: str) -> Iterator[Flaw]:
    for advice in advise(text, values):
        effect, is_fatal = _effect(survey, key, text, values, holders)
        yield spec_flaw(survey, advice.code, key, text, advice.reading, effect, _remedy(advice))._replace(
            is_fatal=is_fatal
        )


def _effect(survey: Survey, key: str, text: str, values: Collection[str], holders: str) -> tuple[str, bool]:
    """What the scheduler makes of the flavors with a spec, and whether that is an error."""
    flavors = survey.specs[key, text]
    if _crashes(survey, key, text):
        return "A request for {flavors} fails with an error, whichever other hosts would suit it.", True
    if _stops(survey, key, text):
        return f"The {holders} have {some(map(repr, values))}, so no host can ever run {{flavors}}.", True
    if hosts := survey.hosts_of(np.logical_or.reduce([survey.kinds_for(flavor) for flavor in flavors])):
        return f"So {{flavors}} may land on {named('host', hosts)}.", False
    return "It may keep {flavors} off hosts that are meant.", False


def _remedy(advice: Advice) -> str:
    rewrite = f"If you meant {advice.instead!r}, write that." if advice.instead else ""
    return f"{rewrite} {advice.besides}".strip() or "Correct the value; `dryfit match` shows how Nova reads one."


def misspelt(survey: Survey) -> Iterator[Flaw]:
    for key, text in survey.specs if survey.knows_all_readers else ():
        if not (meant := _meant(key)) or _is_on_an_aggregate(survey, key) or _is_a_note(survey, meant):
            continue
        cause = "reads a scope only at the start of a key" if key.endswith(f":{meant}") else "has no such key"
        is_fatal = _stops(survey, key, text)  # `traits:` starts a numbered group, and no colon makes a demand
        effect = NO_HOST if is_fatal else "The spec has no effect on where {flavors} may land."
        flaw = spec_flaw(survey, "spec-misspelt", key, text, f"Nova {cause}", effect, f"Write the key as {meant}.")
        yield flaw._replace(is_fatal=is_fatal)


def _meant(key: str) -> str | None:
    scope, colon, rest = key.partition(":")
    if (
        key in PLACING_KEYS
        or key.startswith((SPEC_SCOPE, "capabilities:"))
        or (SPEC.fullmatch(key) and scope != "traits")
    ):
        return None
    for each in SCOPES:
        if f":{each}:" in key:
            return key[key.index(f":{each}:") + 1 :]
    if colon and scope not in SCOPES and (near := SHORTHANDS.get(scope) or closest(scope.lower(), SCOPES, 0.75)):
        return f"{near}:{rest}"
    if key.startswith(SCOPES[0]) and key != SCOPES[0]:
        return SPEC_SCOPE + key[len(SPEC_SCOPE) :]
    return closest(key.lower(), PLACING_KEYS, 0.9)


def _is_a_note(survey: Survey, meant: str) -> bool:
    """`source:terraform` and `portal:capabilities:gpu` would mean nothing to Nova even if they were respelt."""
    scope, name, *_ = meant.split(":")
    if scope == "capabilities":
        return not capability_values(survey, f"{scope}:{name}")
    return scope in ("resources", "trait") and not name.isupper()


def passed_over(survey: Survey) -> Iterator[Flaw]:
    for key, text in survey.specs:
        if not (parts := SPEC.fullmatch(key)) or _meant(key):
            continue
        if parts[1] == "trait" and text not in ("required", "forbidden"):
            cause, remedy = "a trait can only be 'required' or 'forbidden'", "Use one of the two, in lower case."
        elif parts[1] == "resources" and not (parts[3].startswith("CUSTOM_") or is_standard_class(parts[3])):
            cause, remedy = "Placement has no such class", "Name a standard class such as VGPU, or a CUSTOM_ one."
        elif parts[1] == "resources" and not text.strip().removeprefix("+").isdecimal():
            cause, remedy = "an amount must be a whole number", "Give a number, without an operator or a unit."
        else:
            continue
        probe = survey.ask(replace(PLAIN, extra_specs={key: text}))
        if probe.refusal or not np.array_equal(probe.kinds, survey.ask(PLAIN).kinds):
            continue  # it does have an effect, which the check of flavors tells
        effect = "Nova passes over the spec, so it has no effect on where {flavors} may land."
        yield spec_flaw(survey, "spec-ignored", key, text, cause, effect, remedy)


def unread(survey: Survey) -> Iterator[Flaw]:
    """Specs that no enabled filter reads, with one finding for each filter that would."""
    missed: defaultdict[str, dict[tuple[str, str], list[Flavor]]] = defaultdict(dict)
    for (key, text), flavors in survey.specs.items() if survey.knows_all_readers else ():
        if (reader := _missing_reader(survey, key)) and (users := [f for f in flavors if _needs(survey, reader, f)]):
            missed[reader][key, text] = users
    for reader, specs in missed.items():
        (key, _), [first, *_] = next(iter(specs.items()))
        names = list(dict.fromkeys(flavor.name for flavors in specs.values() for flavor in flavors))
        if reader in HARDWARE_FILTERS:
            code, effect = "hardware-filter-off", BLIND_CHOICE
        else:
            code, effect = "spec-unread", "Such a spec has no effect: the servers land on any host, and no error shows."
        yield Flaw(
            code,
            survey.path_of(first, "extra_specs", key),
            f"No enabled filter reads {some(f'{key}={text!r}' for key, text in specs)} of {named('flavor', names)}; "
            f"{reader} would.",
            effect,
            f"Add {reader} to [filter_scheduler] enabled_filters. {_then_misplaced(survey, reader)}".strip(),
            names,
        )


def unread_on_images(survey: Survey) -> Iterator[Flaw]:
    if not survey.knows_all_readers or not (reader := survey.readers.missing("extra_specs", "hw:numa_nodes")):
        return
    patterns = survey.readers.create(reader).reads.image_properties
    found = [
        (image, key)
        for image in survey.cloud.images
        for key in image.properties
        if any(fnmatchcase(key, pattern) for pattern in patterns)
        and any(_needs(survey, reader, f, image) and not _needs(survey, reader, f) for f in survey.cloud.flavors)
    ]
    if names := list(dict.fromkeys(image.name for image, _ in found)):
        settings = some(dict.fromkeys(f"{key}={image.properties[key]!r}" for image, key in found))
        yield Flaw(
            "hardware-filter-off",
            survey.path_of(found[0][0], "properties", found[0][1]),
            f"No enabled filter reads {settings} of {named('image', names)}; {reader} would.",
            BLIND_CHOICE,
            f"Add {reader} to [filter_scheduler] enabled_filters.",
            names,
        )


def _missing_reader(survey: Survey, key: str) -> str | None:
    """A key without a colon is a mere note, unless an aggregate has it too."""
    return survey.readers.missing("extra_specs", SPEC_SCOPE + key if _is_on_an_aggregate(survey, key) else key)


def _is_on_an_aggregate(survey: Survey, key: str) -> bool:
    return ":" not in key and any(key in each.metadata for each in survey.cloud.aggregates.values())


def _needs(survey: Survey, reader: str, flavor: Flavor, image: Image | None = None) -> bool:
    """Whether the filter would have anything to check. With `hw:cpu_policy=shared`, for one, it has not."""
    if reader not in HARDWARE_FILTERS:
        return True
    answer = survey.ask(flavor, image)
    if answer.refusal or not answer.is_known:
        return False
    return survey.readers.create(reader).wants(Request(survey.sample.settings, flavor, image)) is not None


def _then_misplaced(survey: Survey, reader: str) -> str:
    names = []
    for servers in survey.like_servers:
        request = servers[0].request
        for stage, removed, *_ in survey.ask(request.flavor, volume=request.boot_from_volume, adding=reader).exclusions:
            if stage == reader:
                names += [server.name for server in servers if removed[survey.kind_of[server.host]]]
    if names:
        return f"That would leave {named('running server', names)} misplaced."
    return "No running server would then be misplaced." if survey.like_servers else ""
