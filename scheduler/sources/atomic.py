"""Replacing a file so that the old one or the new one survives whole, and nobody else's update is lost."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hashlib import file_digest, sha256
from pathlib import Path

from scheduler.errors import BadInput

MAX_WAIT_SECONDS = 60
CHANGED = (
    "not saved: the file has changed since it was read, and that change would be lost; run again, or save elsewhere"
)


class Versions:
    """What each file held when we last read or wrote it."""

    def __init__(self) -> None:
        self._digests: dict[str, bytes] = {}

    def record(self, path: Path, digest: bytes) -> None:
        # Under both names, since a link may be pointed at another file meanwhile.
        self._digests[str(path.absolute())] = self._digests[os.path.realpath(path)] = digest

    def of(self, path: Path) -> bytes | None:
        return self._digests.get(os.path.realpath(path)) or self._digests.get(str(path.absolute()))


def write_atomically(path: Path, data: bytes, seen: Versions) -> None:
    """A file that was `seen` must still be as it was then. It keeps its mode and owner, and a link stays a link."""
    try:
        target = Path(os.path.realpath(path))
        if os.path.lexists(target) and not target.is_file():
            raise BadInput("cannot be saved to: it is not a regular file", str(path))
        with _turn_in(target.parent) as folder:
            if (expected := seen.of(path)) and target.exists():
                with target.open("rb") as file:
                    if file_digest(file, sha256).digest() != expected:
                        raise BadInput(CHANGED, str(path))
            _replace(target, data)
            seen.record(path, sha256(data).digest())
            with suppress(OSError):  # the file is in place, and not every file system can sync a folder
                os.fsync(folder)
    except ImportError:
        raise BadInput("cannot be saved: saving needs a Unix, for its file locks", str(path)) from None
    except OSError as error:
        raise BadInput(f"cannot be saved: {error.strerror or error}", str(path)) from None


@contextmanager
def _turn_in(folder: Path) -> Iterator[int]:
    """The lock is on the folder: it needs no file of its own, outlives the rename, and ends with the process."""
    import fcntl  # only saving needs a Unix

    handle, deadline = os.open(folder, os.O_RDONLY), time.monotonic() + MAX_WAIT_SECONDS
    try:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise TimeoutError(f"another program has kept its folder locked for {MAX_WAIT_SECONDS} seconds")
            time.sleep(0.01)
        yield handle
    finally:
        os.close(handle)


def _replace(target: Path, data: bytes) -> None:
    for abandoned in target.parent.glob(f".dryfit-{'[0-9a-f]' * 16}.tmp"):  # by a save that was killed
        with suppress(OSError):
            abandoned.unlink()
    draft = target.with_name(f".dryfit-{os.urandom(8).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                old = target.stat()
                with suppress(OSError):  # anyone may keep a group of theirs, but only root another's ownership
                    os.fchown(file.fileno(), -1, old.st_gid)
                    os.fchown(file.fileno(), old.st_uid, -1)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
