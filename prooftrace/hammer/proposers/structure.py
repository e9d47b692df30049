"""Proposes the tactics that follow from a goal's own shape: stripping, cases and witnesses."""

import functools
import itertools
from collections.abc import Iterator

from prooftrace.hammer.building import NUMBER_TYPES
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.induction import InductionProposer
from prooftrace.hammer.proposers.quoting import nameable_variables, quotable_subterms
from prooftrace.hammer.shapes import (
    bound_by,
    claim_of,
    conjuncts,
    has_conditional,
    head_of,
    is_map,
    is_set,
    mentions_only,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import SPLIT_AND_TIDY, THEN_TIDY, Tactic
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol.substitution import mk_abs, primed
from prooftrace.hol.terms import (
    Term,
    Var,
    free_variables,
    mk_comb,
    mk_eq,
    mk_var,
    sides,
    subterms,
)
from prooftrace.hol.types import BOOL, Type, domain_of
from prooftrace.hol_light.described import Goal

_LARGEST_TERM = 24  # the size of a subterm that a tactic may quote

# The most tactics of each kind for one goal.
_MAX_SPECIALIZATIONS = 5
_MAX_DISCHARGES = 2
_MAX_CASES = 6
_MAX_WITNESSES = 12

_OWN_WITNESSES = 6  # So many may be the goal's own subterms.
_FUNCTION_DEPTH = 2  # A made-up function composes up to so many of the goal's,
_BODIES_PER_DEPTH = 24  # in up to so many ways at each depth.


class StructuralProposer:
    """Proposes the structural tactics for one goal. They need no shortlist of lemmas."""

    def __init__(self, goal: Goal, index: LemmaIndex, theory: OwnTheory | None = None) -> None:
        self._goal = goal
        self._index = index
        self._theory = theory or OwnTheory((), index)
        self._build = index.builder
        self._variables = nameable_variables(goal)

    @functools.cached_property
    def _terms(self) -> list[Term]:
        """The goal's small subterms that a script can quote, the smallest first."""
        small = [part for part in quotable_subterms(self._goal) if part.size <= _LARGEST_TERM]
        small.sort(key=lambda part: part.size)
        return [part for part in small if head_of(part) not in NUMERALS - {"NUMERAL"}]

    def can_quote(self, *terms: Term) -> bool:
        """Whether a script can name every free variable of the terms."""
        return mentions_only(self._variables, *terms)

    def tactics(self) -> Iterator[Tactic]:
        goal = self._goal
        yield from self.openings()
        yield from self._equations()
        yield from self.discharging()
        yield from self.splitting()
        yield from self._refutations()
        if binder := bound_by("?", goal.conclusion):
            yield from self._witnesses(binder.domain)
        domains = {binder.domain for each in goal.assumptions if (binder := bound_by("!", each))}
        values = [part for part in self._terms if part.type in domains]
        for value in values[:_MAX_SPECIALIZATIONS]:
            yield Tactic("specialize", "FIRST_X_ASSUM(MP_TAC o SPEC {0})", terms=(value,))

    def discharging(self) -> Iterator[Tactic]:
        """Yields tactics that prove an assumption's condition, as the procedures rarely do."""
        conditional = [each for each in self._goal.assumptions if head_of(each) == "==>"]
        quotable = [each for each in conditional if self.can_quote(each)]
        then_discharge = f" THEN ANTS_TAC{THEN_TIDY}"
        for assumption in quotable[:_MAX_DISCHARGES]:
            if assumption is conditional[0]:
                first = "FIRST_X_ASSUM(MP_TAC o check(is_imp o concl))"
                yield Tactic("discharge", first + then_discharge)
            else:
                yield Tactic("discharge", "UNDISCH_TAC {0}" + then_discharge, terms=(assumption,))

    def splitting(self) -> Iterator[Tactic]:
        """Yields case splits: on the conclusion's `if`s, or on one proposition."""
        if has_conditional(self._goal.conclusion):
            yield Tactic("conditional_cases", SPLIT_AND_TIDY)
        for case in itertools.islice(self._cases(), _MAX_CASES):
            yield Tactic("cases", "ASM_CASES_TAC {0}" + THEN_TIDY, terms=(case,))

    def openings(self) -> Iterator[Tactic]:
        """Yields all that is worth doing to a goal that starts with a universal quantifier."""
        yield from self.stripping()
        yield from InductionProposer(self._goal, self._theory, self._index).tactics()

    def stripping(self) -> Iterator[Tactic]:
        """Yields the tactics that take connectives apart, or substitute an assumed equation."""
        claim = self._goal.conclusion
        if head_of(claim) == "!":
            yield Tactic("open", "REPEAT GEN_TAC")
            return
        if head_of(claim) in ("==>", "/\\", "~"):
            yield Tactic("strip", "REPEAT STRIP_TAC")
        if any(_type_of_sides(claim_of(part)) is BOOL for part in conjuncts(claim_of(claim))):
            yield Tactic("both_ways", "REPEAT(STRIP_TAC ORELSE EQ_TAC)")
        if any(type(side) is Var for each in self._goal.assumptions for side in sides(each) or ()):
            yield Tactic("substitute", "REPEAT(FIRST_X_ASSUM SUBST_VAR_TAC)")

    def _refutations(self) -> Iterator[Tactic]:
        """Yields tactics that turn a goal `F` into what is assumed not to exist, for a witness."""
        if head_of(self._goal.conclusion) != "F":
            return
        for each in self._goal.assumptions:
            if [head_of(part) for part in operands("~", each)] == ["?"] and self.can_quote(each):
                yield Tactic("refute", "UNDISCH_TAC {0} THEN REWRITE_TAC[]", terms=(each,))

    def _equations(self) -> Iterator[Tactic]:
        """Yields extensionality for equal functions, and congruence for equal applications."""
        claim = self._goal.conclusion
        if any(ty and domain_of(ty) for ty in map(_type_of_sides, subterms(claim))):
            lemmas = self._index.cite("FUN_EQ_THM", "o_THM", "I_THM")
            yield Tactic("extensionality", "REWRITE_TAC[{lemmas}]", lemmas)
        if pair := sides(claim):
            (left, these), (right, those) = map(spine, pair)
            if left is right and these and len(these) == len(those):
                if these[:-1] == those[:-1]:
                    yield Tactic("congruence", "AP_TERM_TAC")
                elif len(these) == 2:
                    yield Tactic("congruence", "BINOP_TAC")

    def _witnesses(self, ty: Type) -> Iterator[Tactic]:
        """Yields witnesses. Functions get a higher prior, as first-order search makes up none."""
        kind = "function" if is_map(ty) else "witness"
        for value in itertools.islice(dict.fromkeys(self._values(ty)), _MAX_WITNESSES):
            yield Tactic(kind, "EXISTS_TAC {0}" + THEN_TIDY, terms=(value,))
        if is_map(ty):
            yield Tactic("choice", "REWRITE_TAC[AND_FORALL_THM; GSYM SKOLEM_THM]")

    def _cases(self) -> Iterator[Term]:
        decided = {(operands("~", each) or [each])[0] for each in self._goal.assumptions}
        decided.add(self._goal.conclusion)
        return (case for case in dict.fromkeys(self._propositions()) if case not in decided)

    def _propositions(self) -> Iterator[Term]:
        """Yields the propositions that may be worth a case split, the likeliest first."""
        for part in self._terms:
            element_and_set = operands("INSERT", part) or operands("DELETE", part)[::-1]
            if len(element_and_set) == 2:
                yield self._build.applied("IN", BOOL, *element_and_set)
        for variable in self._variables:
            if type_name(variable.type) in NUMBER_TYPES:
                yield mk_eq(variable, self._build.number(0, variable.type))
        for part in self._terms:
            if part.type is BOOL and head_of(part) not in LOGIC - {"="}:
                yield part
        for variable in self._variables:
            if is_set(variable.type):
                yield mk_eq(variable, self._build.applied("EMPTY", variable.type))
                yield self._build.applied("FINITE", BOOL, variable)

    def _values(self, ty: Type) -> Iterator[Term]:
        """Yields the goal's own terms of a type, then what one operation makes of its variables."""
        own = [term for term in self._terms if term.type is ty and not _is_numeral(term)]
        yield from own[:_OWN_WITNESSES]
        if type_name(ty) in NUMBER_TYPES:
            yield from (self._build.number(number, ty) for number in (0, 1))
            for pair in itertools.combinations([v for v in self._variables if v.type is ty], 2):
                yield from (self._build.arithmetic(name, *pair) for name in ("mul", "add"))
        elif is_set(ty):
            yield self._build.applied("EMPTY", ty)
        elif domain := domain_of(ty):
            yield from (each for each in self._functions(domain) if each.type is ty)

    def _functions(self, domain: Type) -> Iterator[Term]:
        """Yields the identity, compositions of the goal's functions, and constant functions."""
        point = primed(mk_var("x", domain), lambda variable: variable in self._variables)
        bodies: list[Term] = [point]
        for _ in range(_FUNCTION_DEPTH):
            applications = [
                mk_comb(function, body)
                for function in self._variables
                for body in bodies
                if domain_of(function.type) is body.type
            ]
            bodies += applications[:_BODIES_PER_DEPTH]
        # A body `f x` would only give `f` again.
        bodies = [body for body in bodies if body is point or spine(body)[1][-1] is not point]
        for body in [*bodies, *self._variables]:
            yield mk_abs(point, body)


def _type_of_sides(term: Term) -> Type | None:
    """Returns the type of an equation's two sides, or None for any other term."""
    pair = sides(term)
    return pair[0].type if pair else None


def _is_numeral(term: Term) -> bool:
    """Whether it is a numeral, alone or under a cast."""
    return "NUMERAL" in map(head_of, [term, *spine(term)[1][:1]]) and not free_variables(term)
