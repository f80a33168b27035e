"""What the random tests draw: the same in every run, unless CASE_SEED asks for other cases or FUZZ_SCALE for more."""

import os
import random
from itertools import cycle, islice, product

import pytest

SEED = int(os.environ.get("CASE_SEED") or 1)
SCALE = int(os.environ.get("FUZZ_SCALE") or 1)

only_in_a_long_run = pytest.mark.skipif(SCALE == 1, reason="it takes real Nova a minute; FUZZ_SCALE=3 runs it")


def drawn(*cases, count=1):
    """Of cases that are slow, a few; or all in a long run."""
    return cases if SCALE > 1 else random.Random(SEED).sample(cases, count)


def paired(many, few):
    """Each of `many` with one of `few`, in turn; or with each in a long run."""
    return list(product(many, few) if SCALE > 1 else zip(many, islice(cycle(few), SEED % len(few), None), strict=False))
