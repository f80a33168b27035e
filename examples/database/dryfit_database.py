"""Acme::Database: one server, sized by its connections, that restores a backup before it is ready."""

from collections.abc import Sequence

from scheduler.orchestration import Boot, ComputeResource, Properties
from scheduler.orchestration.conversions import to_count

SECONDS_A_GB = 3
STEPS = 4


class Database(ComputeResource):
    property_names = ("connections", "backup_gb", "engine")
    replacing_properties = ("engine", "backup_gb")
    attribute_names = ("port",)
    seconds = 90

    def flavor(self, properties: Properties) -> str:
        return "m1.large" if properties.require("connections", to_count) > 100 else "m1.small"

    def boot(self, properties: Properties) -> Boot:
        return Boot(image=None, from_volume=True, zone=None, hints={})

    def create(self, properties: Properties) -> None:
        super().create(properties)
        size = properties.get("backup_gb", to_count)
        for step in range(1, STEPS + 1) if size else ():
            self.wait(size * SECONDS_A_GB / STEPS)
            self.report(f"restored {step / STEPS:.0%}")

    def read(self, attribute: str, path: Sequence[object]) -> object:
        return 5432 if attribute == "port" else super().read(attribute, path)
