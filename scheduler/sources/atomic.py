"""Replacing a file so that, whatever happens, the old one or the new one survives whole."""

import os
import shutil
from pathlib import Path

from scheduler.errors import BadInput


def write_atomically(path: Path, data: bytes) -> None:
    """An existing file keeps its mode, and a link stays a link."""
    try:
        target = Path(os.path.realpath(path))
        if os.path.lexists(target) and not target.is_file():
            raise BadInput("cannot be saved to: it is not a regular file", str(path))
        draft = target.with_name(f".dryfit-{os.urandom(8).hex()}.tmp")
        with draft.open("xb") as file:
            try:
                if target.exists():
                    shutil.copymode(target, draft)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"cannot be saved: {error.strerror}", str(path)) from None
