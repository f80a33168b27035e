"""The answer of `match`, for a person."""

from scheduler.report.page import Page
from scheduler.studies.match import Match

VERDICTS = {"match": "matches", "no match": "does not match", "crash": "crashes Nova's scheduler when compared with"}


def show_match(page: Page, answer: Match) -> None:
    verdict = f"{answer.value!r} {VERDICTS[answer.result]} {answer.requirement!r}."
    page.heading(verdict, "bold" if answer.matches else "bold red")
    page.say(answer.reading)
    if answer.pieces:
        pieces = ", ".join(f"{piece!r} ({result})" for piece, result in answer.pieces.items())
        page.heading(f"On an aggregate, the value is split at commas and each piece is tested alone: {pieces}.", "")
        page.say(f"So there it {VERDICTS[answer.as_aggregate]} {answer.requirement!r}.")
    for tip in answer.advice:
        page.heading(f"Take care: {tip.reading}.", "yellow")
        if tip.instead:
            page.say(f"You may have meant {tip.instead!r}.")
        if tip.besides:
            page.say(tip.besides)
