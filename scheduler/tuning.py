"""The part of the Python API that tunes a running cloud."""

from scheduler.planning import Planning


class Tuning(Planning):
    """Methods of `Twin`."""
