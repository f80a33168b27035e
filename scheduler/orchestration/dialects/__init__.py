"""Template languages. Each is a parser to `Template` and a table of functions."""

from collections.abc import Callable
from pathlib import Path

from scheduler.orchestration.conversions import as_sent
from scheduler.orchestration.dialects import cfn, hot
from scheduler.orchestration.location import Location
from scheduler.orchestration.template import Template
from scheduler.sources.document import Document

# By the section that holds the language's version.
_PARSERS: dict[str, Callable[[Location, object, Path | None], Template]] = {
    hot.VERSION_KEY: hot.parse,
    **dict.fromkeys(cfn.VERSION_KEYS, cfn.parse),
}


def is_template(document: Document) -> bool:
    """Also true of one that lacks its version, so that the error can say so."""
    return any(key in _PARSERS or key == "resources" for key in document.top_keys())


def parse_template(document: Document, template_dir: Path | None) -> Template:
    top = Location(document)
    content = top.mapping(as_sent(document.as_heat_reads_it()))
    for key, parse in _PARSERS.items():
        if key in content:
            return parse(top, content, template_dir)
    raise top.fault(f"not a template: {hot.VERSION_KEY} is missing")
