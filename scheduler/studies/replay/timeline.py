"""Samples at even steps over a span that is not known beforehand."""

from collections.abc import Callable

from msgspec.structs import replace

from scheduler.studies.replay.results import Sample

MAX_SAMPLES = 128


class Timeline:
    """Whenever it is full, it drops every other sample and doubles its step."""

    def __init__(self, start: int, sample: Callable[[int], Sample]) -> None:
        self.due = start  # the second of the next sample
        self._start, self._step, self._sample = start, 1, sample
        self._samples: list[Sample] = []

    def advance(self, time: int) -> int:
        """The cloud stays as it is until `time`. Gives `due`."""
        while self._start + self._step * MAX_SAMPLES < time:
            self._step *= 2
            del self._samples[1::2]
        now = None
        while (due := self._start + self._step * len(self._samples)) < time:
            now = replace(now, time=due) if now else self._sample(due)
            self._samples.append(now)
        self.due = due
        return due

    def close(self, end: int) -> list[Sample]:
        self.advance(end)
        return [*self._samples, self._sample(end)]
