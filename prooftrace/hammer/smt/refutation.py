"""Reads a Z3 proof for the values at which it used each formula, and its facts of arithmetic."""

import functools
import re
from collections.abc import Iterator, Mapping
from typing import Any

from prooftrace.hammer.shapes import head_of, type_name
from prooftrace.hammer.smt.smtlib import NUMBER_SORTS, Encoding
from prooftrace.hammer.theories import LINEAR, NUMERALS, PRODUCTS
from prooftrace.hol.terms import Constant, Term, mk_comb, mk_const, mk_eq, mk_var
from prooftrace.hol.types import BOOL, Type

_MAX_PROOF_BYTES = 100_000  # A longer proof is read as an empty one.

_CONNECTIVES = {"not": "~", "and": "/\\", "or": "\\/", "=>": "==>", "true": "T", "false": "F"}
_RULES = frozenset(
    """asserted commutativity def-axiom hypothesis iff-false iff-true lemma monotonicity mp mp~ refl
    rewrite symm trans trans* unit-resolution and-elim not-or-elim""".split()  # noqa: SIM905
)
_BRIDGES = {f"{way}_{name}" for way in ("of", "as") for name in NUMBER_SORTS}
"""The functions between HOL's numbers and Z3's. A formula is pure if it has none of Z3's."""

Expression = Any  # a symbol, or a tuple of expressions


class Refutation:
    """A parsed Z3 proof. Each step is a tuple: its rule, its premises, and its conclusion."""

    def __init__(self, proof: bytes, encoding: Encoding, constants: Mapping[str, Constant]) -> None:
        self._encoding = encoding
        self._constants = constants
        self._types = dict(encoding.result_types)
        self._named: dict[str, Expression] = {}
        self._steps: list[Expression] = []
        self._is_pure = functools.cache(self._has_no_bridge)
        if len(proof) <= _MAX_PROOF_BYTES:
            self._parse(proof.decode())

    def _parse(self, text: str) -> None:
        stack: list[list[Expression]] = [[]]
        for token in re.findall(r"[()]|[^\s()]+", text):
            if token == "(":
                stack.append([])
            elif token != ")":
                stack[-1].append(token)
            else:
                done = tuple(stack.pop())
                stack[-1].append(done)
                self._note(done)

    def _note(self, expression: Expression) -> None:
        """Records the expression if it is a `let` binding, a declaration or a proof step."""
        match expression:
            case (str(name), named) if name[0] in "$?@":
                self._named[name] = named
            case ("declare-fun", name, _, sort):  # for a value that Z3 made up
                ty = self._encoding.meanings.get(sort)
                self._types[name] = ty if isinstance(ty, Type) else BOOL
            case (("_", "quant-inst" | "th-lemma", *_), *_):
                self._steps.append(expression)
            case (str(rule), _, *_) if rule in _RULES:
                self._steps.append(expression)

    def instances(self) -> Iterator[tuple[Term, tuple[Term, ...]]]:
        """Yields each instantiated formula with its quantifiers' values, unless Z3 made one up."""
        for rule, *_, clause in self._steps:
            if rule[1] == "quant-inst":  # (or (not (forall ... :qid NAME)) ...)
                match [self._resolved(part) for part in self._resolved(self._resolved(clause)[1])]:
                    case ["not", ("forall", _, ("!", *attributes))] if ":qid" in attributes:
                        name = attributes[attributes.index(":qid") + 1]
                        values = tuple(filter(None, map(self._term, rule[2:])))
                        if name in self._encoding.quantified and len(values) == len(rule[2:]):
                            yield self._encoding.quantified[name], values

    def arithmetic(self) -> Iterator[Term]:
        """Yields what Z3 concluded by way of its own numbers, as rules. A few may be false."""
        for step in self._steps:
            if self._is_pure(step[-1]) and (premises := self._premises(step)) is not None:
                variables: dict[Expression, Term] = {}
                known = dict.fromkeys(self._abstracted(each, variables) for each in premises)
                conditions = [each for each in known if each and head_of(each) != "T"]
                rule = self._abstracted(step[-1], variables)
                if rule and rule not in conditions and "F" not in map(head_of, conditions):
                    for condition in conditions:
                        rule = self._connected("==>", condition, rule)
                    yield rule

    def _premises(self, step: Expression) -> list[Expression] | None:
        """Returns the nearest pure conclusions above a step; None if nothing impure is between."""
        premises = []
        seen = set()
        waiting = list(step[1:-1])
        is_bridged = False
        while waiting:
            above = self._resolved(waiting.pop())
            if above not in seen:
                seen.add(above)
                if self._is_pure(above[-1]):
                    premises.append(above[-1])
                else:
                    is_bridged = True
                    waiting += [each for each in above[1:-1] if self._is_step(each)]
        return premises if is_bridged else None

    def _is_step(self, expression: Expression) -> bool:
        rule = self._resolved(expression)[0]
        return type(rule) is tuple or rule in _RULES

    def _has_no_bridge(self, expression: Expression) -> bool:
        expression = self._resolved(expression)
        if type(expression) is str:
            return expression not in _BRIDGES and not expression[0].isdigit()
        return all(map(self._is_pure, expression))

    def _resolved(self, expression: Expression) -> Expression:
        """Looks through names and `let`. Names are unique in a proof, so scope does not matter."""
        while True:
            if type(expression) is str and expression in self._named:
                expression = self._named[expression]
            elif type(expression) is tuple and expression[:1] == ("let",):
                expression = expression[2]
            else:
                return expression

    def _call(self, expression: Expression) -> tuple[Expression, list[Expression], object]:
        """Returns an application's symbol, its arguments, and what the symbol stands for."""
        expression = self._resolved(expression)
        symbol, *arguments = [expression] if type(expression) is str else expression
        meaning = self._encoding.meanings.get(symbol)
        return symbol, arguments, meaning[0] if type(meaning) is tuple else meaning

    def _term(self, expression: Expression) -> Term | None:
        """Decodes an expression as a HOL term. Returns None if a part has no HOL meaning."""
        _, arguments, head = self._call(expression)
        parts = [*([] if head == "apply" else [head]), *map(self._term, arguments)]
        terms = [part for part in parts if isinstance(part, Term) and not part.loose]
        return functools.reduce(mk_comb, terms) if terms == parts else None

    def _abstracted(self, expression: Expression, variables: dict[Expression, Term]) -> Term | None:
        """Decodes a formula, with a variable for each number that is outside linear arithmetic."""
        symbol, arguments, head = self._call(expression)
        name = head_of(head) if isinstance(head, Term) else ""
        if symbol in _CONNECTIVES or symbol == "=" or name in LINEAR | PRODUCTS | NUMERALS:
            parts = [part for each in arguments if (part := self._abstracted(each, variables))]
            if len(parts) < len(arguments):
                return None
            if isinstance(head, Term):
                return functools.reduce(mk_comb, parts, head)
            return self._connected(_CONNECTIVES.get(symbol, "="), *parts)
        while symbol == "ite":
            symbol, arguments, _ = self._call(arguments[1])
        ty = self._types.get(symbol, BOOL)
        if type_name(ty) not in NUMBER_SORTS:
            return None
        return variables.setdefault(self._resolved(expression), mk_var(f"x{len(variables)}", ty))

    def _connected(self, name: str, *parts: Term) -> Term:
        if name == "=":
            return mk_eq(*parts)
        constant = self._constants[name]
        connective: Term = mk_const(constant, constant.generic_type)
        if name in ("/\\", "\\/"):
            return functools.reduce(lambda p, q: mk_comb(mk_comb(connective, p), q), parts)
        return functools.reduce(mk_comb, parts, connective)
