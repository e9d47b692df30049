"""Proposes to move a goal between the natural numbers, the integers and the reals."""

from collections.abc import Iterator

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proposers.quoting import undischarge_all
from prooftrace.hammer.shapes import (
    constants_of,
    head_of,
    numeral_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import Citation, Tactic
from prooftrace.hammer.theories import CASTS
from prooftrace.hol.terms import Term, free_variables, subterms
from prooftrace.hol_light.described import Goal

_NUM_RELATIONS = {"<", "<=", ">", ">="}

# What takes each constant of `num` up, beside the theorem of clauses. Some are read backwards.
_UP = {
    "int": {
        "SUC": "GSYM:INT_OF_NUM_SUC",
        "-": "INT_OF_NUM_SUB_CASES",
        "DIV": "GSYM:INT_OF_NUM_DIV",
        "MOD": "GSYM:INT_OF_NUM_REM",
        "num_divides": "num_divides",
        "num_mod": "num_congruent",
        "num_of_int": "INT_OF_NUM_OF_INT INT_LE_POW_2 INT_ABS_POS INT_POS INT_LE_SQUARE",
    },
    "real": {"SUC": "GSYM:REAL_OF_NUM_SUC", "-": "REAL_OF_NUM_SUB_CASES"},
}
_INT_TO_REAL = """int_eq int_le int_lt int_ge int_gt int_of_num_th int_neg_th int_add_th int_sub_th
    int_mul_th int_pow_th int_abs_th int_max_th int_min_th"""


def transfers(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    constants = set(constants_of(goal.terms))
    parts = list(subterms(*goal.terms))
    cast_to = {head_of(part) for part in parts if _is_cast(part)}
    if "num_of_int" in constants:
        cast_to.add("int_of_num")
    is_natural = constants & _NUM_RELATIONS or any(map(_is_equation_of_naturals, parts))
    is_nonlinear = any(map(_is_nonlinear, parts))
    undischarge = undischarge_all(goal)
    for ty, rules in _UP.items():
        is_mixed = f"{ty}_of_num" in cast_to
        clauses = f"{ty.upper()}_OF_NUM_CLAUSES"
        own = " ".join(text for name, text in rules.items() if name in constants)
        if (is_mixed and (is_natural or own)) or (ty == "int" and is_natural and is_nonlinear):
            lemmas = cited(f"GSYM:{clauses} {own}", index)
            simplifier = "SIMP_TAC" if "num_of_int" in constants else "REWRITE_TAC"
            template = f"{undischarge}{simplifier}[{{lemmas}}]"
            yield Tactic("transfer", template, lemmas, weight=1.0 if is_mixed else 0.4)
        if is_mixed:
            lemmas = cited(f"{clauses} NUM_OF_INT_OF_NUM", index)
            yield Tactic("transfer", undischarge + "REWRITE_TAC[{lemmas}]", lemmas, weight=0.5)
    if "real_of_int" in constants:
        yield Tactic("transfer", undischarge + "REWRITE_TAC[{lemmas}]", cited(_INT_TO_REAL, index))


def cited(names: str, index: LemmaIndex) -> tuple[Citation, ...]:
    """Cites the visible ones of these theorems. `GSYM:NAME` is one that is read backwards."""
    pairs = [text.rpartition(":") for text in names.split()]
    return tuple(Citation(name, rule=rule) for rule, _, name in pairs if name in index)


def _is_cast(term: Term) -> bool:
    """Whether it is `&n`, for an `n` that is no numeral."""
    arguments = spine(term)[1]
    return head_of(term) in CASTS and bool(arguments) and numeral_value(arguments[0]) is None


def _is_equation_of_naturals(term: Term) -> bool:
    return [type_name(each.type) for each in operands("=", term)] == ["num", "num"]


def _is_nonlinear(term: Term) -> bool:
    factors = operands("*", term) or operands("EXP", term)[:1] * 2
    return len(factors) == 2 and all(map(free_variables, factors))
