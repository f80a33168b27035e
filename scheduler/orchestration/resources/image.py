"""OS::Glance::WebImage, and the older OS::Glance::Image."""

from msgspec.structs import replace

from scheduler.model import catalog
from scheduler.model.cloud import Cloud
from scheduler.orchestration.conversions import to_integer, to_text
from scheduler.orchestration.properties import Properties
from scheduler.orchestration.resources.record import RecordResource, to_metadata, validated
from scheduler.orchestration.values import Value


class Image(RecordResource[catalog.Image]):
    def specify(self, properties: Properties) -> catalog.Image:
        own = {name: self.detail(properties, name, to_text) for name in ("architecture", "os_distro")}
        extra = self.detail(properties, "extra_properties", to_metadata) or {}
        return validated(
            catalog.Image,
            name=properties.label("name") or self.site.physical_name,
            id=properties.label("id"),
            disk_format=self.detail(properties, "disk_format", to_text),
            properties={name: value for name, value in own.items() if value} | extra,
            **{name: self.detail(properties, name, to_integer) for name in ("min_disk", "min_ram")},
        )

    def add(self, cloud: Cloud) -> catalog.Image | None:
        image = self.spec
        if cloud.images.matching(image.name) == [image]:
            return None
        if image.name in cloud.images and not image.id:  # Glance lets names repeat
            image = replace(image, id=cloud.images.new_id(image.name))
        cloud.images.add(image)
        return image

    def remove(self, cloud: Cloud, record: catalog.Image) -> None:
        cloud.images.remove(record)

    def reference(self) -> Value:
        return catalog.key_of(self._added or self.spec)
