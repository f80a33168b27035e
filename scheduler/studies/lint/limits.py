"""Options that are too low for the size of the cloud."""

from collections.abc import Iterator

from scheduler.studies.lint.findings import Flaw
from scheduler.studies.lint.survey import Survey

USUAL_IO_OPS = 8
LARGE_REQUEST = 100


def placement_limit(survey: Survey) -> Iterator[Flaw]:
    limit, hosts = survey.config.conf.scheduler.max_placement_results, _enabled_hosts(survey)
    if hosts > limit:
        yield Flaw(
            "placement-limit",
            survey.config.where("scheduler", "max_placement_results"),
            f"The cloud has {hosts} enabled hosts, and max_placement_results is {limit}.",
            "Placement cuts its list of candidates before any filter runs, so a request can be refused while a host "
            "that suits it has room. Only a group, same_host or different_host hint lifts the limit.",
            f"Set [scheduler] max_placement_results to {hosts} or more.",
        )


def io_ops_limit(survey: Survey) -> Iterator[Flaw]:
    limit = survey.config.conf.filter_scheduler.max_io_ops_per_host
    most = limit * _enabled_hosts(survey)
    if limit < USUAL_IO_OPS and most < LARGE_REQUEST and "IoOpsFilter" in survey.filters:
        yield Flaw(
            "io-ops-limit",
            survey.config.where("filter_scheduler", "max_io_ops_per_host"),
            f"With max_io_ops_per_host = {limit}, IoOpsFilter counts the servers of one request as builds in progress.",
            f"A request for more than {most} servers always fails, even where the same servers would boot one by one.",
            "Split large requests, or raise max_io_ops_per_host.",
            is_fatal=not limit,
        )


def _enabled_hosts(survey: Survey) -> int:
    return sum(not host.profile.disabled for host in survey.cloud.hosts)
