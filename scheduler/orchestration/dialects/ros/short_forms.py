"""YAML tags that stand for calls: `!Ref x`, `!GetAtt R.Attr`, `!Join [...]`."""

from scheduler.orchestration.values import Value


def expand_short_form(name: str, argument: Value) -> Value:
    return {name if name in ("Condition", "Ref") else f"Fn::{name}": argument}


def split_attribute(text: str) -> list[str]:
    """At the last dot, since names may hold dots; but `Outputs.Name` is one attribute."""
    resource, _, attribute = text.rpartition(".")
    if resource.endswith(".Outputs"):
        return [resource.removesuffix(".Outputs"), f"Outputs.{attribute}"]
    return [resource, attribute] if resource else [text]
