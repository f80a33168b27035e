"""The Python API. The command line is a thin layer over it."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import msgspec

from scheduler.conf.config import Config
from scheduler.engine.request_runner import run_requests
from scheduler.engine.scheduler import Scheduler
from scheduler.errors import BadInput, did_you_mean
from scheduler.model.decision import Decision
from scheduler.model.request import DEFAULT_PROJECT
from scheduler.model.results import HostLoad, Placed, Plan, Resource
from scheduler.sources.cloud_file import load_cloud, save_cloud
from scheduler.sources.document import Document
from scheduler.sources.request_list import MAX_SERVERS, Entry, RequestList

if TYPE_CHECKING:
    from scheduler.listing import Listing
    from scheduler.orchestration import StackOptions, StackResult
    from scheduler.studies.why.explanation import Explanation

__all__ = ["Decision", "Placed", "Plan", "PlanOptions", "Twin", "list_plugins", "plan"]

File = str | PathLike[str]


class PlanOptions(TypedDict, total=False):
    """How to read a plan. The first three are for templates, as `openstack stack create` takes them."""

    environments: Sequence[File]
    parameters: Mapping[str, object]
    template_dir: File | None
    default_flavor: str | None
    project: str


class RequestOptions(TypedDict, total=False):
    """The keys of an entry in a request list."""

    name: str
    count: int
    image: str | None
    project: str
    availability_zone: str | None
    boot_from_volume: bool
    host: str | None
    hints: dict[str, Any] | None


class Twin:
    """A cloud under one configuration. Each call sees what the earlier ones placed; no file changes until `save`."""

    def __init__(
        self, cloud: File, config: File | Iterable[File] = (), *, release: str | int | None = None, seed: int = 0
    ) -> None:
        """`config` is nova.conf files and directories of them, later ones winning."""
        self.config = _config(config, release)
        self.cloud = load_cloud(Path(cloud), self.config.settings())
        self.scheduler = Scheduler(self.cloud, self.config, seed)
        self._seed, self._source = seed, os.path.realpath(cloud)
        self.config.warn_of_unknown_options()

    def place(self, plan: File, **options: Unpack[PlanOptions]) -> Placed:
        """Place the servers of a template or a request list."""
        return self.summarise(self._runner(plan, options)(self.scheduler))

    def boot(self, flavor: str, **request: Unpack[RequestOptions]) -> list[Decision]:
        """One request, as `openstack server create` makes it: all of its servers get a host, or none."""
        entry = _entry(flavor, request)
        return self.scheduler.boot(entry.request(self.cloud, None, DEFAULT_PROJECT), entry.names())

    def why(
        self, flavor: str, *, server: str | None = None, about: str | None = None, **request: Unpack[RequestOptions]
    ) -> "Explanation":
        """What `boot` would decide for one `server` of the request, and why. `about` asks "why not this host?"."""
        from scheduler.studies.why.explain import explain

        entry = _entry(flavor, request)
        names = entry.names()
        if server is not None and server not in names:
            raise BadInput(f"the request has no server {server!r}{did_you_mean(server, names[:100])}")
        made = entry.request(self.cloud, None, DEFAULT_PROJECT)
        return explain(self.scheduler, made, names, names.index(server) if server else 0, about)

    def why_in(
        self, plan: File, *, server: str | None = None, about: str | None = None, **options: Unpack[PlanOptions]
    ) -> "Explanation":
        """As `why`, for one server of a plan at the moment that it is decided: by default the first not placed."""
        from scheduler.studies.why.in_plan import explain_in_plan

        run = self._runner(plan, options)
        return explain_in_plan(self.scheduler, lambda scheduler: run(scheduler).servers, server, about)

    def delete(self, server: str) -> None:
        """Remove a server, by name or id."""
        self.cloud.delete(self.cloud.servers.find(server))

    def save(self, path: File) -> None:
        """Write the cloud as it is now, atomically: JSON if the suffix is `.json`, else YAML."""
        target, configs = os.path.realpath(path), {os.path.realpath(line.path) for line in self.config.lines}
        if target in configs or (target != self._source and _is_plan_or_environment(Path(path))):
            raise BadInput("saving would overwrite an input that is not a cloud file", str(path))
        save_cloud(self.cloud, Path(path))

    def summarise(self, plan: Plan) -> Placed:
        """Add the state of every host to some decisions."""
        placed = Counter([server.host for server in plan.servers])
        hosts = {
            host.name: HostLoad(placed[host.name], host.num_instances, dict(host.capacity), dict(host.free))
            for host in self.cloud.hosts
        }
        notes = self.scheduler.notes()
        if "OS::Nova::ServerGroup" in plan.resources and len(plan.servers) > 1:
            notes.append(
                "Heat boots servers side by side. Group policies hold as shown only if they are created in turn."
            )
        return Placed(*msgspec.structs.astuple(plan), hosts, notes)  # type: ignore[call-arg]

    def _runner(self, plan: File, options: PlanOptions) -> Callable[[Scheduler], Plan]:
        document = Document(Path(plan))
        if _is_request_list(document, options):
            entries, where = document.convert_bulk(RequestList).requests, partial(document.where, "requests")
            project, default_flavor = options.get("project", DEFAULT_PROJECT), options.get("default_flavor")
            return lambda scheduler: Plan(run_requests(scheduler, entries, where, project, default_flavor))
        from scheduler.orchestration import create_stack

        stack_options = _stack_options(options, self._seed, self.config)
        return lambda scheduler: _as_plan(create_stack(document, stack_options, scheduler))


def plan(
    path: File,
    twin: Twin | None = None,
    *,
    config: File | Iterable[File] = (),
    seed: int = 0,
    **options: Unpack[PlanOptions],
) -> Plan:
    """What a template or a request list creates, and in what order. Needs no cloud, and changes none.

    The limits on templates come from the twin's configuration, or without a twin from `config`.
    """
    document = Document(Path(path))
    if not _is_request_list(document, options):
        from scheduler.orchestration import plan_stack

        stack_options = _stack_options(options, seed, twin.config if twin else _config(config, None))
        return _as_plan(plan_stack(document, stack_options, twin.cloud if twin else None))
    servers = []
    for position, entry in enumerate(document.convert_bulk(RequestList).requests):
        try:
            flavor = None if entry.delete else entry.flavor_or(options.get("default_flavor"))
        except BadInput as error:
            raise error.at(document.where("requests", position)) from None
        servers += [Decision(name, flavor, None) for name in entry.names()] if flavor else []
    return Plan(servers)


def list_plugins(config: File | Iterable[File] = (), *, release: str | int | None = None) -> "Listing":
    """The filters, weighers and resource types that are installed, and those that `config` enables."""
    from scheduler.listing import listing

    return listing(_config(config, release))


def _config(config: File | Iterable[File], release: str | int | None) -> Config:
    return Config(map(Path, [config] if isinstance(config, str | PathLike) else config), release)


def _entry(flavor: str, request: RequestOptions) -> Entry:
    entry = Entry(flavor=flavor, **request)
    if not 1 <= entry.count <= MAX_SERVERS:
        raise BadInput(f"must be from 1 to {MAX_SERVERS:,}", "count")
    return entry


def _is_plan_or_environment(path: Path) -> bool:
    try:
        keys = Document(path).top_keys() if os.path.isfile(path) else []  # noqa: PTH113 (is_file raises on a long name)
    except BadInput:
        return False
    return not {
        "requests",
        "resources",
        "Resources",
        "parameters",
        "parameter_defaults",
        "resource_registry",
    }.isdisjoint(keys)


def _is_request_list(document: Document, options: Mapping[str, Any]) -> bool:
    if unknown := options.keys() - PlanOptions.__annotations__:
        raise TypeError(f"unexpected arguments: {', '.join(sorted(unknown))}")
    keys = document.top_keys()
    if "requests" in keys:
        if options.get("environments") or options.get("parameters"):
            raise BadInput("a request list takes no environments or parameters", str(document.path))
        return True
    from scheduler.orchestration import is_template

    if not is_template(document):
        hint = next(filter(None, (did_you_mean(str(key), ["requests", "heat_template_version"]) for key in keys)), "")
        raise BadInput(f"not a plan: it has neither heat_template_version nor requests{hint}", str(document.path))
    return False


def _stack_options(options: PlanOptions, seed: int, config: Config) -> "StackOptions":
    from scheduler.orchestration import StackOptions

    template_dir = options.get("template_dir")
    if template_dir and not Path(template_dir).is_dir():
        raise BadInput("no such directory", str(template_dir))
    return StackOptions(
        environments=[Path(path) for path in options.get("environments", ())],
        parameters=options.get("parameters", {}),
        default_flavor=options.get("default_flavor"),
        template_dir=Path(template_dir) if template_dir else None,
        project=options.get("project", DEFAULT_PROJECT),
        seed=seed,
        config=config,
    )


def _as_plan(stack: "StackResult") -> Plan:
    order = [Resource(path, kind) for path, kind in stack.order]
    return Plan(stack.servers, stack.resources, stack.not_simulated, order, stack.outputs)
