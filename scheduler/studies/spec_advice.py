"""How Nova reads an extra spec's value, where that is probably not what was meant."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from filters.extra_specs_ops import ALL_IN, NUMERIC, OPERATORS, OR, Expression, Unmatchable, match, parse

LACKING_THE_KEY = (
    "Note that s!= also rejects a host that lacks the key, so the other hosts need it too, with another value."
)


class Advice(NamedTuple):
    code: str
    reading: str  # what Nova makes of the text
    instead: str | None  # the text that was probably meant
    besides: str = ""  # sentences on what else the cure needs


def advise(text: str, values: Collection[str]) -> Iterator[Advice]:
    """`values` are those that it will be compared with: for aggregates, each piece between commas."""
    expression = parse(text)
    if expression.operator is None:
        yield from _bare(text, values)
    elif not expression.operands:
        effect = "crashes Nova's scheduler" if expression.operator == OR else "matches nothing"
        yield Advice("spec-no-operand", f"{expression.operator!r} without a value after it {effect}", None)
    else:
        yield from _with_operator(expression, values)


def matching(text: str, values: Collection[str]) -> list[str]:
    """Raises `Unmatchable`."""
    return [value for value in values if match(value, text)]


def _bare(text: str, values: Collection[str]) -> Iterator[Advice]:
    if text in values:
        if near := _respelt(text, values):
            reading = f"case matters, so {text!r} does not match the {near!r} that others have"
            yield Advice("spec-mixed-case", reading, None, "Spell the value one way everywhere.")
        return
    words, literal = text.split(), f"so {text!r} must equal the value letter for letter"
    glued = max((each for each in OPERATORS if text.strip().startswith(each)), key=len, default=None)
    if glued:
        spaced = f"{glued} {text.strip().removeprefix(glued)}"
        yield Advice("spec-operator-spacing", f"an operator needs a space after it, {literal}", spaced)
    elif OR in words:
        yield Advice("spec-infix-or", f"{OR} works only as the first word, {literal}", f"{OR} {text.strip()}")
    elif len(words) > 1 and words[0].startswith("<") and words[0].endswith(">"):
        yield Advice("spec-unknown-operator", f"Nova has no operator {words[0]}, {literal}", " ".join(words[1:]))
    elif "," in text:
        either = " ".join(f"{OR} {piece.strip()}" for piece in text.split(","))
        yield Advice("spec-comma", f"commas split an aggregate's value but never a flavor's, {literal}", either)
    elif near := _respelt(text, values):
        yield Advice("spec-case", f"case and spaces matter, so {text!r} is not {near!r}", near)


def _with_operator(expression: Expression, values: Collection[str]) -> Iterator[Advice]:
    operator, operands, words = str(expression.operator), expression.operands, expression.text.split()[1:]
    try:
        expression.matches(operands[0])  # tries the operand even where no host has a value
        matched = matching(expression.text, values)
    except Unmatchable as error:
        reading = f"{str(error).partition(';')[0]}, which crashes Nova's scheduler"
        besides = LACKING_THE_KEY if operator == "!=" else ""
        if re.fullmatch(r"[-+.\d]+", operands[0]):
            besides = f"To compare numbers, make every value of the key a plain number. {besides}".strip()
        yield Advice(
            "spec-numeric-on-text", reading, f"s{'==' if operator == '=' else operator} {operands[0]}", besides
        )
        return

    if operator == OR and set(words[1::2]) - {OR}:
        either = " ".join(f"{OR} {word}" for word in words if word != OR)
        yield Advice(
            "spec-ignored-words", f"Nova reads only every other word after {OR}: {', '.join(operands)}", either
        )
    elif operator not in (OR, ALL_IN) and len(words) > 1:
        instead = {"<in>": f"{ALL_IN} ", "s==": ""}.get(operator)
        reading = f"{operator} reads one word, {operands[0]!r}, and ignores the rest"
        yield Advice("spec-ignored-words", reading, None if instead is None else instead + " ".join(words))
    elif operator == ALL_IN and not matched and all(matching(f"<in> {word}", values) for word in operands):
        reading = "each piece of an aggregate's value between commas is tested alone, and none holds every word"
        yield Advice("spec-all-in-pieces", reading, None, "Separate the aggregate's values by spaces instead.")
    elif operator == "<in>" and (partial := [value for value in matched if not _has_word(value, operands[0])]):
        yield Advice("spec-substring", f"<in> looks for a substring, so it also matches {partial[0]!r}", operands[0])
    elif operator == "=" and matched and not matching(f"== {operands[0]}", values):
        reading = f"'=' means at least, so it matches {matched[0]!r}, though no value equals {operands[0]}"
        yield Advice("spec-at-least", reading, f"== {operands[0]}")
    elif operator not in NUMERIC and not matched:
        respelt = [_respelt(word, values) or word if word != OR else word for word in words]
        if respelt != words:
            yield Advice(
                "spec-case", f"case matters, so {expression.text!r} matches nothing", " ".join([operator, *respelt])
            )


def _has_word(value: str, word: str) -> bool:
    """`Skylake-Server` and `['aes', 'avx']` have the word that one would look for; `no-ssd` and `a100` do not."""
    return bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![^\W_])", value))


def _respelt(text: str, values: Collection[str]) -> str | None:
    return next((value for value in values if value != text and value.lower() == text.strip().lower()), None)
