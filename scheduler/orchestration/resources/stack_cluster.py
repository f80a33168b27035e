"""The cluster that a template's scaling group becomes, and what has happened to it since the stack last ran."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from scheduler.clusters import membership, policy
from scheduler.errors import BadInput, Refusal
from scheduler.model.catalog import key_of
from scheduler.model.cloud import Cloud
from scheduler.model.clusters import Cluster, NodeProfile, PolicyRecord
from scheduler.model.decision import Decision
from scheduler.model.server import Server
from scheduler.model.stacks import Holding, walk
from scheduler.orchestration.resource import Site


def previous_cluster(site: Site) -> Cluster | None:
    life = site.life
    held = map(life.ledger.cloud.held, life.previous.holdings()) if life and life.previous else ()
    return next((item for item in held if isinstance(item, Cluster)), None)


def free_name(cloud: Cloud, site: Site, wanted: str) -> str:
    """Another stack may have made a cluster from the same template."""
    name, number = site.physical_name if wanted in cloud.clusters else wanted, 1
    while name in cloud.clusters:
        name = f"{site.physical_name}-{(number := number + 1)}"
    return name


class StackCluster:
    """Servers that scaling added are from now on held by the group's resource, as if it had made them."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.previous = cluster = previous_cluster(site)
        self.adopted = [node.physical_id for node in cluster.nodes if node.user_node] if cluster else []
        if cluster and (life := site.life) and life.previous:
            of_members = {key for _, each in walk(life.previous.members) for key in each.holds.get("server", ())}
            own = [node.physical_id for node in cluster.nodes if not (node.user_node or node.physical_id in of_members)]
            life.old = life.previous = replace(life.previous, holds=life.previous.holds | {"server": own})

    def size(self, low: int, high: int, wanted: int | None, otherwise: int) -> int:
        """A group that is asked for no size keeps the one it has, within the bounds."""
        size = wanted if wanted is not None else len(self.previous.nodes) if self.previous else otherwise
        return min(max(size, low), high)

    def record(
        self,
        name: str,
        bounds: tuple[int, int],
        profile: NodeProfile,
        own: Iterable[Decision],
        policies: Sequence[PolicyRecord] = (),
    ) -> Sequence[Holding]:
        """Make its nodes `own` and `self.adopted`. A stack that has failed leaves no cluster."""
        site, own = self._site, list(own)
        cloud = site.run.scheduler and site.run.scheduler.cloud
        if not cloud or not all(decision.host for decision in own) or site.run.is_stopped:
            return [("cluster", self.previous.name)] if self.previous else []
        cluster = previous_cluster(site) or Cluster(free_name(cloud, site, name), [profile], site.run.options.project)
        cluster = replace(cluster, min_size=bounds[0], max_size=bounds[1])
        cluster = policy.attach(cloud, membership.with_profile(cluster, profile), list(policies))
        staying = {*map(key_of, own), *self.adopted}
        leavers = [node for node in cluster.nodes if node.physical_id not in staying]
        cluster = membership.leave_to_stack(cloud, cluster, leavers)
        present = {node.physical_id for node in cluster.nodes}

        def newcomers(keys: Iterable[str]) -> list[Server]:
            return [cloud.servers.by_key(key)[0] for key in keys if key not in present]

        cluster = membership.join(cloud, cluster, enumerate(newcomers(map(key_of, own)), cluster.last_index + 1))
        try:
            cluster = membership.adopt(cloud, cluster, newcomers(self.adopted))
        except Refusal as refusal:
            raise BadInput(f"a server cannot be adopted: {refusal}") from None
        if cause := cluster.out_of_bounds(len(cluster.nodes)):
            raise BadInput(f"with the servers that it adopts, the group's size of {cause}")
        cloud.clusters.put(replace(cluster, desired_capacity=len(cluster.nodes)))
        return [("cluster", cluster.name)]
