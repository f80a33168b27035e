"""A template and all that it imports. Nothing is downloaded."""

import os
from pathlib import Path

from scheduler.errors import BadInput
from scheduler.orchestration.conversions import as_sent, one_of
from scheduler.orchestration.dialects.tosca import library
from scheduler.orchestration.dialects.tosca.written import Written
from scheduler.orchestration.files import find_file
from scheduler.orchestration.location import Location
from scheduler.orchestration.values import size_of
from scheduler.sources.csar import Packed
from scheduler.sources.document import Document

MAX_IMPORTS = 1_000

Files = list[tuple[Written, str | None]]
"""The content of each file with its namespace prefix. A file comes after those that it imports."""


def load_files(main: Written, template_dir: Path | None) -> Files:
    _check_size(main)
    main.fields(library.SECTIONS, "section")
    if not (named := main / library.VERSION_KEY):
        raise main.fault(f"{library.VERSION_KEY} is missing")
    with named.location:
        version = one_of("version", named.text(), library.VERSIONS)
    files: Files = [(_read(Document(path)), None) for path in library.profile_files(version)]
    top = main.location.document
    seen: set[tuple[str, str | None]] = {(os.path.realpath(top.path), None)}
    repositories: dict[str, Written] = {}

    def add(file: Written, prefix: str | None) -> None:
        repositories.update((file / "repositories").fields())
        for entry in (file / "imports").entries():
            reference, inner_prefix = _parse_import(entry, repositories)
            with entry.location:
                document = _open(reference, file.location.document, top, template_dir)
            if (key := (os.path.realpath(document.path), inner_prefix)) not in seen:
                seen.add(key)
                if len(seen) > MAX_IMPORTS:
                    raise entry.fault(f"the template imports more than {MAX_IMPORTS:,} files")
                add(_read(document), inner_prefix)
        files.append((file, prefix))

    add(main, None)
    return files


def _parse_import(entry: Written, repositories: dict[str, Written]) -> tuple[str, str | None]:
    """The path or URL, and the namespace prefix."""
    if isinstance(entry.value, dict) and len(entry.value) == 1 and "file" not in entry.value:
        (entry,) = entry.fields().values()  # the import has a name, which means nothing
    if not isinstance(entry.value, dict):
        return entry.text(), None
    entry.fields(("file", "repository", "namespace_uri", "namespace_prefix", "description"))
    reference, repository, prefix = (entry / "file").text(), entry / "repository", entry / "namespace_prefix"
    if repository:
        with repository.location:
            url = repositories[one_of("repository", repository.value, repositories)].long_form("url")
        reference = f"{url.text().strip().rstrip('/')}/{reference}"
    return reference, prefix.text() if prefix else None


def _open(reference: str, parent: Document, top: Document, template_dir: Path | None) -> Document:
    """Templates in use also write paths from a folder above, and leave shared types for the orchestrator to supply."""
    folder, _, name = reference.rpartition("/")
    places, faults = [(parent, reference), (top, reference)], []
    if parent.path.absolute().parent.as_posix().endswith(f"/{folder}"):
        places.append((parent, name))
    for beside, path in places:
        try:
            return _open_beside(beside, path, template_dir)
        except BadInput as error:
            if error.where:  # the file is there, but cannot be read
                raise
            faults.append(error)
    if template_dir and os.path.isfile(shared := template_dir / name):  # noqa: PTH113
        return Document(shared)
    raise faults[0]


def _open_beside(parent: Document, reference: str, template_dir: Path | None) -> Document:
    if isinstance(parent, Packed):
        return parent.neighbour(reference)
    return Document(find_file(reference, parent.path, template_dir))


def _read(document: Document) -> Written:
    file = Written(document.as_heat_reads_it(), Location(document))
    if not isinstance(file.value, dict) or file.value.keys().isdisjoint(library.SECTIONS):
        raise BadInput("not a TOSCA file", str(document.path))
    _check_size(file)
    return Written(as_sent(file.value), file.location)


def _check_size(file: Written) -> None:
    """Aliases can make a short file far too long to walk over and over."""
    with file.location:
        size_of(file.value)
