"""`dryfit match`"""

import re
from argparse import Namespace

from scheduler.cli import arguments, output

EXAMPLES = """\
  dryfit match 5 '>= 3'
  dryfit match ssd,nvme '<all-in> ssd nvme'"""


def register(commands: "arguments.Commands") -> None:
    parser = arguments.add_command(commands, "match", "Does this value meet this extra spec?", EXAMPLES, run)
    parser.add_argument("value", metavar="VALUE", help="what the host or its aggregate has")
    parser.add_argument("requirement", metavar="REQUIREMENT", help="the value of the flavor's extra spec")
    # argparse takes what this matches for a value, unless it is one of the options. It offers no public way to say so.
    parser._negative_number_matcher = re.compile(r"-(?!-?(f|format|h|help|seed)$)")


def run(options: Namespace) -> int:
    from scheduler.report.match import show_match
    from scheduler.studies.match import match

    answer = match(options.value, options.requirement)
    output.answer(options.format, answer, show_match, [answer], ["value", "requirement", "result", "reading"])
    return 0 if answer.matches else 1
