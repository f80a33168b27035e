"""A yes or no in a file whose scalars are read as text."""

from typing import Literal

from scheduler.model.image_properties import is_true

Switch = (
    bool
    | Literal["true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "1"]
    | Literal["false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "0"]
)


def is_on(switch: Switch) -> bool:
    return switch if isinstance(switch, bool) else is_true(switch)
