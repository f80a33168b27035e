"""The one engine that every command asks."""

from collections.abc import Iterable, Sequence
from random import Random

from scheduler.conf.config import Config
from scheduler.engine.building import Builder
from scheduler.engine.pipeline import Compiler, Pipeline
from scheduler.engine.plugins import Plugins
from scheduler.engine.selection import Selector
from scheduler.errors import Refusal, did_you_mean
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.model.request import Request

# What a weigher takes for granted where the cloud file marks its data unknown.
ASSUMPTIONS = {
    "BuildFailureWeigher": ("failed_builds", "no failed builds"),
    "PCIWeigher": ("pci_devices", "no PCI devices"),
}


class Scheduler:
    def __init__(self, cloud: Cloud, config: Config, seed: int = 0, plugins: Plugins | None = None) -> None:
        self.cloud = cloud
        self.config = config
        self.plugins = plugins or Plugins.enabled_by(config)
        self._compiler = Compiler(cloud, config, self.plugins)
        self.random = Random(seed)
        self._selector = Selector(config, self.random)
        self._builder = Builder(cloud, config)
        self._hints: set[str] = set()

    def boot(self, request: Request, names: Sequence[str]) -> list[Decision]:
        """Make one request for a server of each name, and let the builds finish. All get a host, or none."""
        compiler = self._compiler
        if compiler.revision != self.cloud.revision:
            self._compiler = compiler = Compiler(self.cloud, self.config, self.plugins)
        try:
            pipeline = compiler.pipelines.get(request) or self._compile(request)
            if len(names) == 1 and pipeline.is_plain:  # nearly every boot: nothing is held, and no alternate needed
                (slot, tied), request = self._selector.first_turn(pipeline, 1)[0], pipeline.request
                return [self._builder.start(names[0], pipeline.pool.hosts[slot], tied, request, request.running)]
            selections, alternates = self._selector.select(compiler, pipeline, len(names))
        except Refusal as refusal:
            return [Decision(name, request.flavor.name, None, str(refusal)) for name in names]
        if not pipeline.is_plain:
            return self._builder.build(pipeline, names, selections, alternates)
        request, start = pipeline.request, self._builder.start
        chosen = zip(names, selections, strict=True)
        return [start(name, each.host, each.tied, request, request.running) for name, each in chosen]

    def forget_requests(self) -> None:
        """Frees what was compiled, for a caller who will not make those requests again."""
        self._compiler.clear()

    def _compile(self, request: Request) -> Pipeline:
        self._hints.update(request.hints)
        return self._compiler.compile(request)

    def notes(self) -> list[str]:
        """Where real Nova may rank hosts otherwise, by chance or by data that we lack."""
        options, chances = self.config.conf.filter_scheduler, []
        if options.host_subset_size > 1:
            chances.append(
                f"host_subset_size is {options.host_subset_size}: Nova draws from that many of the best hosts"
            )
        if options.shuffle_best_same_weighed_hosts:
            chances.append("shuffle_best_same_weighed_hosts is on: Nova breaks ties at random")
        notes = [f"{chance}. This is one such run; another seed gives another." for chance in chances]
        unknown = {key for profile in self.cloud.profiles for key in profile.unknown}
        for weigher in self.plugins.weighers:
            key, assumption = ASSUMPTIONS.get(weigher.name, ("", ""))
            if key in unknown:
                notes.append(f"Where {key} is unknown, {weigher.name} assumed {assumption}.")
        return notes

    def unread_hints(self, besides: Iterable[str] = ()) -> list[str]:
        if not all(type(rule).__module__.rpartition(".")[0] == "filters" for rule in self.plugins.filters):
            return []  # an operator's own filter need not declare what it reads
        read = {"group", *(hint for rule in self.plugins.filters for hint in rule.reads.hints)}
        return [
            f"The hint {hint} has no effect: no enabled filter reads it{did_you_mean(hint, read) or '.'}"
            for hint in sorted(self._hints.difference(read, besides))
        ]
