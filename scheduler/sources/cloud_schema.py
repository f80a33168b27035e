"""The cloud file's JSON Schema. To renew it: python -m scheduler.sources.cloud_schema etc/cloud.schema.json"""

import sys
from pathlib import Path
from typing import Any

import msgspec

from scheduler.sources.cloud_file import CloudFile


def schema() -> bytes:
    generated = _as_typed_by_hand(msgspec.json.schema(CloudFile))
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", **generated}
    return msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n"


def _as_typed_by_hand(node: Any) -> Any:
    """We read any scalar as text where text is wanted, so an editor must not flag `ssd: true` or `id: 1`."""
    if isinstance(node, list):
        return list(map(_as_typed_by_hand, node))
    if not isinstance(node, dict):
        return node
    widened = {"type": ["string", "number", "boolean"]} if node.get("type") == "string" else {}
    return {key: _as_typed_by_hand(value) for key, value in node.items()} | widened


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(schema())
