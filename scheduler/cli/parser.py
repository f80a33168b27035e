"""argparse, with a short usage line, and errors that say what was probably meant."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from scheduler.cli import output
from scheduler.errors import BadInput, did_you_mean, printable

NO_CLOUD_FILE = "`dryfit init` writes a cloud file to edit, and `dryfit import` takes one from a live cloud"
FLAGS_FOR = {".conf": ("--variant", "--config-file"), ".yaml": ("--variant", "--environment", "--cloud")}


class Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False, **settings)
        self._given: list[str] = []

    @property
    def actions(self) -> list[argparse.Action]:
        return self._actions

    @property
    def commands(self) -> "dict[str, Parser]":
        groups = (action for action in self.actions if isinstance(action, argparse._SubParsersAction))
        return next((group.choices for group in groups), {})

    def walk(self) -> "Iterator[Parser]":
        yield self
        for command in self.commands.values():
            yield from command.walk()

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Leaves nothing over, so that the command whose options they are not is the one to complain."""
        self._given = list(args or ())
        if self.commands and not self._given:
            self.print_help()
            self.exit(BadInput.exit_status)
        options, left_over = super().parse_known_args(self._given, namespace)
        if left_over:
            flags = (
                flag for flag in FLAGS_FOR.get(Path(left_over[0]).suffix, ()) if flag in self._option_string_actions
            )
            hint = f"; type {flag} before it" if (flag := next(flags, None)) else ""
            self.error(f"unexpected argument {_without_value(left_over[0])!r}{hint}")
        return options, []

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            choices = list(map(str, action.choices))
            kind = "command" if action.nargs == argparse.PARSER else "choice"
            hint = did_you_mean(str(value), choices) or f"; choose from {', '.join(choices)}"
            place = f"{action.option_strings[-1]}: " if action.option_strings else ""
            self.error(f"{place}unknown {kind} {value!r}{hint}")

    def error(self, message: str) -> NoReturn:
        if flag := self._unknown_flag():  # it is the cause of whatever else argparse has met
            message = f"unknown option {flag}{self._hint(flag)}"
        elif "required" in message and "--cloud" in message:
            message += f"; {NO_CLOUD_FILE}"
        output.tell(f"error: {printable(message)}")
        output.tell(f"see `{self.prog} --help`")
        self.exit(BadInput.exit_status)

    def _hint(self, flag: str) -> str:
        flags, word = [each for each in self._option_string_actions if each.startswith("--")], flag.lstrip("-")
        if self.commands:
            is_early = any(flag in command._option_string_actions for command in self.walk())
            return (not is_early and did_you_mean(flag, flags)) or "; options go after the command's name"
        name = "plan" if word in ("t", "template") else word  # as `openstack stack create` has it
        for action in self.actions:
            if not action.option_strings and name.upper() in str(action.metavar).split("|"):
                return f"; give the {name} without a flag"
        if word in ("group", "server-group") and "--hint" in flags:
            return "; did you mean '--hint group=NAME'?"
        written_out = [each for each in flags if word in each]  # such as --config-file, for --config
        values = [f"--{action.dest} {word}" for action in self.actions if word in (action.choices or ())]
        hint = did_you_mean(flag, written_out[:1]) or did_you_mean(flag, flags)
        return hint or (f"; did you mean {values[0]!r}?" if values else "")

    def _unknown_flag(self) -> str | None:
        for word in self._given:
            if word == "--" or word in self.commands:
                break
            flag = word.partition("=")[0]
            if (flag.startswith("--") or flag == "-t") and flag not in self._option_string_actions:
                return flag
        return None

    def print_help(self, file: object = None) -> None:
        self.usage = " ".join([self.prog, *filter(None, map(_in_usage, self.actions)), "[options]"])
        output.write(self.format_help())


def _in_usage(action: argparse.Action) -> str | None:
    """Only what must be typed, and the arguments without a flag: the options are all listed below it."""
    if action.option_strings:
        return f"{action.option_strings[-1]} {action.metavar}" if action.required else None
    shapes: dict[object, str] = {"?": "[{}]", "*": "[{} ...]", "+": "{} ..."}
    return shapes.get(action.nargs, "{}").format(action.metavar)


def _without_value(word: str) -> str:
    key, equals, _ = word.partition("=")  # the value may be a password
    return f"{key}=..." if equals else key
