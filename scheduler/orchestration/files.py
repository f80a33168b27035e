"""Finding the files that a template or an environment names. Nothing is downloaded."""

import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from scheduler.errors import BadInput


def find_file(reference: str, beside: Path, template_dir: Path | None) -> Path:
    """The local file for a path or URL that is written in the file `beside`."""
    try:
        url = urlsplit(reference)
    except ValueError:
        raise BadInput(f"{reference!r} is neither a path nor a URL") from None
    if url.netloc and url.scheme != "file":
        path = (template_dir or beside.parent) / unquote(url.path).rpartition("/")[2]
        advice = "; nothing is downloaded, so put a copy there or use --template-dir"
    else:
        # Clients join URLs, so `..` undoes the step before it even if that step is a link.
        path = Path(os.path.normpath(beside.parent / (unquote(url.path) if url.scheme == "file" else reference)))
        advice = ""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        raise BadInput(f"there is no file {str(path)!r}{advice}")
    return path
