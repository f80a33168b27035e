"""Samples at even steps over a span that is not known beforehand."""

from collections.abc import Callable

from msgspec.structs import replace

from scheduler.studies.replay.results import Sample

MAX_SAMPLES = 128
MAX_TAIL = 4  # how many times longer than its busy part a trace may be, and still be sampled to its end


class Timeline:
    """Whenever it is full, it drops every other sample and doubles its step.

    `busy_until` is the second of the last boot so far. Only deletes may follow, years later, so the samples that
    reach it are set aside before they are thinned.
    """

    def __init__(self, start: int, sample: Callable[[int], Sample]) -> None:
        self.due = start  # the second of the next sample
        self._start, self._step, self._sample = start, 1, sample
        self._samples: list[Sample] = []
        self._aside: list[Sample] = []
        self._aside_until = start

    def advance(self, time: int, busy_until: int) -> int:
        """The cloud stays as it is until `time`. Gives `due`."""
        while (full := self._start + self._step * MAX_SAMPLES) < time:
            if self._aside_until < busy_until <= full:
                self._fill(full)
                self._aside, self._aside_until = self._samples.copy(), full
            self._step *= 2
            del self._samples[1::2]
        self._fill(time)
        return self.due

    def _fill(self, time: int) -> None:
        now = None
        while (due := self._start + self._step * len(self._samples)) < time:
            now = replace(now, time=due) if now else self._sample(due)
            self._samples.append(now)
        self.due = due

    def close(self, end: int, busy_until: int) -> list[Sample]:
        self.advance(end, busy_until)
        reach = self._aside_until - self._start
        is_mostly_tail = self._aside and busy_until <= self._aside_until and end - self._start > MAX_TAIL * reach
        return [*(self._aside if is_mostly_tail else self._samples), self._sample(end)]
