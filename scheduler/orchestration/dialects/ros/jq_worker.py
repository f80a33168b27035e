"""A script that runs one jq program, with no environment, no files, and limited time and memory."""

import contextlib
import json
import os
import resource
import sys
from typing import Any


def confine(job: dict[str, Any]) -> None:
    os.environ.clear()  # Python may have set a locale
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: job["seconds"], resource.RLIMIT_NOFILE: 0}
    for kind, limit in limits.items():
        resource.setrlimit(kind, (limit, limit))
    with contextlib.suppress(ValueError):  # macOS has no such limit
        resource.setrlimit(resource.RLIMIT_AS, (job["memory"], job["memory"]))


def answer(job: dict[str, Any]) -> dict[str, Any]:
    """jq's own messages are dropped, since they quote the data."""
    sys.path[:] = job["path"]
    try:
        import jq
    except ImportError:
        return {"fault": "the jq package is missing; install dryfit again"}
    confine(job)
    try:
        program = jq.compile(job["program"])
    except ValueError:
        return {"fault": "the jq program does not compile"}
    try:
        results = program.input_text(job["text"])
        return {"value": results.all() if job["wants_all"] else next(iter(results), None)}
    except ValueError:
        return {"fault": "the jq program fails on this data"}


def main() -> int:
    job = json.load(sys.stdin)
    text = json.dumps(answer(job))
    if len(text) > job["size"]:
        return 1
    print(text)
    return 0


if __name__ == "__main__":
    sys.exit(main())
