"""What a trace's server asks for."""

from msgspec import Struct


class Shape(Struct, frozen=True, cache_hash=True, gc=False):
    """In Nova's units. A size that is given replaces the flavor's own."""

    flavor: str | None = None
    vcpus: int | None = None
    ram: int | None = None
    disk: int | None = None
    ephemeral: int | None = None
    gpus: int = 0
    gpu_models: str | None = None
    image: str | None = None
    project: str | None = None
    availability_zone: str | None = None
    group: str | None = None
    rounded: bool = False  # it asked for part of a CPU or of a GPU, or for no CPU or memory
