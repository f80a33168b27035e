"""The look-ups in Nova's database that we can answer from the cloud."""

from collections.abc import Iterable

from filters.nova_adapter.objects import ZONE_KEY, Aggregate, ObjectList
from filters.nova_adapter.scene import SceneKeeper
from filters.nova_adapter.view import View


class RequestContext(View):
    """Plugins mostly just hand it on."""

    _lacks = "auth_token can db_connection project_id project_name read_deleted request_id roles to_dict user_id"

    def elevated(self, read_deleted: object = None) -> "RequestContext":
        return self


def get_admin_context(read_deleted: object = None) -> RequestContext:
    return RequestContext(is_admin=True)


class AggregateList(View):
    _lacks = "get_by_metadata get_non_matching_by_metadata_keys"
    _source: SceneKeeper

    def get_all(self, context: object) -> ObjectList:
        return ObjectList(self._source.scene.aggregates.values())

    def get_by_host(self, context: object, host: str, key: str | None = None) -> ObjectList:
        return _having(key, self._source.scene.aggregates_by_host.get(host, ()))

    def get_by_metadata_key(self, context: object, key: str, hosts: Iterable[str] | None = None) -> ObjectList:
        wanted = None if hosts is None else set(hosts)
        return _having(key, (each for each in self.get_all(context) if wanted is None or wanted & set(each.hosts)))

    def zone_of(self, context: object, host: str) -> str:
        zoned = self.get_by_host(context, host, ZONE_KEY)
        return str(zoned[0].availability_zone) if zoned else self._source.scene.cloud.settings.default_zone


def _having(key: str | None, aggregates: Iterable[Aggregate]) -> ObjectList:
    return ObjectList(each for each in aggregates if key is None or key in each.metadata)
