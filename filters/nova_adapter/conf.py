"""What a plugin gets as `CONF`: the options of its own twin."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from oslo_config import cfg

from filters.nova_adapter.gaps import not_simulated

Register = Callable[[Mapping[str, Sequence[cfg.Opt]]], None]
Options = dict[str, list[cfg.Opt]]  # by group
Group = str | cfg.OptGroup | None


class Section:
    """Nova has far more options than we do, so one that is missing here may exist there."""

    def __init__(self, values: Mapping[str, Any], name: str) -> None:
        self._values, self._name = values, name

    def __getitem__(self, key: str) -> Any:
        try:
            value = self._values[key]
        except cfg.NoSuchOptError:
            raise not_simulated(f"{self._name}.{key}") from None
        return Section(value, f"{self._name}.{key}") if isinstance(value, cfg.ConfigOpts.GroupAttr) else value

    def __getattr__(self, key: str) -> Any:
        if key.startswith("__"):
            raise AttributeError(key)
        return self[key]

    def __contains__(self, key: str) -> bool:
        self[key]
        return True


class Conf(Section):
    def __init__(self, conf: cfg.ConfigOpts, register: Register) -> None:
        super().__init__(conf, "CONF")
        self._register = register
        self.registered: Options = {}

    def register_opts(self, opts: Iterable[cfg.Opt], group: Group = None) -> None:
        name, opts = group.name if isinstance(group, cfg.OptGroup) else group or "DEFAULT", list(opts)
        self._register({name: opts})
        self.registered.setdefault(name, []).extend(opts)

    def register_opt(self, opt: cfg.Opt, group: Group = None) -> None:
        self.register_opts([opt], group)

    def register_group(self, *_: object, **__: object) -> None:
        """A group appears with its first option, and Nova's options are there from the start."""

    import_opt = import_group = register_group
