"""Proposes to compute: a goal's closed terms, its bounded quantifiers, and its finite sets.

Our own evaluator runs first. It tells which conversions the computation needs, which calls of a
recursive function it makes, and whether the goal will come out true.
"""

import contextlib
import math
from collections.abc import Iterator

from prooftrace.hammer.building import applied_to, opened
from prooftrace.hammer.evaluation.evaluator import Evaluator
from prooftrace.hammer.evaluation.primitives import PRIMITIVES, NoValueError, Value, elements
from prooftrace.hammer.evaluation.testing import Claim, Tester
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import cite
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.enumeration import pushed_down
from prooftrace.hammer.proposers.quoting import Template
from prooftrace.hammer.proposers.transfer import cited
from prooftrace.hammer.shapes import (
    bound_by,
    conjuncts,
    constants_of,
    head_of,
    numeral_value,
    operands,
    spine,
    type_name,
)
from prooftrace.hammer.tactics import THEN_TIDY, UNDISCHARGE_ALL, Citation, Tactic
from prooftrace.hammer.theories import CASTS, INT, NUMERALS, REAL
from prooftrace.hol.substitution import substitute
from prooftrace.hol.terms import Abs, Bound, Term, free_variables, mk_eq, subterms
from prooftrace.hol.types import domain_of
from prooftrace.hol_light.described import Goal

_MAX_CALLS = 60  # that a script lists
_MAX_LISTED = 120  # elements of a set that a script lists
_WITNESS_TRIES = 300
_LARGE_EXPONENT = 24  # From here on, a power under MOD is worth computing modularly.
_SMALL_PRIME = 40  # If the numbers tested add up to no more, every smaller divisor is tried.

_LITERAL = NUMERALS | CASTS | {"real_neg", "int_neg", "real_div", "EMPTY", "INSERT", "T", "F"}

# The theorems that compute a constant, or take it to others that can be computed.
_RULES = {
    "num_divides": "DIVIDES_MOD MOD_ZERO",
    "num_mod": "CONG MOD_ZERO",
    "num_lcm": "DIV_ZERO",
    "int_divides": "GSYM:INT_REM_EQ_0",
    "int_mod": "GSYM:INT_REM_EQ",
    "num_of_int": "NUM_OF_INT_OF_NUM",
    "real_of_int": "int_of_num_th int_neg_th",
    "DECIMAL": "DECIMAL",
    "LET": "LET_DEF LET_END_DEF",
    "IN": "IN_INSERT NOT_IN_EMPTY IN_NUMSEG IN_ELIM_THM IN_UNION IN_INTER IN_DIFF IN_DELETE",
    "FINITE": "FINITE_INSERT FINITE_EMPTY FINITE_NUMSEG",
    "CARD": "CARD_NUMSEG",
    "UNION": "INSERT_UNION_EQ UNION_EMPTY",
    "INTER": "INSERT_INTER INTER_EMPTY",
    "DIFF": "INSERT_DIFF EMPTY_DIFF",
    "DELETE": "DELETE_INSERT EMPTY_DELETE",
    "IMAGE": "IMAGE_CLAUSES",
    "SUBSET": "INSERT_SUBSET EMPTY_SUBSET",
    "INSERT": "FINITE_INSERT FINITE_EMPTY IN_INSERT NOT_IN_EMPTY FORALL_IN_INSERT EXISTS_IN_INSERT",
    "EMPTY": "ARITH_EQ INT_OF_NUM_EQ REAL_OF_NUM_EQ",
}

# For each function of a listed set `s`: its application, its value at none, and what `x` adds.
_OVER_SETS = {
    "CARD": ("CARD ({})", "0", "1"),
    "nsum": ("nsum ({}) f", "0", "f x"),
    "isum": ("isum ({}) f", "&0", "f x"),
    "sum": ("sum ({}) f", "&0", "f x"),
}
_ZERO_DIVISORS = "REWRITE_TAC[DIV_ZERO; MOD_ZERO]"  # NUM_REDUCE_CONV raises an exception on these.
_EXPANSIONS = {"nsum": "EXPAND_NSUM_CONV", "sum": "EXPAND_SUM_CONV"}

# The core has no theorems for these, so a script proves them in passing.
_EUCLID = (
    "MESON[DIVISION_SIMP; NUMBER_RULE `gcd(q * b + r,b) = gcd(b:num,r)`] "
    "`gcd(a,b) = gcd(b,a MOD b)`"
)
_END_OF_EUCLID = "NUMBER_RULE `gcd(a,0) = a`"
_BY_GCD = {
    "num_coprime": "NUMBER_RULE `coprime(a,b) <=> gcd(a,b) = 1`",
    "num_lcm": "prove(`lcm(a,b) = if a * b = 0 then 0 else (a * b) DIV gcd(a,b)`, "
    "REWRITE_TAC[num_lcm; int_lcm; GSYM NUM_GCD; INT_OF_NUM_CLAUSES; INT_ABS_NUM; INT_OF_NUM_DIV] "
    "THEN MESON_TAC[NUM_OF_INT_OF_NUM])",
}
_DIVISORS = (
    "MESON[DIVIDES_LE; DIVIDES_MOD; LT_SUC_LE] `~(n = 0) ==> "
    "((!d. n MOD d = 0 ==> P d) <=> (!d. d < SUC n ==> n MOD d = 0 ==> P d))`"
)
_TRIAL_DIVISION = (
    "prove(`!b p. p < b * b ==> "
    "(prime p <=> 1 < p /\\ !d. d < b ==> d divides p ==> d = 1 \\/ d = p)`, "
    "REWRITE_TAC[prime; divides; ARITH_RULE `1 < p <=> ~(p = 0) /\\ ~(p = 1)`] THEN "
    "REPEAT STRIP_TAC THEN EQ_TAC THENL "
    "[MESON_TAC[MULT_0; ARITH_RULE `~(2 = 0) /\\ ~(2 = 1)`]; SIMP_TAC[] THEN STRIP_TAC] THEN "
    "X_GEN_TAC `d:num` THEN DISCH_THEN(X_CHOOSE_TAC `e:num`) THEN "
    "ASM_CASES_TAC `d:num < b` THENL [ASM_MESON_TAC[]; ALL_TAC] THEN "
    "SUBGOAL_THEN `e = 1 \\/ e = p` MP_TAC THENL "
    "[FIRST_X_ASSUM(MATCH_MP_TAC o REWRITE_RULE[IMP_IMP]) THEN "
    "ASM_MESON_TAC[NOT_LT; LE_MULT2; MULT_SYM]; "
    "MAP_EVERY UNDISCH_TAC [`~(p = 0)`; `p:num = d * e`] THEN CONV_TAC NUM_RING])"
)
_AS_UNIVERSAL = "MESON[] `(?n:num. P n) <=> ~(!n. ~P n)`; TAUT `~(p /\\ q) <=> p ==> ~q`"


class ComputationProposer:
    """Proposes the tactics that compute in one goal."""

    def __init__(self, goal: Goal, theory: OwnTheory, index: LemmaIndex) -> None:
        self._goal = goal
        self._theory = theory
        self._index = index
        self._evaluator = Evaluator(index)
        self._undischarge = UNDISCHARGE_ALL if goal.assumptions else ""

    def tactics(self) -> Iterator[Tactic]:
        goal = self._goal
        values = dict(self._values(*goal.terms))
        sets = [
            part for part in subterms(*goal.terms) if head_of(part) == "GSPEC" and not part.loose
        ]
        listings = list(filter(None, map(self._listing, sets)))
        yield from listings[:1]
        if values or any(map(_is_bounded, subterms(*goal.terms))):
            is_refuted = any(values.get(each) is False for each in goal.assumptions)
            is_settled = values.get(goal.conclusion) is True or is_refuted
            yield self._evaluation("evaluate" if is_settled and not listings else "reduce")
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
        evaluator = self._evaluator
        variable, body = opened(binder)
        claim = Claim((), self._index.builder.negation(body))
        numbers = type_name(variable.type) == "num"
        tried = range(_WITNESS_TRIES) if numbers else evaluator.values.smallest(variable.type, 60)
        tester = Tester(self._index)
        for assignment in tester.failures_among(claim, ({variable: x} for x in tried), 3000):
            with contextlib.suppress(NoValueError):
                witness = evaluator.values.term(assignment[variable], variable.type)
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
        numerals = self._index.cite("ARITH") if table else ()  # so that no entry stays a long sum
        lemmas = tuple(dict.fromkeys([*self._rewrites(), *numerals]))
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
        if (
            "prime" in constants
            or any(map(_is_bounded, parts))
            or any(map(_is_over_divisors, parts))
        ):
            yield "EXPAND_CASES_CONV"
        if ".." in constants:
            yield from (each for name, each in _EXPANSIONS.items() if name in constants)
            if constants.keys() & {"isum", "IMAGE", "INTER", "DIFF", "UNION", "SUBSET"}:
                yield "NUMSEG_CONV"

    def _rewrites(self) -> Iterator[Citation]:
        theory, build = self._theory, self._index.builder
        constants = {*theory.constants, *(["num_divides"] if "prime" in theory.constants else [])}
        yield from cite(each.lemma for each in theory.functions.values() if each.is_plain)
        called = [self._index.function(each.constant.name) for each, _ in self._evaluator.calls]
        yield from cite(each.lemma for each in called if each and each.is_plain)
        yield from cite(theory.datatype_facts())
        for constant in [each for each in _RULES if each in constants]:
            yield from cited(_RULES[constant], self._index)
        yield from (
            self._index.cite("DIV_ZERO", "MOD_ZERO") if self._evaluator.has_divided_by_zero else ()
        )
        if constants & {"EMPTY", "isum", "IMAGE", "INTER", "DIFF", "UNION"}:
            yield from (_set_clauses(name) for name in _OVER_SETS if name in constants)
            yield from cited(f"{_RULES['INSERT']} {_RULES['EMPTY']}", self._index)
        recorded = self._evaluator.primitive_calls
        yield from (Citation(text) for name, text in _BY_GCD.items() if name in recorded)
        yield from [Citation(_END_OF_EUCLID)] if recorded.keys() & {"num_gcd", *_BY_GCD} else []
        tested = [number for [number] in recorded.get("prime", ())]
        if sum(tested) > _SMALL_PRIME or 0 in tested:
            root = build.number(math.isqrt(max(tested)) + 1, build.type("num"))
            yield from (Citation(_TRIAL_DIVISION, (root,)), *self._index.cite("ARITH"))
        elif "prime" in recorded or any(map(_is_over_divisors, subterms(*self._goal.terms))):
            yield from self._index.cite("prime") if "prime" in recorded else ()
            yield from (*self._index.cite("ARITH_EQ", "IMP_CONJ"), Citation(_DIVISORS))
        yield from self._roots()
        bounded = [part for part in subterms(*self._goal.terms) if _is_bounded(part)]
        if any(head_of(each) == "?" for each in bounded):
            yield Citation(_AS_UNIVERSAL)
        if bounded:
            yield from self._index.cite("IMP_CONJ", "RIGHT_FORALL_IMP_THM")
            yield Citation("MESON[LT_SUC_LE] `(!n. n <= k ==> P n) <=> (!n. n < SUC k ==> P n)`")

    def _roots(self) -> Iterator[Citation]:
        """Yields the equations for the square roots that are rational."""
        build = self._index.builder
        real = build.type("real")
        for [square] in self._evaluator.primitive_calls.get("sqrt", ()):
            with contextlib.suppress(NoValueError):
                root = build.number(PRIMITIVES["sqrt"](square), real)
                is_positive = build.arithmetic("le", build.number(0, real), root)
                squared = build.arithmetic("pow", root, build.number(2, build.type("num")))
                fact = build.conjunction([is_positive, mk_eq(squared, build.number(square, real))])
                yield Citation("REAL_ARITH", term=fact, rule="MATCH_MP SQRT_UNIQUE")

    def _table(self, template: Template) -> str:
        """Returns the step that unfolds each call that plain rewriting could not, the last first."""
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
            theorems[_EUCLID] = None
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
        for name in ("num_gcd", *_BY_GCD):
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
        """Returns the steps that compute each large power under a MOD without computing it whole."""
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


def _set_clauses(name: str) -> Citation:
    """Restates the clauses of CARD or a sum without `if`, whose branches would both be computed."""
    form, zero, added = _OVER_SETS[name]
    rest, whole = form.format("s"), form.format("x INSERT s")
    claims = (
        f"{form.format('{}:A->bool')} = {zero} /\\ "
        f"(FINITE s /\\ (x:A) IN s ==> {whole} = {rest}) /\\ "
        f"(FINITE s /\\ ~(x IN s) ==> {whole} = {added} + {rest})"
    )
    return Citation(f"prove(`{claims}`, SIMP_TAC[{name.upper()}_CLAUSES; ADD1; ADD_SYM])")


def _is_large_power(term: Term) -> bool:
    numbers = [numeral_value(each) for each in operands("EXP", term)]
    return len(numbers) == 2 and numbers[0] is not None and (numbers[1] or 0) >= _LARGE_EXPONENT


def _can_expand(term: Term) -> bool:
    """Whether it is no quantifier, or one that the tactic for evaluation can expand."""
    is_quantifier = head_of(term) in ("!", "?") and bool(spine(term)[1])
    return not is_quantifier or _is_bounded(term) or _is_over_divisors(term)


def _is_bounded(term: Term) -> bool:
    """Whether it starts `!n. n < k ==>` or `?n. n < k /\\`, or with `<=`, for a closed `k`."""
    binder = bound_by("!", term) or bound_by("?", term)
    connective = "==>" if head_of(term) == "!" else "/\\"
    if not binder or not (pair := operands(connective, binder.body)):
        return False
    match operands("<", guard := next(conjuncts(pair[0]))) or operands("<=", guard):
        case [Bound(index=0), limit]:
            return not limit.loose and not free_variables(limit)
    return False


def _is_over_divisors(term: Term) -> bool:
    """Whether it starts `!d. d divides n ==>`, for a closed `n`."""
    binder = bound_by("!", term)
    if not binder or not (pair := operands("==>", binder.body)):
        return False
    match operands("num_divides", next(conjuncts(pair[0]))):
        case [Bound(index=0), dividend]:
            return not dividend.loose and not free_variables(dividend)
    return False
