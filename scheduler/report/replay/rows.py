"""A replay's timeline as CSV. Its last row has the totals."""

from types import SimpleNamespace

from msgspec.structs import asdict

from scheduler.report.data import as_csv
from scheduler.studies.replay.results import Replay, Sample


def replay_csv(result: Replay) -> str:
    rows = [_flat(sample) for sample in result.timeline]
    return as_csv([SimpleNamespace(**row) for row in rows], list(rows[0]))


def _flat(sample: Sample) -> dict[str, object]:
    row = asdict(sample)
    for figure in ("allocation", "stranded"):
        row |= {f"{figure}_{name}": share for name, share in row.pop(figure).items()}
    return row
