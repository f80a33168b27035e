"""Fn::Jq. A jq program can loop for ever and read its surroundings, so it runs in a process of its own."""

import json
import sys
from functools import lru_cache
from pathlib import Path

from scheduler.errors import BadInput
from scheduler.orchestration.conversions import expect, from_json, one_of
from scheduler.orchestration.values import MAX_VALUE_SIZE, Rejection, Value

CPU_SECONDS = 2
MEMORY_MB = 512

_WORKER = Path(__file__).with_name("jq_worker.py")


def query(method: Value, program: Value, data: Value, /) -> Value:
    wants_all = one_of("method", method, ("First", "All")) == "All"
    if data in (None, ""):  # such as an attribute of a resource that its condition leaves out
        return [] if wants_all else None
    return _run(expect(program, str), json.dumps(from_json(data)), wants_all)


@lru_cache(maxsize=64)
def _run(program: str, text: str, wants_all: bool) -> Value:
    import subprocess

    job = {"program": program, "text": text, "wants_all": wants_all, "path": sys.path}
    limits = {"seconds": CPU_SECONDS, "memory": MEMORY_MB << 20, "size": MAX_VALUE_SIZE}
    worker = subprocess.run(
        [sys.executable, "-I", "-S", _WORKER],
        input=json.dumps(job | limits, default=str).encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={},
        check=False,
    )
    if worker.returncode:
        raise Rejection(f"the jq program goes past its limit of {CPU_SECONDS} s, {MEMORY_MB} MB or the size of a value")
    answer = json.loads(worker.stdout)
    if "fault" in answer:
        raise BadInput(answer["fault"])
    return answer["value"]
