"""Proposes the decision procedures whose theory has some of a goal's constants."""

from collections.abc import Iterator

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.proposers.quoting import asm_prefix, undischarge_all
from prooftrace.hammer.shapes import constants_of, head_of, spine
from prooftrace.hammer.tactics import UNDISCHARGE_ALL, Citation, Tactic
from prooftrace.hammer.theories import (
    CASTS,
    INT,
    INT_DIVISIBILITY,
    LITERALS,
    NUM,
    NUM_DIVISIBILITY,
    REAL,
    SETS,
)
from prooftrace.hol.terms import Term, free_variables, subterms
from prooftrace.hol_light.described import Goal

_PUSH_CASTS = "REWRITE_TAC[{lemmas}]"
_UNDISCHARGE_UNQUANTIFIED = "REPEAT(FIRST_X_ASSUM(MP_TAC o check (not o is_forall o concl))) THEN "
_CAST_THEOREM_SUFFIXES = {"SUC": "SUC", "+": "ADD", "*": "MUL", "EXP": "POW"}  # REAL_OF_NUM_ADD


def procedures(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    constants = set(constants_of(goal.terms))
    asm = asm_prefix(goal)
    undischarge = undischarge_all(goal)
    casts = _cast_theorems(goal, index)
    prepare = f"{undischarge}{_PUSH_CASTS} THEN " if casts else undischarge
    if casts:
        yield Tactic("casts", undischarge + _PUSH_CASTS, casts)
    for kind, theory in (("real_arith", REAL), ("int_arith", INT)):
        if constants & theory:
            yield Tactic(kind, f"{prepare if casts else asm}{kind.upper()}_TAC", casts)
    if constants & NUM:
        yield Tactic("arith", f"{asm}ARITH_TAC")
    if constants & SETS:
        yield Tactic("set", "ASM SET_TAC[]" if goal.assumptions else "SET_TAC[]")
    as_sums = "REWRITE_TAC[ADD1] THEN " if "SUC" in constants else ""
    for kind, theory, product in (
        ("number", NUM_DIVISIBILITY, "*"),
        ("integer", INT_DIVISIBILITY, "int_mul"),
    ):
        if constants & theory or {"?", product} <= constants:
            yield Tactic(kind, f"{prepare}{as_sums}{kind.upper()}_TAC", casts)
    # The rings refuse a goal that has a quantifier, even in an assumption that it does not need.
    plain = [each for each in goal.terms if not {"!", "?"}.intersection(constants_of([each]))]
    if goal.conclusion not in plain or "=" not in constants:
        return
    if len(plain) < len(goal.terms):
        prepare = prepare.replace(UNDISCHARGE_ALL, _UNDISCHARGE_UNQUANTIFIED)
    operations = {head_of(part) for part in subterms(*plain) if _is_nonlinear(part)}
    for kind, rule, nonlinear in (
        ("num_ring", "NUM_RING", {"*", "EXP"}),
        ("int_ring", "INT_RING", {"int_mul", "int_pow"}),
        ("real_ring", "REAL_RING", {"real_mul", "real_pow"}),
        ("field", "REAL_FIELD", {"real_inv", "real_div"}),
    ):
        if operations & nonlinear:
            yield Tactic(kind, f"{prepare}CONV_TAC {rule}", casts)


def _is_nonlinear(term: Term) -> bool:
    """Whether it multiplies or divides by something other than a literal, or is a power of such."""
    operands = spine(term)[1]
    if head_of(term) in ("EXP", "int_pow", "real_pow"):
        operands = operands[:1]
    elif head_of(term) == "real_div":
        operands = operands[1:]
    is_literal = [
        LITERALS.issuperset(constants_of([x])) and not free_variables(x) for x in operands
    ]
    return bool(operands) and not any(is_literal)


def _cast_theorems(goal: Goal, index: LemmaIndex) -> tuple[Citation, ...]:
    """Cites the theorems that turn `&(m + 1)` into `&m + &1`, which the procedures understand."""
    under_casts = {
        (head_of(cast), head_of(part))
        for cast in subterms(*goal.terms)
        if head_of(cast) in CASTS
        for part in subterms(*spine(cast)[1])
    }
    names = [
        f"{cast.upper()}_{_CAST_THEOREM_SUFFIXES[operator]}"
        for cast, operator in sorted(under_casts)
        if operator in _CAST_THEOREM_SUFFIXES
    ]
    return tuple(each._replace(rule="GSYM") for each in index.cite(*names))
