"""Asks Z3 for numbers that make a claim of pure arithmetic false, where small values do not.

Unlike `smtlib.py`, this gives Z3 its own numbers, with multiplication and division.
"""

import re
from collections.abc import Sequence
from fractions import Fraction

from prooftrace.hammer.shapes import head_of, is_encodable, numeral_value, spine, type_name
from prooftrace.hammer.smt.smtlib import CONNECTIVES, NUMBER_SORTS
from prooftrace.hammer.theories import LINEAR_DEFINITIONS
from prooftrace.hol.terms import Term, Var

_MAX_EXPONENT = 12
_DIVIDES = "(ite (= {0} 0) (= {1} 0) (= (mod {1} {0}) 0))"
_MEANINGS = LINEAR_DEFINITIONS | {
    **dict.fromkeys(["*", "int_mul", "real_mul"], "(* {0} {1})"),
    **dict.fromkeys(["DIV", "div"], "(ite (= {1} 0) 0 (div {0} {1}))"),
    **dict.fromkeys(["MOD", "rem"], "(ite (= {1} 0) {0} (mod {0} {1}))"),
    **dict.fromkeys(["real_div", "DECIMAL"], "(ite (= {1} 0) 0.0 (/ {0} {1}))"),
    **dict.fromkeys(["num_divides", "int_divides"], _DIVIDES),
    "real_inv": "(ite (= {0} 0) 0.0 (/ 1.0 {0}))",
    "real_of_num": "(to_real {0})",
    "real_of_int": "(to_real {0})",
    "EVEN": "(= (mod {0} 2) 0)",
    "ODD": "(= (mod {0} 2) 1)",
}
_NAMES = "xy"  # of an operator's arguments


def model_question(statement: Term, variables: Sequence[Var]) -> str | None:
    """Returns commands that ask for values against a statement, or None if it is no arithmetic."""
    sorts = [NUMBER_SORTS.get(type_name(each.type)) for each in variables]
    if not variables or None in sorts or not is_encodable(statement):
        return None
    try:
        formula = _text(statement, variables)
    except LookupError:
        return None
    commands = [f"(declare-const v{n} {sort})" for n, sort in enumerate(sorts)]
    naturals = [n for n, each in enumerate(variables) if type_name(each.type) == "num"]
    commands += [f"(assert (<= 0 v{n}))" for n in naturals]
    names = " ".join(f"v{n}" for n in range(len(variables)))
    return "".join([*commands, f"(assert (not {formula}))(check-sat)(get-value ({names}))"])


def model_values(answer: bytes) -> list[int | Fraction] | None:
    """Reads the variables' values from Z3's answer, or returns None if one is irrational."""
    if b"root-obj" in answer:
        return None
    values: list[int | Fraction] = []
    for text in re.split(r"\(v\d+\s", answer.decode())[1:]:
        numerator, *denominator = map(Fraction, re.findall(r"[\d.]+", text))
        value = (-1 if "-" in text else 1) * numerator / (denominator[0] if denominator else 1)
        values.append(value.numerator if value.denominator == 1 else value)
    return values


def _text(term: Term, variables: Sequence[Var]) -> str:
    """Encodes a term. It raises LookupError for a part that is not arithmetic."""
    if type(term) is Var:
        return f"v{variables.index(term)}"
    if (value := numeral_value(term)) is not None:
        return str(value)
    name, arguments = head_of(term), spine(term)[1]
    if name in ("EXP", "int_pow", "real_pow"):
        exponent = numeral_value(arguments[1])
        if exponent is None or exponent > _MAX_EXPONENT:
            raise LookupError
        return f"(let ((x {_text(arguments[0], variables)})) (* 1 1{' x' * exponent}))"
    meaning = CONNECTIVES.get((name, len(arguments))) or _MEANINGS[name]
    texts = [_text(each, variables) for each in arguments]
    if name not in _MEANINGS:
        return f"({meaning} {' '.join(texts)})" if texts else meaning
    bindings = "".join(f"({own} {text})" for own, text in zip(_NAMES, texts, strict=False))
    return f"(let ({bindings}) {meaning.format(*_NAMES)})"
