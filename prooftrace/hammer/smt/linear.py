"""Asks Z3 whether a goal is one of linear arithmetic, before HOL Light's procedure is run on it.

Z3 answers in a few milliseconds, and ARITH_TAC takes ten times as long to fail. As those procedures
do, the question multiplies out, and then takes each monomial for a variable.
"""

from fractions import Fraction
from typing import NamedTuple

from prooftrace.hammer.algebra.polynomials import Monomial, Ring, operation_of
from prooftrace.hammer.building import NUMBER_TYPES, TermBuilder, opened
from prooftrace.hammer.shapes import (
    bound_by,
    conjuncts,
    head_of,
    is_encodable,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.smt.smtlib import CONNECTIVES
from prooftrace.hammer.theories import LINEAR_DEFINITIONS
from prooftrace.hol.terms import Term, free_variables
from prooftrace.hol.types import BOOL
from prooftrace.hol_light.described import Goal

_RELATIONS = {"le": "<=", "lt": "<", "ge": ">=", "gt": ">"}
_PIECEWISE = {"-", "PRE", "MAX", "MIN"}
_PIECEWISE |= {f"{ty}_{name}" for ty in ("int", "real") for name in ("abs", "max", "min")}
_BEYOND_US = {"!", "?", "?!", "DIV", "MOD", "div", "rem", "real_sgn", "int_sgn", "real_of_int"}
"""The procedures may know more of these than the question says."""


class LinearQuestion(NamedTuple):
    """Commands to which Z3 answers unsat if the goal follows by linear arithmetic."""

    text: str
    is_complete: bool  # If so, the procedures prove nothing that Z3 does not.


def linear_question(goal: Goal, builder: TermBuilder) -> LinearQuestion | None:
    """Returns the question, or None for a goal that is too large to write out."""
    if not all(map(is_encodable, goal.terms)):
        return None
    assumed, claim = list(goal.assumptions), goal.conclusion
    while (binder := bound_by("!", claim)) or operands("==>", claim):
        if binder:
            _, claim = opened(binder, *assumed)
        else:
            condition, claim = operands("==>", claim)
            assumed += conjuncts(condition)
    encoder = _LinearEncoder(builder)
    formulas = [encoder.formula(each) for each in assumed if head_of(each) != "!"]
    formulas.append(f"(not {encoder.formula(claim)})")
    asserted = [f"(assert {each})" for each in [*encoder.definitions, *formulas]]
    text = "".join(["(push)", *encoder.declarations, *asserted, "(check-sat)"])
    return LinearQuestion(text, encoder.is_complete)


class _LinearEncoder:
    def __init__(self, builder: TermBuilder) -> None:
        self._ring = Ring(builder, through_casts=True)
        self._names: dict[Monomial | Term, str] = {}
        self.declarations: list[str] = []
        self.definitions: list[str] = []
        self.is_complete = True

    def formula(self, claim: Term) -> str:
        name, parts = head_of(claim), spine(claim)[1]
        compares_numbers = name == "=" and type_name(parts[0].type) in NUMBER_TYPES
        if relation := "=" if compares_numbers else _RELATIONS.get(operation_of(claim)):
            return f"({relation} {' '.join(map(self._number, parts))})"
        if name in ("EVEN", "ODD"):
            return f"(= (mod (to_int {self._number(parts[0])}) 2) {int(name == 'ODD')})"
        connective = CONNECTIVES.get((name, len(parts)))
        if connective and all(each.type is BOOL for each in parts):
            return f"({connective} {' '.join(map(self.formula, parts))})" if parts else connective
        self.is_complete &= name not in _BEYOND_US
        return self._names.get(claim) or self._declared(claim, "Bool")

    def _number(self, term: Term) -> str:
        terms = self._ring.polynomial(term).terms
        products = [f"(* {_literal(value)} {self._monomial(key)})" for key, value in terms.items()]
        return f"(+ 0.0 0.0 {' '.join(products)})"

    def _monomial(self, monomial: Monomial) -> str:
        if not monomial:
            return "1.0"
        if monomial not in self._names:
            atoms = [self._ring.atoms[each] for each in monomial]
            types = {type_name(each.type) for each in atoms}
            name = self._declared(monomial, "Real" if "real" in types else "Int")
            if types == {"num"}:
                self.definitions.append(f"(<= 0 {name})")
            meanings = [self._meaning(each) for each in atoms]
            if len(atoms) == 1 and meanings[0]:
                self.definitions.append(f"(= {name} {meanings[0]})")
            elif any(meanings) or not _BEYOND_US.isdisjoint(map(head_of, atoms)):
                self.is_complete = False
            self.is_complete &= all(free_variables(each) or not spine(each)[1] for each in atoms)
        return self._names[monomial]

    def _meaning(self, atom: Term) -> str:
        """Returns what an atom is, if the procedures can take it apart, and otherwise nothing."""
        name, parts = head_of(atom), spine(atom)[1]
        if name == "COND" and len(parts) == 3:
            return f"(ite {self.formula(parts[0])} {' '.join(map(self._number, parts[1:]))})"
        if name in _PIECEWISE:
            bindings = "".join(
                f"({x} {self._number(each)})" for x, each in zip("xy", parts, strict=False)
            )
            return f"(let ({bindings}) {LINEAR_DEFINITIONS[name].format('x', 'y')})"
        if name in ("DIV", "MOD", "div", "rem"):
            divisor = self._ring.polynomial(parts[1])
            if divisor.degree == 0 and divisor.constant > 0:
                operator = "div" if name.lower() == "div" else "mod"
                return f"({operator} (to_int {self._number(parts[0])}) {divisor.constant})"
        return ""

    def _declared(self, key: Monomial | Term, sort: str) -> str:
        name = self._names[key] = f"v{len(self._names)}"
        self.declarations.append(f"(declare-const {name} {sort})")
        return name


def _literal(value: Fraction) -> str:
    size = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
    return f"(- {size})" if value < 0 else size
