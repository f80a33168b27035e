"""`dryfit completion`"""

from argparse import Namespace

from scheduler.cli import arguments, output

EXAMPLES = """\
  eval "$(dryfit completion bash)"    # in ~/.bashrc
  eval "$(dryfit completion zsh)"     # in ~/.zshrc, after compinit
  dryfit completion fish > ~/.config/fish/completions/dryfit.fish"""


def register(commands: "arguments.Commands") -> None:
    parser = arguments.add_parser(commands, "completion", "Print a script that makes Tab complete commands", EXAMPLES)
    parser.add_argument("shell", choices=["bash", "zsh", "fish"], metavar="SHELL", help="bash, zsh or fish")
    parser.set_defaults(run=run)


def run(options: Namespace) -> int:
    import shtab

    from scheduler.cli.commands import build

    parser = build()
    for action in (action for command in parser.walk() for action in command.actions):
        if action.metavar == "DIR":
            vars(action)["complete"] = shtab.DIRECTORY
        elif str(action.metavar).endswith(("FILE", "PLAN", "TRACE", "CHANGE")):
            vars(action)["complete"] = shtab.FILE
    output.write(shtab.complete(parser, options.shell))
    return 0
