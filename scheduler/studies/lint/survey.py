"""What the checks of a cloud share: the scheduler's answers, on one empty host of each kind."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import cached_property, reduce
from itertools import product
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from scheduler.conductor import Conductor
from scheduler.conf.config import Config
from scheduler.engine import Exclusion, Scheduler
from scheduler.errors import CannotTell
from scheduler.model import image_properties
from scheduler.model.catalog import Aggregate, Flavor, Image, key_of
from scheduler.model.cloud import Cloud
from scheduler.model.host import Host, put_in_service
from scheduler.model.journal import Indices
from scheduler.model.ports import Port
from scheduler.model.refusal import Cause, Refusal, Refused
from scheduler.model.request import Request
from scheduler.model.request_spec import Mask, RequestSpec
from scheduler.model.server import Server
from scheduler.plugin import Filter, Reads
from scheduler.plugin_loader import Plugins
from scheduler.studies.grouping import grouped
from scheduler.studies.host_groups import mask_of
from scheduler.studies.lint.findings import Flaw, Path
from scheduler.studies.lint.tenancy import PLAIN, TENANT_FILTER, TENANT_OPTION, Tenancy, owners
from scheduler.studies.readers import Readers

# Checks that the right image passes, or that compare with an image.
IMAGE_CODES = ("isolated-aggregate", "isolated-host", "image-platform")
# Specs that tell apart hosts which are otherwise alike.
IDENTIFYING = ("host", "nodename", "hypervisor_hostname", "host_ip", "service", "failed_builds", "stats")


def depends_on_image(cause: Cause) -> bool:
    return cause.code in IMAGE_CODES or (cause.trait or "").startswith("COMPUTE_IMAGE_TYPE_")


class Feasibility(NamedTuple):
    kinds: Mask  # that pass
    exclusions: list[Exclusion]
    refusal: Refusal | None = None
    is_known: bool = True  # if not, more kinds may pass

    @property
    def possible(self) -> Mask:
        """The kinds that pass, and those that may."""
        if self.is_known:
            return self.kinds
        return reduce(np.logical_and, (~each.hosts for each in self.exclusions), np.ones_like(self.kinds))


class Survey:
    """A cloud, and a sample with one empty, working host of each kind. Masks have an entry for each kind."""

    def __init__(self, cloud: Cloud, config: Config, plugins: Plugins) -> None:
        self.cloud, self.config, self.plugins = cloud, config, plugins
        self.readers = Readers(config, plugins)
        # What earlier findings explain, so that their consequences are not listed too.
        self.bad_flavors: set[str] = set()
        self.bad_images: set[str] = set()
        self.unread_aggregates: set[str] = set()
        self.not_checked: defaultdict[str, dict[str, None]] = defaultdict(dict)  # flavors and images, by cause
        self.doubts: dict[str, None] = {}  # what else could not be checked
        self._answers: dict[Hashable, Feasibility] = {}
        self._conductors: dict[str | None, Conductor] = {}
        self._schedulers: dict[tuple[str, ...], Scheduler] = {}
        self._in_zone: dict[str | None, Mask] = {}
        self._causes: dict[Hashable, tuple[str, Cause]] = {}
        self._flavor_keys: dict[int, tuple[bytes, Flavor]] = {}

        records, self.kind_of = _kinds(cloud, config)
        self.sample = cloud.emptied(records)
        self.nowhere: Mask = np.zeros(len(records), bool)
        self.filters = {rule.name: rule for rule in plugins.filters if rule.is_built_in}
        # An operator's filter may read any key and keep any request off any host, and it is not run here.
        own = [rule for rule in plugins.filters if not rule.is_built_in]
        self.has_own_filters = bool(own or config.missing_plugins)
        self.knows_all_readers = not config.missing_plugins and all(rule.reads != Reads() for rule in own)

    def remember(self, flaws: Iterable[Flaw]) -> None:
        for flaw in flaws:
            if flaw.code == "aggregate-key-unread":
                self.unread_aggregates.update(flaw.affects)
            elif flaw.severity == "error" and (flaw.code == "aggregate-scope" or flaw.place[0] == "flavors"):
                self.bad_flavors.update(flaw.affects)
            elif flaw.severity == "error" and flaw.place[0] == "images":
                self.bad_images.update(flaw.affects)

    def ask(
        self,
        flavor: Flavor,
        image: Image | None = None,
        volume: bool = False,
        adding: str | None = None,
        ports: tuple[Port, ...] = (),
        pinned: str | None = None,
    ) -> Feasibility:
        """Which kinds could take a boot, whatever its project and zone; or a move of a server that is `pinned`.

        `adding` names one more filter to run.
        """
        key = self._flavor_key(flavor), id(image), volume, adding, ports, pinned
        if key not in self._answers:
            request = Request(
                self.sample.settings, flavor, image, availability_zone=pinned, boot_from_volume=volume, ports=ports
            )
            self._answers[key] = self._feasibility(self.conductor(adding), request)
        return self._answers[key]

    def _feasibility(self, conductor: Conductor, request: Request, among: Indices | None = None) -> Feasibility:
        try:
            feasible = conductor.scheduler.feasible(_spec(conductor, request), among)
            return Feasibility(feasible.hosts, feasible.exclusions)
        except Refused as refused:
            return Feasibility(self.nowhere, [], refused.refusal)
        except CannotTell as error:
            self._note_unknown(request, error.cause)
        if among is not None or len(self._by_unknown) < 2:
            return Feasibility(self.nowhere, self._barred(conductor, request, among), is_known=False)
        parts = [self._feasibility(conductor, request, kinds) for kinds in self._by_unknown]
        exclusions = [each for part in parts for each in part.exclusions]
        return Feasibility(np.logical_or.reduce([part.kinds for part in parts]), exclusions, is_known=False)

    def _barred(self, conductor: Conductor, request: Request, among: Indices | None) -> list[Exclusion]:
        """What the rules for zones, traits and aggregates say, which may need none of the data that is lacking."""
        asked = self.nowhere.copy()
        asked[slice(None) if among is None else among] = True
        try:
            exclusions = conductor.scheduler.barred(_spec(conductor, request))
        except CannotTell:
            return []
        return [each._replace(hosts=each.hosts & asked) for each in exclusions]

    def _note_unknown(self, request: Request, cause: str) -> None:
        flavor, image = request.flavor, request.image
        if not (flavor.name and image):
            names = [image.name] if image else [flavor.name]
        else:  # if either is to blame alone, asking about it has said so
            is_the_pair = self.ask(flavor).is_known and self.ask_image(image).is_known
            names = [f"{flavor.name} with {image.name}"] if is_the_pair else []
        for name in filter(None, names):
            self.not_checked[cause][name] = None

    def ask_filters(self, flavor: Flavor, names: tuple[str, ...]) -> Feasibility:
        """What these filters alone say, if they are enabled, without the API and Placement."""
        if names not in self._schedulers:
            rules = [rule for name, rule in self.filters.items() if name in names]
            self._schedulers[names] = Scheduler(self.sample, self.config, Plugins(rules, []))
        spec = RequestSpec(Request(self.sample.settings, flavor), asks_placement=False)
        try:
            return Feasibility(self._schedulers[names].feasible(spec).hosts, [])
        except Refused as refused:
            return Feasibility(self.nowhere, [], refused.refusal)
        except CannotTell:
            return Feasibility(self.nowhere, [], is_known=False)

    def ask_image(self, image: Image, volume: bool = False) -> Feasibility:
        """`ask`, with a flavor that asks for as little as the image allows."""
        return self.ask(Flavor("", 1, max(image.min_ram, 1)), image, volume)

    def attempts(self, item: Flavor | Image, volume: bool = False) -> Iterator[Feasibility]:
        """`ask` for a flavor or an image alone, and then with each of the other sort, which may open hosts to it."""
        if isinstance(item, Flavor):
            yield from (self.ask(item, image, volume) for image in (None, *self.cloud.images))
        else:
            yield self.ask_image(item, volume)
            yield from (self.ask(flavor, item, volume) for flavor in self.cloud.flavors)

    def may_fit(self, item: Flavor | Image, volume: bool = False) -> bool:
        """A partner of which we cannot tell counts only if the item is stopped by what a partner could lift."""
        answers = self.attempts(item, volume)
        alone = next(answers)
        if alone.kinds.any() or not alone.is_known:
            return True
        may_lift = any(depends_on_image(cause) for each in alone.exclusions for cause in each.causes(each.hosts))
        return any(answer.kinds.any() or (may_lift and not answer.is_known) for answer in answers)

    def open_to(self, project: str) -> Mask:
        return self.tenancy.open_to(project)

    def first_cause(self, exclusions: list[Exclusion], kind: int) -> tuple[str, Cause] | None:
        """The stage that stops one kind of host, and why."""
        for stage, removed, _, causes in exclusions:
            if removed[kind]:
                if (causes, kind) not in self._causes:
                    self._causes[causes, kind] = stage, causes(np.arange(len(removed)) == kind)[0]
                return self._causes[causes, kind]
        return None

    def kinds_for(self, flavor: Flavor, surely: bool = True) -> Mask:
        """The kinds that a flavor reaches, or else may reach: on its own, with some image, or from a volume."""
        kinds = self.nowhere.copy()
        for image, volume in product((None, *self._opening_images), (False, True)):
            if not kinds.all():
                answer = self.ask(flavor, image, volume)
                kinds |= answer.kinds if surely else answer.possible
        return kinds

    def indices_in(self, aggregate: Aggregate) -> list[int]:
        return [self.sample.host(name).index for name in self.sample.aggregates[aggregate.name].hosts]

    def kinds_in(self, aggregate: Aggregate) -> Mask:
        return mask_of(self.sample, map(self.sample.host, self.sample.aggregates[aggregate.name].hosts))

    def kinds_in_zone(self, zone: str | None) -> Mask:
        if zone not in self._in_zone:
            self._in_zone[zone] = np.array([not zone or zone in zones for zones in self.zones], bool)
        return self._in_zone[zone]

    def hosts_of(self, kinds: Mask) -> list[str]:
        is_wanted = kinds.tolist()
        return [name for name, kind in self.kind_of.items() if is_wanted[kind]]

    def path_of(self, item: Flavor | Image | Aggregate, *steps: str) -> Path:
        return (*self._paths[id(item)], *steps)

    @cached_property
    def tenancy(self) -> Tenancy:
        projects = {*self._project_ids, *map(key_of, self.cloud.projects)}
        return Tenancy(self.sample, self.config, self.plugins, sorted(projects))

    @cached_property
    def today(self) -> Conductor:
        """A conductor on the cloud itself, with its servers and the hosts that are out of service."""
        return Conductor(self.cloud, self.config, Plugins(list(self.filters.values()), []))

    @cached_property
    def sizes(self) -> Indices:
        """How many hosts are of each kind."""
        return np.bincount(list(self.kind_of.values()), minlength=len(self.nowhere))

    @cached_property
    def _by_unknown(self) -> list[Indices]:
        """The kinds that lack the same data."""
        return list(map(np.array, grouped((host.profile.unknown, host.index) for host in self.sample.hosts).values()))

    @cached_property
    def _opening_images(self) -> list[Image]:
        """The images that may reach kinds which a request without one does not. Of like ones, the least demanding."""
        closed, found = ~self.ask(PLAIN).kinds, dict[Hashable, Image]()
        for image in sorted(self.cloud.images, key=lambda each: (each.min_ram, each.min_disk)) if closed.any() else ():
            answer, traits = self.ask_image(image), tuple(image_properties.required_traits(image.properties))
            if not answer.refusal and (traits or (answer.kinds & closed).any()):  # a flavor may add another trait
                found.setdefault((answer.kinds.tobytes(), traits), image)
        return list(found.values())

    @cached_property
    def zones(self) -> list[list[str]]:
        """The availability zones of each kind."""
        return [host.zones for host in self.sample.hosts]

    @cached_property
    def working(self) -> Mask:
        """The kinds that really are enabled and up."""
        return np.array([self.cloud.host(host.name).is_in_service for host in self.sample.hosts], bool)

    @cached_property
    def specs(self) -> dict[tuple[str, str], list[Flavor]]:
        """The flavors that have each key and value."""
        return grouped((spec, flavor) for flavor in self.cloud.flavors for spec in flavor.extra_specs.items())

    @cached_property
    def like_servers(self) -> list[list[Server]]:
        """The servers on hosts, grouped by flavor, image and whether they boot from a volume."""
        groups = defaultdict(list)
        for server in self.cloud.hosted_servers():
            request = server.request
            key = self._flavor_key(request.flavor), id(request.image), request.boot_from_volume, request.ports
            groups[key].append(server)
        return list(groups.values())

    @cached_property
    def projects(self) -> dict[str, str]:
        """The ids of those that aggregates or servers name, by name."""
        return dict(sorted((self.cloud.project_name(each), each) for each in self._project_ids))

    @cached_property
    def _project_ids(self) -> set[str]:
        ids = {self.project_id(owner) for aggregate in self.cloud.aggregates.values() for owner in owners(aggregate)}
        return ids | {server.request.project for server in self.cloud.hosted_servers()}

    def project_id(self, owner: str) -> str:
        """The id of the project that an aggregate names. Nova itself matches only an id."""
        projects = self.cloud.projects.by_key(owner)
        return key_of(projects[0]) if projects else owner

    @cached_property
    def lacks_image_types(self) -> bool:
        """Whether the cloud file has left out the COMPUTE_IMAGE_TYPE_ traits, which every real compute reports."""
        traits = (trait for profile in self.cloud.profiles for trait in profile.traits)
        wanted: bool = self.config.conf.scheduler.query_placement_for_image_type_support
        return wanted and not any(trait.startswith("COMPUTE_IMAGE_TYPE_") for trait in traits)

    def _flavor_key(self, flavor: Flavor) -> bytes:
        """A key for the flavor's content, as each server may have its own copy. The cache keeps the flavor alive."""
        if id(flavor) not in self._flavor_keys:
            self._flavor_keys[id(flavor)] = msgspec.json.encode(flavor), flavor
        return self._flavor_keys[id(flavor)][0]

    def conductor(self, adding: str | None = None) -> Conductor:
        """A conductor on the sample, without the rules for tenants."""
        if adding not in self._conductors:
            filters: list[Filter[Any]] = [rule for name, rule in self.filters.items() if name != TENANT_FILTER]
            filters += [self.readers.create(adding)] if adding else []
            self._conductors[adding] = Conductor(self.sample, self.neutral_config, Plugins(filters, []))
        return self._conductors[adding]

    @cached_property
    def neutral_config(self) -> Config:
        off = [TENANT_OPTION, "query_placement_for_routed_network_aggregates"]
        off += ["query_placement_for_image_type_support"] if self.lacks_image_types else []
        values: dict[tuple[str, str], object] = {("scheduler", option): False for option in off}
        return self.config.overridden(
            values | {("DEFAULT", "default_schedule_zone"): None, ("dryfit", "member"): False}
        )

    @cached_property
    def _paths(self) -> dict[int, Path]:
        cloud = self.cloud
        sections = {"flavors": [*cloud.flavors], "images": [*cloud.images], "aggregates": [*cloud.aggregates.values()]}
        return {id(item): (name, at) for name, items in sections.items() for at, item in enumerate(items)}


def _spec(conductor: Conductor, request: Request) -> RequestSpec:
    admission = conductor.admission
    return RequestSpec(admission.of_move(request)) if request.availability_zone else admission.of_boot(request)


def _kinds(cloud: Cloud, config: Config) -> tuple[list[Host], dict[str, int]]:
    """The first host of each kind, enabled and up; and the kind of each host, by name."""
    keys = {key.removeprefix("capabilities:") for flavor in cloud.flavors for key in flavor.extra_specs}
    each_apart = any(key.partition(":")[0] in IDENTIFYING for key in keys)
    isolated = set(config.conf.filter_scheduler.isolated_hosts)
    numbers: dict[Hashable, int] = {}
    firsts, kind_of = list[Host](), {}
    for host in cloud.hosts:
        record = host.record
        anonymous = replace(record, name="", host_ip=None, failed_builds=0, metrics=dict.fromkeys(record.metrics, 0.0))
        key = host.index if each_apart else (host.profile, host.service in isolated, msgspec.json.encode(anonymous))
        kind_of[host.name] = numbers.setdefault(key, len(firsts))
        if len(numbers) > len(firsts):
            firsts.append(put_in_service(record))
    return firsts, kind_of
