"""Checks of aggregates: metadata that Nova does not read or cannot parse, and availability zones."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, lru_cache, partial

from scheduler.conf.options import OPTIONS
from scheduler.errors import closest
from scheduler.model import image_properties
from scheduler.model.catalog import SPEC_SCOPE, TENANT_KEY, ZONE_KEY, Aggregate
from scheduler.model.host_ranges import some
from scheduler.model.refusal import Refused
from scheduler.model.request_spec import Mask
from scheduler.model.settings import RATIOS, RESERVED
from scheduler.studies.grouping import grouped
from scheduler.studies.lint.findings import Diagnosis, Flaw, named
from scheduler.studies.lint.survey import Survey
from scheduler.studies.lint.tenancy import PLAIN, STRANGER, TENANT_FILTER, TENANT_OPTION

IMAGE_FILTER, ISOLATION_OPTION = "AggregateImagePropertiesIsolation", "enable_isolated_aggregate_filtering"
LIMITS = ("max_instances_per_host", "max_io_ops_per_host")
MULTIPLIERS = (
    *(opt.dest for opt in OPTIONS["filter_scheduler"] if opt.dest.endswith("_weight_multiplier")),
    "metrics_weight_multiplier",
)
NOVAS_KEYS = (ZONE_KEY, TENANT_KEY, "instance_type", *LIMITS, *MULTIPLIERS)


def metadata(survey: Survey) -> Iterator[Flaw]:
    demanded = {key.removeprefix(SPEC_SCOPE) for key, _ in survey.specs if key.startswith(SPEC_SCOPE) or ":" not in key}
    found, missing_reader = defaultdict(list), cache(partial(survey.readers.missing, "aggregate_keys"))
    for aggregate in survey.cloud.aggregates.values():
        for key, value in aggregate.metadata.items():
            diagnosis = None
            if survey.knows_all_readers and key in demanded:
                diagnosis = _ratio(survey, aggregate, key, "; keep the key, which a flavor asks for")
            elif survey.knows_all_readers:
                diagnosis = _ratio(survey, aggregate, key, ", and remove the key")
                diagnosis = (
                    diagnosis or _unread(survey, aggregate, key, missing_reader(key)) or _misspelt(survey, key, value)
                )
            if diagnosis := diagnosis or _not_a_number(key, value):
                found[key, diagnosis].append(aggregate)
    for (key, (code, cause, consequence, remedy, _)), aggregates in found.items():
        names = [aggregate.name for aggregate in aggregates]
        values = some(dict.fromkeys(repr(aggregate.metadata[key]) for aggregate in aggregates))
        problem = f"The key {key}={values} is set on {named('aggregate', names)}, but {cause}."
        yield Flaw(code, survey.path_of(aggregates[0], "metadata", key), problem, consequence, remedy, names)


def _ratio(survey: Survey, aggregate: Aggregate, key: str, then: str) -> Diagnosis | None:
    effect = "The hosts keep their own value"
    if key in RATIOS:
        actual = sorted({survey.cloud.host(name).inventories[RATIOS[key]].allocation_ratio for name in aggregate.hosts})
        if actual == [_number(aggregate.metadata[key], float)]:
            return None
        effect += f" ({some(map(str, actual))})" if actual else ""
    elif key not in RESERVED:
        return None
    return Diagnosis(
        "aggregate-ratio",
        "Nova ignores allocation ratios and reserved amounts on aggregates",
        f"{effect}, and Placement fills them by that.",
        f"Set [DEFAULT] {key} in the nova.conf of each of those computes{then}.",
    )


def _unread(survey: Survey, aggregate: Aggregate, key: str, reader: str | None) -> Diagnosis | None:
    """Who gets in is for the scheduler to say, as another rule may close the hosts."""
    options, release, value = survey.config.conf.scheduler, survey.config.release, aggregate.metadata[key]

    def enters(kinds: Mask) -> bool:
        return not survey.has_own_filters and bool((kinds & survey.kinds_in(aggregate)).any())

    effect = "It has no effect"
    if key.startswith("trait:"):
        if (value == "required") == options[ISOLATION_OPTION]:
            return None
        if any(enters(survey.ask(each).kinds) for each in survey.cloud.flavors if key not in each.extra_specs):
            effect += ": servers that do not ask for the trait land on these hosts too"
        if value != "required":
            cause = "only the exact value 'required' isolates an aggregate"
            return Diagnosis("aggregate-key-unread", cause, f"{effect}.", "Write 'required', or remove the key.")
        remedy = f"Set [scheduler] {ISOLATION_OPTION} = true."
    elif key.startswith(TENANT_KEY):
        is_filtered = TENANT_FILTER in survey.filters
        if options[TENANT_OPTION] or (is_filtered and (key == TENANT_KEY or release.has("suffixed_tenant_keys"))):
            return None
        effect += ": other projects may use these hosts" * enters(survey.open_to(STRANGER))
        remedy = (
            f"Before Nova 30, {TENANT_FILTER} reads only {TENANT_KEY} itself: list the projects there, with commas."
            if is_filtered
            else f"Add {TENANT_FILTER} to enabled_filters to keep other projects out, and set [scheduler] "
            f"{TENANT_OPTION} = true to keep the project in."
        )
    elif key in MULTIPLIERS:
        if any(weigher.multiplier_key in (key, "") for weigher in survey.plugins.weighers):
            return None
        remedy = "Remove the key, or add its weigher to weight_classes if this release has it."
    elif key in image_properties.KNOWN and IMAGE_FILTER not in survey.filters:
        if not any({key, key.removeprefix("hw_")} & image.properties.keys() for image in survey.cloud.images):
            return None  # the filter would have nothing to compare, so the key only describes the hosts
        if all(enters(survey.ask_image(image).kinds) for image in survey.cloud.images):
            effect += ": any image may land on these hosts"
        remedy = f"Add {IMAGE_FILTER} to enabled_filters."
    elif key != ZONE_KEY and reader:
        remedy = f"Add {reader} to enabled_filters."
    else:
        return None
    return Diagnosis("aggregate-key-unread", "nothing that is enabled reads it", f"{effect}.", remedy)


@lru_cache(1024)
def _nearly(key: str) -> str | None:
    return closest(key.lower(), NOVAS_KEYS, 0.87)


def _misspelt(survey: Survey, key: str, value: str) -> Diagnosis | None:
    if key in NOVAS_KEYS or key.startswith(TENANT_KEY) or not (near := _nearly(key)):
        return None
    listed = {piece.strip() for piece in value.split(",")}
    if near == "instance_type" and listed.isdisjoint(flavor.name for flavor in survey.cloud.flavors):
        return None
    return Diagnosis("aggregate-key-misspelt", "Nova has no such key", "It has no effect.", f"Did you mean {near!r}?")


def _not_a_number(key: str, value: str) -> Diagnosis | None:
    if key not in (*LIMITS, *MULTIPLIERS) or _number(value, int if key in LIMITS else float) is not None:
        return None
    return Diagnosis(
        "aggregate-not-a-number",
        f"that is not a {'whole ' * (key in LIMITS)}number",
        "For these hosts Nova then drops every aggregate's value of the key, and uses the one in nova.conf.",
        "Write one plain number.",
    )


def _number(text: str, kind: type[int] | type[float]) -> float | None:
    try:
        return kind(text)
    except ValueError:
        return None


def default_zone(survey: Survey) -> Iterator[Flaw]:
    zone, known = survey.config.conf.default_schedule_zone, survey.sample.zones()
    try:
        if zone and known:
            survey.conductor().admission.check_zone(zone)
    except Refused:
        yield Flaw(
            "default-zone-unknown",
            survey.config.where("DEFAULT", "default_schedule_zone"),
            f"No host is in the zone that default_schedule_zone names, {zone!r}.",
            "Nova refuses every request that does not name a zone itself.",
            f"Unset the option, or name a zone that exists: {some(known)}.",
        )


def zones(survey: Survey) -> Iterator[Flaw]:
    by_zones = grouped((frozenset(host.profile.aggregate_values(ZONE_KEY)), host) for host in survey.cloud.hosts)
    for found, (first, *others) in by_zones.items():
        if len(found) < 2:
            continue
        kind = survey.kind_of[first.name]
        flavors = [PLAIN, *survey.cloud.flavors]
        is_open = all(any(survey.ask(each, pinned=zone).kinds[kind] for each in flavors) for zone in found)
        aggregates = [aggregate for aggregate in first.profile.aggregates if ZONE_KEY in aggregate.metadata]
        sources = " and ".join(f"{each.metadata[ZONE_KEY]!r} (aggregate {each.name})" for each in aggregates)
        names = [host.name for host in (first, *others)]
        yield Flaw(
            "host-in-two-zones",
            survey.path_of(aggregates[-1], "metadata", ZONE_KEY),
            f"More than one availability zone claims {named('host', names)}: {sources}.",
            "Requests for either zone land there, so the zones do not fail apart."
            if is_open
            else "Nova reports one of the zones for a server there, and it may not be the one that was asked for.",
            f"Take each host out of all but one of those aggregates, or remove {ZONE_KEY} from the others.",
            names,
        )
