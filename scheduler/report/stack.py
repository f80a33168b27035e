"""Recorded stacks, and what an update or a deletion does to one, for a person."""

from collections import Counter
from collections.abc import Sequence

from scheduler.model.results import Change, Deleted, Placed, StackDetail, StackList
from scheduler.report.page import Page, counted

MAX_LISTED = 40


def show_stacks(page: Page, result: StackList) -> None:
    page.heading(f"The cloud has {counted(len(result.stacks), 'stack')}.")
    if rows := [(stack.name, stack.project, stack.resources, stack.servers) for stack in result.stacks]:
        page.table(["STACK", "PROJECT", "RESOURCES", "SERVERS"], rows, len(rows))


def show_stack(page: Page, stack: StackDetail) -> None:
    sizes = f"{counted(len(stack.servers), 'server')} among {counted(len(stack.order), 'resource')}"
    page.heading(f"The stack {stack.name} of project {stack.project} has {sizes}.")
    if servers := [(server.name, server.flavor, server.host) for server in stack.servers]:
        page.table(["SERVER", "FLAVOR", "HOST"], servers, MAX_LISTED)
    rows = [
        (member.path, member.type, ", ".join(member.holds), "retained" if member.deletion_policy == "Retain" else "")
        for member in stack.order
    ]
    if rows:
        page.table(["RESOURCE", "TYPE", "HOLDS", "ON DELETION"], rows, MAX_LISTED)


def show_update(page: Page, result: Placed) -> None:
    if all(change.action == "kept" for change in result.changes):
        page.heading(f"The stack {result.stack} is up to date: nothing changes.")
    else:
        verb = "would have had" if result.rolled_back else "has"
        page.heading(f"The stack {result.stack} {verb} {_tally(result.changes)}.")
        _changes(page, [change for change in result.changes if change.action != "kept"])


def show_deleted(page: Page, result: Deleted) -> None:
    page.heading(f"Deleted the stack {result.stack}: {_tally(result.changes) or 'it had no resources'}.")
    if result.changes:
        _changes(page, result.changes)


def _tally(changes: Sequence[Change]) -> str:
    return ", ".join(f"{count:,} {action}" for action, count in Counter(each.action for each in changes).items())


def _changes(page: Page, changes: Sequence[Change]) -> None:
    rows = [(change.resource, change.type, change.action, change.detail) for change in changes]
    page.table(["RESOURCE", "TYPE", "ACTION", "DETAIL"], rows, MAX_LISTED)
