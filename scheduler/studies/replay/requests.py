"""A trace's shapes as requests to one cloud."""

from msgspec.structs import replace

from scheduler.errors import BadInput, CannotTell
from scheduler.model.catalog import Flavor
from scheduler.model.cloud import Cloud
from scheduler.model.request import DEFAULT_PROJECT, Request
from scheduler.sources.traces.rows import CACHED_SHAPES
from scheduler.sources.traces.shape import Shape

NO_GPUS = "none"
SIZES = "vcpus", "ram", "disk", "ephemeral"


class Requests(dict[Shape, Request]):
    """Like servers share one request, which the engine then compiles once."""

    def __init__(self, cloud: Cloud, gpu_class: str | None) -> None:
        super().__init__()
        self.flavors: dict[Shape, Flavor] = {}  # all that were asked for so far
        self.notes: dict[str, None] = {}
        self._cloud, self._gpu_class = cloud, gpu_class

    def __missing__(self, shape: Shape) -> Request:
        cloud = self._cloud
        size = Shape(shape.flavor, shape.vcpus, shape.ram, shape.disk, shape.ephemeral, shape.gpus, shape.gpu_models)
        if size not in self.flavors:
            self.flavors[size] = self._flavor(size)
        if shape.rounded:
            self.notes["Parts of a CPU or a GPU were rounded up to whole ones, and no memory to 1 MB."] = None
        if len(self) >= CACHED_SHAPES:
            self.clear()
        self[shape] = request = Request(
            cloud.needs,
            self.flavors[size],
            cloud.images.find(shape.image) if shape.image else None,
            shape.project or DEFAULT_PROJECT,
            shape.availability_zone,
            group=cloud.server_groups.find(shape.group) if shape.group else None,
            hints={"group": (shape.group,)} if shape.group else {},
        )
        return request

    def _flavor(self, size: Shape) -> Flavor:
        name, vcpus, ram = size.flavor, size.vcpus, size.ram
        amounts = {key: amount for key in SIZES if (amount := getattr(size, key)) is not None}
        if not (vcpus and ram) or (name and name in self._cloud.flavors):
            known = self._cloud.flavors.find(name or "")
            return known if (sized := replace(known, **amounts)) == known else sized
        if name:
            self.notes["Flavors that the cloud lacks were replayed by size alone, without extra specs."] = None
        gpus, disk = self._gpus(size), (size.disk or 0) + (size.ephemeral or 0)
        parts = [f"{vcpus}c", f"{ram}mb" if ram % 1024 else f"{ram // 1024}gb"]
        parts += [f"{disk}disk"] * bool(disk) + [f"{size.gpus}gpu"] * bool(gpus)
        return Flavor(name or "-".join(parts), **amounts, extra_specs=gpus)

    def _gpus(self, size: Shape) -> dict[str, str]:
        """The extra specs that ask for them."""
        if not size.gpus:
            return {}
        if self._gpu_class == NO_GPUS:
            self.notes["The trace's GPUs were left out."] = None
            return {}
        if size.gpu_models:
            raise CannotTell(f"the pod needs a GPU of model {size.gpu_models[:40]!r}, and hosts do not say theirs")
        self._gpu_class = self._gpu_class or self._find_gpu_class()
        return {f"resources:{self._gpu_class}": str(size.gpus)}

    def _find_gpu_class(self) -> str:
        providers = (provider for host in self._cloud.hosts for provider in (host, *host.children))
        classes = sorted({name for provider in providers for name in provider.inventories if "GPU" in name})
        if len(classes) > 1:
            raise BadInput(f"the hosts have {' and '.join(classes)}; choose the trace's GPUs with --gpu-class")
        if not classes:
            advice = f"Give hosts `resources: {{PGPU: N}}`, or pass --gpu-class {NO_GPUS}."
            self.notes[f"No host has GPUs, so servers that ask for one are refused. {advice}"] = None
        return classes[0] if classes else "PGPU"
