"""Prometheus' text format, as the node exporter's text-file collector reads it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

_IN_HELP = str.maketrans({"\\": r"\\", "\n": r"\n"})
_IN_LABEL = str.maketrans({"\\": r"\\", "\n": r"\n", '"': r"\""})


@dataclass(frozen=True)
class Gauge:
    """One metric. A sample is its labels and its value; one whose value is None is left out."""

    name: str
    help: str
    samples: Iterable[tuple[Mapping[str, str], float | None]]


def exposition(gauges: Iterable[Gauge]) -> str:
    """The whole file, in which every line ends with a newline, as the format demands."""
    lines = []
    for gauge in gauges:
        samples = [f"{gauge.name}{_braced(labels)} {value}" for labels, value in gauge.samples if value is not None]
        if samples:
            lines += [f"# HELP {gauge.name} {gauge.help.translate(_IN_HELP)}", f"# TYPE {gauge.name} gauge", *samples]
    return "".join(f"{line}\n" for line in lines)


def _braced(labels: Mapping[str, str]) -> str:
    pairs = ",".join(f'{name}="{text.translate(_IN_LABEL)}"' for name, text in labels.items())
    return f"{{{pairs}}}" if pairs else ""
