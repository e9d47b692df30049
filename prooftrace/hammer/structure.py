"""Steps that follow from a goal's own shape: stripping, cases and witnesses."""

import functools
import itertools
from collections.abc import Iterator

from prooftrace.hammer.induction import inductions
from prooftrace.hammer.library import Library
from prooftrace.hammer.shapes import (
    LOGIC,
    NUMERALS,
    bound_by,
    claim_of,
    conjuncts,
    head_of,
    is_map,
    is_set,
    mentions_only,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.steps import THEN_TIDY, Step
from prooftrace.hol.parser import Parser
from prooftrace.hol.substitution import mk_abs, primed
from prooftrace.hol.terms import (
    Term,
    Var,
    free_variables,
    mk_comb,
    mk_const,
    mk_eq,
    mk_var,
    sides,
    subterms,
)
from prooftrace.hol.types import BOOL, Type, domain_of, mk_fun
from prooftrace.hol_light.described import Goal

_ARITHMETIC = {"num": ("*", "+"), "int": ("int_mul", "int_add"), "real": ("real_mul", "real_add")}
_LARGEST_TERM = 24


class Structure:
    def __init__(self, goal: Goal, library: Library) -> None:
        self._goal, self._library = goal, library
        # HOL Light numbers the variables that it makes up, and differently in each process.
        self._variables = [each for each in free_variables(*goal.terms) if each.name[0].isalpha()]

    @functools.cached_property
    def _terms(self) -> list[Term]:
        """Those of the goal's that a script can quote, the smallest first."""
        small = [part for part in subterms(*self._goal.terms) if part.size <= _LARGEST_TERM]
        return [
            part
            for part in sorted(small, key=lambda part: part.size)
            if not part.loose
            and head_of(part) not in NUMERALS - {"NUMERAL"}
            and self.can_quote(part)
        ]

    def can_quote(self, *terms: Term) -> bool:
        return mentions_only(self._variables, *terms)

    def steps(self) -> Iterator[Step]:
        goal = self._goal
        yield from self.openings()
        yield from self._equations()
        yield from self.discharging()
        yield from self.splitting()
        yield from self._refutations()
        if binder := bound_by("?", goal.conclusion):
            yield from self._witnesses(binder.domain)
        domains = {binder.domain for each in goal.assumptions if (binder := bound_by("!", each))}
        for value in [part for part in self._terms if part.type in domains][:5]:
            yield Step("specialize", "FIRST_X_ASSUM(MP_TAC o SPEC {0})", terms=(value,))

    def discharging(self) -> Iterator[Step]:
        """The procedures make little of an assumption that has a condition."""
        conditional = [each for each in self._goal.assumptions if head_of(each) == "==>"]
        for each in [each for each in conditional if self.can_quote(each)][:2]:
            undone = "FIRST_X_ASSUM(MP_TAC o check(is_imp o concl))"
            form, terms = (undone, ()) if each is conditional[0] else ("UNDISCH_TAC {0}", (each,))
            yield Step("discharge", f"{form} THEN ANTS_TAC{THEN_TIDY}", terms=terms)

    def splitting(self) -> Iterator[Step]:
        goal = self._goal
        if any(
            head_of(p) == "COND" and not p.loose
            for p in subterms(goal.conclusion)
            if len(spine(p)[1]) == 3
        ):
            yield Step("conditional_cases", f"REPEAT(COND_CASES_TAC{THEN_TIDY})")
        for case in itertools.islice(self._cases(), 6):
            yield Step("cases", "ASM_CASES_TAC {0}" + THEN_TIDY, terms=(case,))

    def openings(self) -> Iterator[Step]:
        """All that is worth doing to a goal that starts with a universal quantifier."""
        yield from self.stripping()
        yield from inductions(self._goal, self._variables, self._library)

    def stripping(self) -> Iterator[Step]:
        claim = self._goal.conclusion
        if head_of(claim) == "!":
            yield Step("open", "REPEAT GEN_TAC")
            return
        if head_of(claim) in ("==>", "/\\", "~"):
            yield Step("strip", "REPEAT STRIP_TAC")
        parts = [claim_of(part) for part in conjuncts(claim_of(claim))]
        if any((pair := sides(part)) and pair[0].type is BOOL for part in parts):
            yield Step("both_ways", "REPEAT(STRIP_TAC ORELSE EQ_TAC)")
        if any(type(side) is Var for each in self._goal.assumptions for side in sides(each) or ()):
            yield Step("substitute", "REPEAT(FIRST_X_ASSUM SUBST_VAR_TAC)")

    def _refutations(self) -> Iterator[Step]:
        """What is assumed not to exist becomes the goal, for a witness to be found."""
        for each in self._goal.assumptions if head_of(self._goal.conclusion) == "F" else ():
            if [head_of(part) for part in operands("~", each)] == ["?"] and self.can_quote(each):
                yield Step("refute", "UNDISCH_TAC {0} THEN REWRITE_TAC[]", terms=(each,))

    def _equations(self) -> Iterator[Step]:
        claim = self._goal.conclusion
        if any(domain_of(pair[0].type) for part in subterms(claim) if (pair := sides(part))):
            lemmas = self._library.cited("FUN_EQ_THM", "o_THM", "I_THM")
            yield Step("extensionality", "REWRITE_TAC[{lemmas}]", lemmas)
        if pair := sides(claim):
            (left, these), (right, those) = map(spine, pair)
            if left is right and these and len(these) == len(those):
                if these[:-1] == those[:-1]:
                    yield Step("congruence", "AP_TERM_TAC")
                elif len(these) == 2:
                    yield Step("congruence", "BINOP_TAC")

    def _witnesses(self, ty: Type) -> Iterator[Step]:
        """First-order search finds most values by itself, but makes up no function."""
        kind = "function" if is_map(ty) else "witness"
        for value in itertools.islice(dict.fromkeys(self._values(ty)), 12):
            yield Step(kind, "EXISTS_TAC {0}" + THEN_TIDY, terms=(value,))
        if is_map(ty):
            yield Step("choice", "REWRITE_TAC[AND_FORALL_THM; GSYM SKOLEM_THM]")

    def _cases(self) -> Iterator[Term]:
        decided = {(operands("~", each) or [each])[0] for each in self._goal.assumptions}
        decided.add(self._goal.conclusion)
        return (case for case in dict.fromkeys(self._questions()) if case not in decided)

    def _questions(self) -> Iterator[Term]:
        for part in self._terms:
            if len(pair := operands("INSERT", part) or operands("DELETE", part)[::-1]) == 2:
                yield self._applied("IN", BOOL, *pair)
        for variable in self._variables:
            if type_name(variable.type) in _ARITHMETIC:
                yield mk_eq(variable, self._numeral(0, variable.type))
        for part in self._terms:
            if part.type is BOOL and head_of(part) not in LOGIC - {"="}:
                yield part
        for variable in self._variables:
            if is_set(variable.type):
                yield mk_eq(variable, self._applied("EMPTY", variable.type))
                yield self._applied("FINITE", BOOL, variable)

    def _values(self, ty: Type) -> Iterator[Term]:
        """The goal's own terms of a type, and then what one operation makes of its variables."""
        yield from [t for t in self._terms if t.type is ty and not _is_numeral(t)][:6]
        if type_name(ty) in _ARITHMETIC:
            yield from (self._numeral(number, ty) for number in (0, 1))
            for pair in itertools.combinations([v for v in self._variables if v.type is ty], 2):
                yield from (self._applied(name, ty, *pair) for name in _ARITHMETIC[type_name(ty)])
        elif is_set(ty):
            yield self._applied("EMPTY", ty)
        elif domain := domain_of(ty):
            point = primed(mk_var("x", domain), lambda variable: variable in self._variables)
            values: list[Term] = [point]
            for _ in range(2):
                values += [
                    mk_comb(function, value)
                    for function in self._variables
                    for value in values
                    if domain_of(function.type) is value.type
                ][:24]
            values = [v for v in values if v is point or spine(v)[1][-1] is not point]  # not `f x`
            functions = (mk_abs(point, body) for body in [*values, *self._variables])
            yield from (function for function in functions if function.type is ty)

    def _numeral(self, number: int, ty: Type) -> Term:
        text = f"{number}" if type_name(ty) == "num" else f"&{number}"
        return _parsed(self._library.statements.parser, text, ty)

    def _applied(self, name: str, result: Type, *arguments: Term) -> Term:
        ty = functools.reduce(lambda ty, last: mk_fun(last.type, ty), arguments[::-1], result)
        constant: Term = mk_const(self._library.statements.theory.constants[name], ty)
        return functools.reduce(mk_comb, arguments, constant)


@functools.lru_cache(maxsize=16)
def _parsed(parser: Parser, text: str, ty: Type) -> Term:
    return parser.term(text, ty)


def _is_numeral(term: Term) -> bool:
    return "NUMERAL" in map(head_of, [term, *spine(term)[1][:1]]) and not free_variables(term)
