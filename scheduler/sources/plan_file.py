"""A plan is a document, or an archive that holds one."""

import os
from contextlib import suppress
from pathlib import Path

from scheduler.sources.document import Document

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")


def is_archive(path: Path) -> bool:
    if os.path.isfile(path):  # noqa: PTH113 (is_file raises on a long name); a pipe can be read only once
        with suppress(OSError), path.open("rb") as file:
            return file.read(4) in _ZIP_SIGNATURES
    return False


def open_plan(path: Path) -> Document:
    if not is_archive(path):
        return Document(path)
    from scheduler.sources.csar import Archive

    return Archive(path).entry()
