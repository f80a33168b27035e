"""An operator's configuration files, layered as Nova layers them."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from oslo_config import cfg

from scheduler.conf.lines import Line, read_lines
from scheduler.conf.options import OPTIONS, WITHOUT_EFFECT
from scheduler.errors import BadInput, CannotTell, did_you_mean
from scheduler.model.releases import find_release
from scheduler.model.settings import Settings

LOG = logging.getLogger(__name__)


class _OfflineConfigOpts(cfg.ConfigOpts):
    def _load_alternative_sources(self) -> None:
        """`config_source` names URLs to fetch."""


class Config:
    """Later files win. A directory stands for its `*.conf` files in alphabetical order."""

    def __init__(self, paths: Iterable[Path] = (), release: str | int | None = None) -> None:
        files = [file for path in paths for file in (sorted(path.glob("*.conf")) if path.is_dir() else [path])]
        self._files = files
        self.lines: list[Line] = [line for file in files for line in read_lines(file)]
        self.conf = _OfflineConfigOpts()
        self._known = {group: set(names) for group, names in WITHOUT_EFFECT.items()}
        try:
            arguments = [f"--config-file={file}" for file in files]
            self.conf(arguments, default_config_files=[], default_config_dirs=[], use_env=False)
        except UnicodeDecodeError:
            cause = "oslo.config reads in the locale's encoding, which is not UTF-8 here; set PYTHONUTF8=1"
            raise BadInput(cause, ", ".join(map(str, files))) from None
        except cfg.Error as error:
            # Our own pass over the files has caught all else. The error's text could quote a password.
            cause = f"the directory that this names cannot be read ({type(error).__name__})"
            raise BadInput(cause, self.where("DEFAULT", "config_dir")) from None
        if self.conf.config_source:
            cause = "options are fetched from elsewhere; pass them as a file, and empty this option in a later one"
            raise CannotTell(cause, self.where("DEFAULT", "config_source"))
        self.register(OPTIONS)
        try:
            self.release = find_release(self.conf.dryfit.release if release is None else release)
        except BadInput as error:
            raise error.at(self.where("dryfit", "release") if release is None else "--release") from None
        self._follow_release()

    def overridden(self, values: Mapping[tuple[str, str], object], release: int | None = None) -> "Config":
        """A copy, with values by group and option."""
        other = Config(self._files, release or self.release.number)
        for (group, option), value in values.items():
            other.conf.set_override(option, value, None if group == "DEFAULT" else group)
        return other

    def register(self, options: Mapping[str, Sequence[cfg.Opt]]) -> None:
        """Add options and read them at once, so that a bad value is reported before any work is done."""
        for group, opts in options.items():
            self.conf.register_opts(list(opts), None if group == "DEFAULT" else group)
            self._known.setdefault(group, set()).update(opt.dest for opt in opts)
        for group, opts in options.items():
            for opt in opts:
                self._check(group, opt)

    def get(self, group: str, option: str) -> Any:
        return self.conf[option] if group == "DEFAULT" else self.conf[group][option]

    def where(self, group: str, option: str) -> str:
        """The option's name, after the file and line that set it last."""
        lines = [line for line in self.lines if (line.group, line.option) == (group, option)]
        return f"{lines[-1]}: [{group}] {option}" if lines else f"[{group}] {option}"

    def settings(self) -> Settings:
        conf = self.conf
        return Settings(
            cpu_allocation_ratio=conf.cpu_allocation_ratio or conf.initial_cpu_allocation_ratio,
            ram_allocation_ratio=conf.ram_allocation_ratio or conf.initial_ram_allocation_ratio,
            disk_allocation_ratio=conf.disk_allocation_ratio or conf.initial_disk_allocation_ratio,
            reserved_host_cpus=conf.reserved_host_cpus,
            reserved_host_memory_mb=conf.reserved_host_memory_mb,
            reserved_host_disk_mb=conf.reserved_host_disk_mb,
            default_zone=conf.default_availability_zone,
            pack_numa_nodes=conf.compute.packing_host_numa_cells_allocation_strategy,
            pcpu_fallback=not conf.workarounds.disable_fallback_pcpu_query,
            pci_aliases=tuple(conf.pci.alias),
            ask_placement_for_pci=conf.filter_scheduler.pci_in_placement,
            report_pci_to_placement=conf.pci.report_in_placement,
            release=self.release,
        )

    def warn_of_unknown_options(self) -> None:
        """Nova ignores these silently. Call this after the plugins have registered theirs."""
        for line in self.lines:
            if line.group in WITHOUT_EFFECT and line.option not in self._known[line.group]:
                homes = [group for group, names in self._known.items() if line.option in names]
                hint = f"; it belongs in [{homes[0]}]" if homes else did_you_mean(line.option, self._known[line.group])
                LOG.warning("%s: Nova ignores [%s] %s%s", line, line.group, line.option, hint)
            elif not self.release.reads(line.group, line.option):
                LOG.warning("%s: Nova %s ignores [%s] %s", line, self.release.number, line.group, line.option)

    def _follow_release(self) -> None:
        self.conf.set_override("release", str(self.release.number), "dryfit")
        defaults = self.release.defaults()
        for group, opts in OPTIONS.items():
            section = None if group == "DEFAULT" else group
            for opt in opts:
                default = defaults.get((group, opt.dest), opt.default)
                if not self.release.reads(group, opt.dest):
                    self.conf.set_override(opt.dest, default, section)
                elif default != opt.default:
                    self.conf.set_default(opt.dest, default, section)

    def _check(self, group: str, opt: cfg.Opt) -> None:
        try:
            value = self.get(group, opt.dest)
        except cfg.NoSuchOptError:
            raise BadInput("`$` substitutes an option that dryfit does not read", self.where(group, opt.dest)) from None
        except (cfg.Error, ValueError) as error:
            cause = str(error).rpartition("is not valid: ")[2]
            if opt.secret or "\\n" in cause or "\n" in cause:  # an indented line below joins the value
                cause = "not a valid value; an indented line after an option is read as part of it"
            elif "#" in cause:
                cause += "; a comment cannot follow a value on its line"
            raise BadInput(cause, self.where(group, opt.dest)) from None
        if (value is None and opt.default is not None) or (isinstance(value, float) and not math.isfinite(value)):
            raise BadInput("needs a value that Nova can compute with", self.where(group, opt.dest))
