"""Undoing a run, whoever changed the cloud in it."""

from collections.abc import Iterator
from contextlib import contextmanager

from scheduler.engine.scheduler import Scheduler


class Checkpoint:
    """A scheduler and its cloud as they are now. It can be restored once."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._cloud = cloud = scheduler.cloud
        self._random, self._random_state = scheduler.random, scheduler.random.getstate()
        self._servers, self._aggregates = cloud.servers.copy(), dict(cloud.aggregates)
        self._catalogs = cloud.flavors.copy(), cloud.images.copy(), cloud.server_groups.copy()
        self._failed_builds = [host.failed_builds for host in cloud.hosts]
        self._clusters = cloud.clusters.copy()
        self._stacks = cloud.stacks.copy()

    def changed_failed_builds(self) -> dict[str, int]:
        """What the count was, for each host where it is another now."""
        counts = zip(self._cloud.hosts, self._failed_builds, strict=True)
        return {host.name: count for host, count in counts if host.failed_builds != count}

    def restore(self) -> None:
        cloud = self._cloud
        before, now = set(self._servers), set(cloud.servers)
        for server in [server for server in cloud.servers if server not in before]:
            cloud.delete(server)
        for server in self._servers:
            if server not in now:
                cloud.add(server)
        cloud.servers = self._servers  # in their old order
        cloud.flavors, cloud.images, cloud.server_groups = self._catalogs
        if list(cloud.aggregates.items()) != list(self._aggregates.items()):
            cloud.set_aggregates(self._aggregates)
        for name, count in self.changed_failed_builds().items():
            cloud.set_failed_builds(cloud.host(name), count)
        cloud.stacks = self._stacks
        cloud.clusters = self._clusters
        self._random.setstate(self._random_state)


@contextmanager
def undone_on_error(scheduler: Scheduler) -> Iterator[Checkpoint]:
    checkpoint = Checkpoint(scheduler)
    try:
        yield checkpoint
    except BaseException:
        checkpoint.restore()
        raise
