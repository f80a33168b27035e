"""`dryfit overcommit`"""

from scheduler.cli import arguments


def register(commands: "arguments.Commands") -> None:
    """Not offered yet."""
