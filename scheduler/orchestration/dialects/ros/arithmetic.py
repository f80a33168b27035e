"""ROS's functions on numbers. Each signature is the shape of the function's arguments in a template."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from scheduler.errors import BadInput
from scheduler.orchestration.budget import Rejection, spend
from scheduler.orchestration.conversions import MAX_DIGITS, bounded, expect, to_integer, to_number, to_text
from scheduler.orchestration.values import ITEM_SIZE, Value

MAX_EXPRESSION_LENGTH = 2000

Number = int | float
Formula = Callable[[Sequence[Number]], Number]

_OPERATORS: dict[type[ast.AST], Callable[..., Number]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_ALPHABET = re.compile(r"[0-9.+\-*/%(){}\s]+")
_GRAMMAR = "an expression holds only numbers, {0}, {1} and so on, parentheses, and + - * / // %"


def calculate(expression: Value, digits: Value, numbers: Value = None, /) -> Number:
    spend(len(text := to_text(expression)) * ITEM_SIZE)
    formula = _read_formula(text)
    operands = [] if numbers is None else numbers if isinstance(numbers, list) else [numbers]
    try:
        return _rounded(formula([to_number(operand) for operand in operands]), digits)
    except ZeroDivisionError:
        raise Rejection("division by zero") from None
    except IndexError:
        raise BadInput(f"the expression uses more numbers than the {len(operands)} given") from None


@lru_cache(maxsize=256)
def _read_formula(text: str) -> Formula:
    """Python's parser gives the tree, in which `{0}` is a set. Nothing is compiled or run."""
    if len(text) > MAX_EXPRESSION_LENGTH:
        raise Rejection(f"the expression is longer than the limit of {MAX_EXPRESSION_LENGTH:,} characters")
    if not _ALPHABET.fullmatch(text):
        raise Rejection(_GRAMMAR)
    try:
        return _formula(ast.parse(" ".join(text.split()), mode="eval").body)
    except (SyntaxError, MemoryError, RecursionError):
        raise Rejection(_GRAMMAR) from None


def _formula(node: ast.expr) -> Formula:
    match node:
        case ast.Constant(int() | float() as number):
            constant = bounded(number)
            return lambda numbers: constant
        case ast.Set([ast.Constant(int() as position)]):
            return lambda numbers: numbers[position]
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            apply_sign, inner = _OPERATORS[type(sign)], _formula(operand)
            return lambda numbers: apply_sign(inner(numbers))
        case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
            combine, first, second = _OPERATORS[type(operation)], _formula(left), _formula(right)
            return lambda numbers: bounded(combine(first(numbers), second(numbers)))
    raise Rejection(_GRAMMAR)


def _rounded(number: Number, digits: Value) -> Number:
    places = to_integer(digits)
    if isinstance(number, int):
        return number
    return round(number, max(places, -MAX_DIGITS)) if places else round(number)


def total(numbers: Sequence[Value]) -> Number:
    return bounded(sum(map(to_number, numbers)))


def average(digits: Value, numbers: Value, /) -> Number | None:
    return _rounded(total(numbers) / len(numbers), digits) if expect(numbers, list) else None


def extreme(pick: Callable[[Sequence[Number]], Number], numbers: Value) -> Number | None:
    if not numbers or None in expect(numbers, list):
        return None
    return pick([to_number(number) for number in numbers])
