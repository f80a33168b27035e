"""Placement's names for resource classes and traits. Their libraries are imported only when a request needs them."""

import re

VCPU, PCPU, MEMORY_MB, DISK_GB = "VCPU", "PCPU", "MEMORY_MB", "DISK_GB"


def is_standard_class(name: str) -> bool:
    import os_resource_classes

    return name in os_resource_classes.STANDARDS


def is_standard_trait(name: str) -> bool:
    import os_traits

    return name.isupper() and getattr(os_traits, name, None) == name


def custom(name: str) -> str:
    return "CUSTOM_" + re.sub(r"[^0-9A-Za-z]+", "_", name).upper().removeprefix("CUSTOM_")
