"""One value against one extra spec, as Nova compares them."""

from typing import Literal

from msgspec import Struct

from filters.extra_specs_ops import ALL_IN, NUMERIC, OR, Expression, Unmatchable, parse
from scheduler.studies.spec_advice import advise

Result = Literal["match", "no match", "crash"]

RELATIONS = {"==": "equal", "!=": "differ from", "=": "be at least", ">=": "be at least", "<=": "be at most"}
ORDERS = {"s<": "sort before", "s<=": "equal or sort before", "s>": "sort after", "s>=": "equal or sort after"}


class Tip(Struct):
    code: str
    reading: str
    instead: str | None
    besides: str


class Match(Struct):
    value: str
    requirement: str
    operator: str | None
    operands: list[str]
    compares: Literal["numbers", "text"]
    reading: str
    result: Result
    matches: bool
    pieces: dict[str, Result]  # if the value has commas: what an aggregate's value is split into
    as_aggregate: Result
    advice: list[Tip]


def match(value: str, requirement: str) -> Match:
    expression = parse(requirement)
    result = _result(expression, value)
    pieces = {piece.strip(): _result(expression, piece.strip()) for piece in value.split(",")}
    by_precedence: tuple[Result, ...] = "crash", "match", "no match"
    return Match(
        value,
        requirement,
        expression.operator,
        list(expression.operands),
        "numbers" if expression.operator in NUMERIC else "text",
        _reading(expression),
        result,
        result == "match",
        pieces if "," in value else {},
        next(each for each in by_precedence if each in pieces.values()),
        [Tip(*advice) for advice in advise(requirement, list(pieces))],
    )


def _result(expression: Expression, value: str) -> Result:
    try:
        return "match" if expression.matches(value) else "no match"
    except Unmatchable:
        return "crash"


def _reading(expression: Expression) -> str:
    operator, operands = expression.operator, [repr(operand) for operand in expression.operands]
    if operator is None:
        return f"There is no operator, so the value must equal {expression.text!r}, as text."
    if not operands:
        demand = "nothing follows it"
    elif operator == OR:
        demand = f"the value must equal {' or '.join(operands)}, as text"
    elif operator in (ALL_IN, "<in>"):
        demand = f"the value must contain {' and '.join(operands)}, even inside a word"
    elif operator in NUMERIC:
        demand = f"the value must {RELATIONS[operator]} {operands[0]}, as a number"
    else:
        demand = (
            f"the value must {ORDERS.get(operator) or RELATIONS[operator.removeprefix('s')]} {operands[0]}, as text"
        )
    return f"The operator is {operator}: {demand}."
