"""Settings of the whole process that shorten a small run. They are for the command to make, not the library."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

# oslo.config imports these for types of option that Nova's scheduler does not have, at a tenth of a small run's time.
SELDOM_USED = ("netaddr", "rfc3986")


class _OnFirstUse:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in SELDOM_USED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec


def prepare() -> None:
    # Our matrices are too small to share out, and starting BLAS's threads takes longer than a small run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Nearly all that a run builds lives until its end, so looking for cycles is wasted.
    gc.set_threshold(1_000_000, 50, 100)
    sys.meta_path.insert(0, _OnFirstUse())
