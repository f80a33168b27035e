"""What a user says about a stack, besides its template."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scheduler.conf.config import Config


@dataclass(frozen=True)
class StackOptions:
    environments: Sequence[Path] = ()  # later files win
    parameters: Mapping[str, object] = field(default_factory=dict, repr=False)  # win over the environments
    default_flavor: str | None = None
    template_dir: Path | None = None  # holds the files that templates name by URL
    project: str = "demo"
    name: str = "stack"
    seed: int = 0  # for resource plugins that choose at random
    config: Config = field(default_factory=Config, repr=False)  # holds the limits of each dialect
