"""Answer each line `[value, requirement]` with what Nova's extra_specs_ops.match gives: true, false or "crash"."""

import json
import sys

from nova.scheduler.filters import extra_specs_ops

for line in sys.stdin:
    try:
        answer = extra_specs_ops.match(*json.loads(line))
    except (ValueError, IndexError):
        answer = "crash"
    print(json.dumps(answer), flush=True)
