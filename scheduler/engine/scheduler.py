"""The one engine that every command asks."""

from collections.abc import Sequence
from random import Random

from scheduler.conf.config import Config
from scheduler.engine.pipeline import Compiler
from scheduler.engine.plugins import Plugins
from scheduler.engine.selection import Selector
from scheduler.errors import Refusal
from scheduler.model.cloud import Cloud
from scheduler.model.decision import Decision
from scheduler.model.request import Request
from scheduler.model.server import Server


class Scheduler:
    def __init__(self, cloud: Cloud, config: Config, seed: int = 0) -> None:
        self.cloud = cloud
        self.config = config
        self.plugins = Plugins.enabled_by(config)
        self._selector = Selector(cloud, config, Random(seed))
        self._compiler = Compiler(cloud, config, self.plugins)

    def boot(self, request: Request, names: Sequence[str]) -> list[Decision]:
        """Make one request for a server of each name, and let the builds finish. All are placed, or none."""
        cloud, flavor = self.cloud, request.flavor.name
        if self._compiler.revision != cloud.revision:
            self._compiler = Compiler(cloud, self.config, self.plugins)
        try:
            pipeline = self._compiler.pipelines.get(request) or self._compiler.compile(request)
            selections = self._selector.select(pipeline, len(names))
        except Refusal as refusal:
            return [Decision(name, flavor, None, str(refusal)) for name in names]
        decisions = []
        for position, (host, tied) in enumerate(selections):
            name = names[position]
            server_id = cloud.servers.new_id(name) if name in cloud.servers else None
            cloud.add(Server(name, server_id, host, pipeline.request))
            if host.failed_builds:
                cloud.set_failed_builds(host, 0)
            decisions.append(Decision(name, flavor, host.name, None, server_id, tied))
        return decisions

    def notes(self) -> list[str]:
        """Where the configuration makes real Nova choose at random."""
        options, notes = self.config.conf.filter_scheduler, []
        if options.host_subset_size > 1:
            notes.append(f"host_subset_size is {options.host_subset_size}: Nova draws from that many of the best hosts")
        if options.shuffle_best_same_weighed_hosts:
            notes.append("shuffle_best_same_weighed_hosts is on: Nova breaks ties at random")
        return [f"{note}. This is one such run; another seed gives another." for note in notes]
