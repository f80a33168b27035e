from scheduler.plugin import Checks, Profile, Reads, Request, StaticFilter, require

KEY = "filter_tenant_id"


class AggregateMultiTenancyIsolation(StaticFilter[str]):
    """The host's aggregates name the project, or name none. The project may still use other hosts."""

    reads = Reads(aggregate_keys=[f"{KEY}*"])

    def wants(self, request: Request) -> str:
        return request.project

    def check(self, profile: Profile, project: str) -> Checks:
        keys = (
            [key for key in profile.metadata if key.startswith(KEY)]
            if self.release.has("suffixed_tenant_keys")
            else [KEY]
        )
        allowed = {owner for key in keys for owner in profile.metadata.get(key, ())}
        yield require(
            not allowed or project in allowed,
            "reserved-for-projects",
            "filter_tenant_id reserves it for {allowed}, not for project {project!r}",
            allowed=", ".join(sorted(allowed)),
            project=project,
        )
