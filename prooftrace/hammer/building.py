"""Builds terms from the names of constants, for the tactics that quote a term of their own."""

import functools
from collections.abc import Iterable, Sequence
from fractions import Fraction

from prooftrace.hammer.shapes import type_name
from prooftrace.hol.kernel import Theory
from prooftrace.hol.substitution import body_at, mk_abs, primed
from prooftrace.hol.terms import Abs, Term, Var, free_variables, mk_comb, mk_const, mk_var
from prooftrace.hol.types import BOOL, Type, mk_fun, mk_type

NUMBER_TYPES = ("num", "int", "real")

_OF_NUM = {"add": "+", "sub": "-", "mul": "*", "pow": "EXP", "le": "<=", "lt": "<"}
_RELATIONS = ("le", "lt")


class TermBuilder:
    """Makes terms of one theory."""

    def __init__(self, theory: Theory) -> None:
        self._theory = theory

    def type(self, name: str) -> Type:
        return mk_type(self._theory.types[name])

    def applied(self, name: str, result: Type, *arguments: Term) -> Term:
        """Applies a constant, at the type that takes these arguments to `result`."""
        ty = functools.reduce(lambda ty, last: mk_fun(last.type, ty), arguments[::-1], result)
        return applied_to(mk_const(self._theory.constants[name], ty), arguments)

    def arithmetic(self, operation: str, *operands: Term) -> Term:
        """Applies an operation, such as "add" or "le", at the type of its first operand."""
        ty = operands[0].type
        name = _OF_NUM[operation] if type_name(ty) == "num" else f"{type_name(ty)}_{operation}"
        return self.applied(name, BOOL if operation in _RELATIONS else ty, *operands)

    def number(self, value: int | Fraction, ty: Type) -> Term:
        """Returns the literal, such as `3` or `-- &1 / &2`, as HOL Light's arithmetic writes it."""
        if type_name(ty) == "num":
            bits = self.applied("_0", ty)
            for digit in f"{int(value):b}".lstrip("0"):
                bits = self.applied(f"BIT{digit}", ty, bits)
            return self.applied("NUMERAL", ty, bits)
        if value.denominator != 1:
            parts = self.number(value.numerator, ty), self.number(value.denominator, ty)
            return self.arithmetic("div", *parts)
        size = self.cast(self.number(abs(value.numerator), self.type("num")), ty)
        return self.arithmetic("neg", size) if value < 0 else size

    def cast(self, natural: Term, ty: Type) -> Term:
        """Returns `&n`, an integer or a real number."""
        return self.applied(f"{type_name(ty)}_of_num", ty, natural)

    def negation(self, claim: Term) -> Term:
        return self.applied("~", BOOL, claim)

    def conjunction(self, claims: Sequence[Term]) -> Term:
        *others, joined = claims
        for claim in reversed(others):
            joined = self.applied("/\\", BOOL, claim, joined)
        return joined

    def implication(self, conditions: Sequence[Term], claim: Term) -> Term:
        """Returns `c1 /\\ c2 ==> claim`, or the claim itself if there is no condition."""
        if not conditions:
            return claim
        return self.applied("==>", BOOL, self.conjunction(conditions), claim)

    def for_all(self, variables: Sequence[Var], claim: Term) -> Term:
        for variable in reversed(variables):
            claim = self.applied("!", BOOL, mk_abs(variable, claim))
        return claim


def applied_to(function: Term, arguments: Iterable[Term]) -> Term:
    return functools.reduce(mk_comb, arguments, function)


def fresh_variable(name: str, ty: Type, *terms: Term) -> Var:
    """Returns a variable whose name, with primes if need be, is not free in the terms."""
    taken = {each.name for each in free_variables(*terms)}
    return primed(mk_var(name, ty), lambda variable: variable.name in taken)


def opened(binder: Abs, *terms: Term) -> tuple[Var, Term]:
    """Returns a variable that is new to the binder and the terms, and the binder's body at it."""
    variable = fresh_variable(binder.name, binder.domain, binder, *terms)
    return variable, body_at(binder, variable)
