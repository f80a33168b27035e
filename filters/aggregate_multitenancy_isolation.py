from scheduler.plugin import Checks, Profile, Reads, Request, StaticFilter, require

KEY = "filter_tenant_id"


class AggregateMultiTenancyIsolation(StaticFilter[str]):
    """The host's aggregates name the project, or name none. The project may still use other hosts."""

    reads = Reads(aggregate_keys=[f"{KEY}*"])

    def wants(self, request: Request) -> str:
        return request.project

    def check(self, profile: Profile, project: str) -> Checks:
        allowed = {owner for key, owners in profile.metadata.items() if key.startswith(KEY) for owner in owners}
        yield require(
            not allowed or project in allowed,
            "reserved-for-projects",
            "filter_tenant_id reserves it for {allowed}, not for project {project!r}",
            allowed=", ".join(sorted(allowed)),
            project=project,
        )
