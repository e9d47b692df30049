"""Proposes to compute: a goal's closed terms, its bounded quantifiers, and its finite sets.

Our own evaluator runs first. It tells which conversions the computation needs, which calls of a
recursive function it makes, and whether the goal will come out true.
"""

import contextlib
from collections.abc import Iterator

from prooftrace.hammer.building import applied_to, opened
from prooftrace.hammer.evaluation.evaluator import Evaluator
from prooftrace.hammer.evaluation.primitives import NoValueError, Value, elements
from prooftrace.hammer.evaluation.testing import Claim, Tester
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.quoting import Template, undischarge_all
from prooftrace.hammer.proposers.reductions import (
    BY_EUCLID,
    EUCLID,
    is_bounded,
    is_over_divisors,
    reduction_rules,
)
from prooftrace.hammer.proposers.remainders import pushed_down
from prooftrace.hammer.shapes import (
    bound_by,
    constants_of,
    head_of,
    numeral_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import THEN_TIDY, Tactic
from prooftrace.hammer.theories import INT, LITERALS, REAL
from prooftrace.hol.substitution import substitute
from prooftrace.hol.terms import Abs, Term, free_variables, mk_eq, subterms
from prooftrace.hol.types import domain_of
from prooftrace.hol_light.described import Goal

_MAX_CALLS = 60  # that a script lists
_LONG = 60  # A computation of so many calls and cases gets a higher limit.
_MAX_LISTED = 120  # elements of a set that a script lists
_WITNESS_NUMBERS = 300  # that are tried as a witness,
_WITNESS_VALUES = 60  # or so many values of another type,
_WITNESS_FUEL = 3000  # with so much of the evaluator's fuel for them all
_LARGE_EXPONENT = 24  # From here on, a power under MOD is worth computing modularly.


_LITERAL = LITERALS | {"EMPTY", "INSERT", "T", "F"}

_ZERO_DIVISORS = "REWRITE_TAC[DIV_ZERO; MOD_ZERO]"  # NUM_REDUCE_CONV raises an exception on these.
_EXPANSIONS = {"nsum": "EXPAND_NSUM_CONV", "sum": "EXPAND_SUM_CONV"}


class ComputationProposer:
    """Proposes the tactics that compute in one goal."""

    def __init__(self, goal: Goal, theory: OwnTheory, index: LemmaIndex) -> None:
        self._goal = goal
        self._theory = theory
        self._index = index
        self._evaluator = Evaluator(index)
        self._undischarge = undischarge_all(goal)

    def tactics(self) -> Iterator[Tactic]:
        goal = self._goal
        values = dict(self._values(*goal.terms))
        sets = [
            part for part in subterms(*goal.terms) if head_of(part) == "GSPEC" and not part.loose
        ]
        listings = list(filter(None, map(self._listing, sets)))
        yield from listings[:1]
        if values or any(map(is_bounded, subterms(*goal.terms))):
            is_refuted = any(values.get(each) is False for each in goal.assumptions)
            is_settled = values.get(goal.conclusion) is True or is_refuted
            kind = "evaluate_long" if self._evaluator.fuel_spent > _LONG else "evaluate"
            yield self._evaluation(kind if is_settled and not listings else "reduce")
        yield from self._witnesses()

    def _values(self, *terms: Term) -> Iterator[tuple[Term, Value]]:
        """Yields the largest subterms that have a value, but for literals and functions."""
        for term in terms:
            if not (term.loose or free_variables(term) or domain_of(term.type)):
                if self._index.constructors.union(_LITERAL).issuperset(constants_of([term])):
                    continue
                with contextlib.suppress(NoValueError):
                    if all(map(_can_expand, subterms(term))):
                        yield term, self._evaluator.value(term)
                        continue
            yield from self._values(*([term.body] if type(term) is Abs else spine(term)[1]))

    def _witnesses(self) -> Iterator[Tactic]:
        """Yields the smallest witness that makes a closed, existential conclusion true."""
        binder = bound_by("?", self._goal.conclusion)
        if not binder or free_variables(binder):
            return
        tester = Tester(self._index)
        values = tester.evaluator.values
        variable, body = opened(binder)
        claim = Claim((), self._index.builder.negation(body))
        is_number = type_name(variable.type) == "num"
        tried = (
            range(_WITNESS_NUMBERS)
            if is_number
            else values.smallest(variable.type, _WITNESS_VALUES)
        )
        assignments = ({variable: each} for each in tried)
        for assignment in tester.failures_among(claim, assignments, _WITNESS_FUEL):
            with contextlib.suppress(NoValueError):
                witness = values.term(assignment[variable], variable.type)
                yield Tactic("computed_witness", "EXISTS_TAC {0}" + THEN_TIDY, terms=(witness,))
            return

    def _listing(self, comprehension: Term) -> Tactic | None:
        """Returns a tactic that puts the list of its elements in a finite set's place."""
        try:
            members = elements(self._evaluator.value(comprehension))
            listed = self._evaluator.values.term(members, comprehension.type)
        except NoValueError:
            return None
        if len(members) > _MAX_LISTED or "SUBSET_ANTISYM" not in self._index:
            return None
        template = (
            f"{self._undischarge}SUBGOAL_THEN {{0}} SUBST1_TAC THENL [MATCH_MP_TAC SUBSET_ANTISYM "
            "THEN REWRITE_TAC[SUBSET; FORALL_IN_GSPEC; FORALL_IN_INSERT; NOT_IN_EMPTY] THEN "
            "REWRITE_TAC[IN_INSERT; NOT_IN_EMPTY; IN_ELIM_THM] THEN TRY CONJ_TAC; ALL_TAC]"
        )
        return Tactic("listing", template, terms=(mk_eq(comprehension, listed),))

    def _evaluation(self, kind: str) -> Tactic:
        """Returns the tactic that lists the recursive calls, and reduces until nothing changes."""
        template = Template()
        constants = self._theory.constants.keys()
        table = self._derivation(template) + self._table(template)
        start = self._undischarge + self._modular_powers(template) + table
        if self._evaluator.has_divided_by_zero:
            start += f"{_ZERO_DIVISORS} THEN "
        steps = ["CONV_TAC NUM_REDUCE_CONV"]
        steps += ["CONV_TAC INT_REDUCE_CONV"] if constants & (INT | {"int_mod"}) else []
        steps += ["CONV_TAC REAL_RAT_REDUCE_CONV"] if constants & (REAL | {"DECIMAL"}) else []
        rules = reduction_rules(self._goal, self._theory, self._evaluator, self._index)
        numerals = self._index.cite("ARITH") if table else ()  # so that no entry stays a long sum
        lemmas = tuple(dict.fromkeys([*rules, *numerals]))
        if lemmas or template.terms or self._goal.assumptions:
            steps.append("SIMP_TAC[{lemmas}]")
        if expansions := list(self._expansions()):
            conversion = (
                expansions[0] if len(expansions) == 1 else f"({' ORELSEC '.join(expansions)})"
            )
            steps += [f"CONV_TAC(ONCE_DEPTH_CONV {conversion})", _ZERO_DIVISORS]
        loop = " THEN ".join(steps)
        if len(steps) > 1:
            loop = f"REPEAT(CHANGED_TAC({loop}))"
        return Tactic(kind, start + loop, lemmas, template.terms)

    def _expansions(self) -> Iterator[str]:
        constants = self._theory.constants
        parts = list(subterms(*self._goal.terms))
        if "prime" in constants or any(map(is_bounded, parts)) or any(map(is_over_divisors, parts)):
            yield "EXPAND_CASES_CONV"
        if ".." in constants:
            yield from (each for name, each in _EXPANSIONS.items() if name in constants)
            if constants.keys() & {"isum", "IMAGE", "INTER", "DIFF", "UNION", "SUBSET"}:
                yield "NUMSEG_CONV"

    def _table(self, template: Template) -> str:
        """Returns the step that unfolds the calls that rewriting could not, the last first."""
        theorems: dict[str, None] = {}
        calls: list[Term] = []
        term = self._evaluator.values.term
        for (constant, _), (_, clause, scope) in self._evaluator.calls.items():
            function = self._index.function(constant.constant.name)
            with contextlib.suppress(NoValueError):
                if function and not function.is_plain:
                    values = {each: term(value, each.type) for each, value in scope.items()}
                    calls.append(applied_to(constant, substitute(values, clause.patterns)))
                    theorems[function.lemma.name] = None
        if divisions := list(dict.fromkeys(self._euclid())):
            theorems[EUCLID] = None
        listed = [*divisions, *calls][::-1]
        if not 0 < len(listed) <= _MAX_CALLS:
            return ""
        unfold = f"ONCE_REWRITE_CONV[{'; '.join(theorems)}]"
        return f"MAP_EVERY (MP_TAC o {unfold}) {template.listed(listed)} THEN "

    def _derivation(self, template: Template) -> str:
        """Returns the step that assumes each instance of a rule that the evaluator has used."""
        theorems: dict[str, None] = {}
        instances = []
        term = self._evaluator.values.term
        for rule, scope in self._evaluator.derived.values():
            relation = self._index.relation(rule.function.constant.name)
            with contextlib.suppress(NoValueError):
                values = {each: term(value, each.type) for each, value in scope.items()}
                claim = applied_to(rule.function, rule.patterns)
                instances += substitute(
                    values, [self._index.builder.implication(rule.conditions, claim)]
                )
                theorems[relation.rules.name if relation and relation.rules else ""] = None
        if not 0 < len(instances) <= _MAX_CALLS:
            return ""
        listed = template.listed(instances[::-1])
        return f"MAP_EVERY (MP_TAC o MESON[{'; '.join(theorems)}]) {listed} THEN "

    def _euclid(self) -> Iterator[Term]:
        """Yields the terms `gcd(a,b)` of Euclid's algorithm for each pair, from the last."""
        build = self._index.builder
        num = build.type("num")
        gcd = self._index.statements.theory.constants["num_gcd"]
        for name in BY_EUCLID:
            for [(_, left, right)] in self._evaluator.primitive_calls.get(name, ()):
                pairs = []
                while right:
                    pairs.append((",", left, right))
                    left, right = right, left % right
                pair_type = domain_of(gcd.generic_type) or num
                for pair in reversed(pairs):
                    yield build.applied(
                        "num_gcd", num, self._evaluator.values.term(pair, pair_type)
                    )

    def _modular_powers(self, template: Template) -> str:
        """Returns the steps that reduce each large power under a MOD, by repeated squaring."""
        steps = ""
        for part in subterms(*self._goal.terms):
            match operands("MOD", part):
                case [dividend, modulus] if numeral_value(modulus):
                    large = [each for each in subterms(dividend) if _is_large_power(each)]
                    if large and dividend not in large and not part.loose:
                        reduced = pushed_down(part, large, self._index.builder)
                        steps += f"SUBST1_TAC(SYM(MOD_DOWN_CONV {template.slot(reduced)})) THEN "
        if (
            any(map(_is_large_power, subterms(*self._goal.terms)))
            and "MOD" in self._theory.constants
        ):
            steps += "CONV_TAC(ONCE_DEPTH_CONV EXP_MOD_CONV) THEN "
        return steps


def _is_large_power(term: Term) -> bool:
    numbers = [numeral_value(each) for each in operands("EXP", term)]
    return len(numbers) == 2 and numbers[0] is not None and (numbers[1] or 0) >= _LARGE_EXPONENT


def _can_expand(term: Term) -> bool:
    """Whether it is no quantifier, or one that the tactic for evaluation can expand."""
    is_quantifier = head_of(term) in ("!", "?") and bool(spine(term)[1])
    return not is_quantifier or is_bounded(term) or is_over_divisors(term)
