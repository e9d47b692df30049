"""The rewrites with which HOL Light computes what its own conversions leave."""

import contextlib
import math
from collections.abc import Iterator, Sequence

from prooftrace.hammer.building import TermBuilder
from prooftrace.hammer.evaluation.evaluator import Evaluator
from prooftrace.hammer.evaluation.primitives import PRIMITIVES, NoValueError, Value
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import cite
from prooftrace.hammer.lemmas.rewrites import OwnTheory
from prooftrace.hammer.proposers.transfer import cited
from prooftrace.hammer.shapes import (
    bound_by,
    conjuncts,
    head_of,
    operands,
    spine,
)
from prooftrace.hammer.tactics import Citation
from prooftrace.hol.terms import Bound, Term, free_variables, mk_eq, subterms
from prooftrace.hol_light.described import Goal

_SMALL_PRIME = 40  # If the numbers tested add up to no more, every smaller divisor is tried.
# These make a list of elements.
_LISTED_SETS = {"EMPTY", "isum", "IMAGE", "INTER", "DIFF", "UNION"}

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

# The core has no theorems for these, so a script proves them in passing.
BY_EUCLID = ("num_gcd", "num_coprime", "num_lcm")
EUCLID = (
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
_AS_UNIVERSAL = ("MESON[] `(?n:num. P n) <=> ~(!n. ~P n)`", "TAUT `~(p /\\ q) <=> p ==> ~q`")
_AS_STRICT = "MESON[LT_SUC_LE] `(!n. n <= k ==> P n) <=> (!n. n < SUC k ==> P n)`"


def reduction_rules(
    goal: Goal, theory: OwnTheory, evaluator: Evaluator, index: LemmaIndex
) -> Iterator[Citation]:
    """Yields the rewrites for a goal, after the evaluator has worked out its closed terms."""
    constants = {*theory.constants, *(["num_divides"] if "prime" in theory.constants else [])}
    called = [index.function(each.constant.name) for each, _ in evaluator.calls]
    functions = [*theory.functions.values(), *filter(None, called)]
    yield from cite(each.lemma for each in functions if each.is_plain)
    yield from cite(theory.datatype_facts())
    for constant in [each for each in _RULES if each in constants]:
        yield from cited(_RULES[constant], index)
    if evaluator.has_divided_by_zero:
        yield from index.cite("DIV_ZERO", "MOD_ZERO")
    if constants & _LISTED_SETS:
        yield from (_set_clauses(name) for name in _OVER_SETS if name in constants)
        yield from cited(f"{_RULES['INSERT']} {_RULES['EMPTY']}", index)
    recorded = evaluator.primitive_calls
    yield from (Citation(text) for name, text in _BY_GCD.items() if name in recorded)
    if recorded.keys() & set(BY_EUCLID):
        yield Citation(_END_OF_EUCLID)
    yield from _divisor_rules(goal, [number for [number] in recorded.get("prime", ())], index)
    yield from _roots([square for [square] in recorded.get("sqrt", ())], index.builder)
    yield from _quantifier_rules(goal, index)


def _divisor_rules(goal: Goal, tested: Sequence[int], index: LemmaIndex) -> Iterator[Citation]:
    """Yields the rules for quantifiers over divisors, and for the primality of `tested`."""
    build = index.builder
    if sum(tested) > _SMALL_PRIME or 0 in tested:
        root = build.number(math.isqrt(max(tested)) + 1, build.type("num"))
        yield from (Citation(_TRIAL_DIVISION, (root,)), *index.cite("ARITH"))
    elif tested or any(map(is_over_divisors, subterms(*goal.terms))):
        yield from index.cite("prime") if tested else ()
        yield from (*index.cite("ARITH_EQ", "IMP_CONJ"), Citation(_DIVISORS))


def _quantifier_rules(goal: Goal, index: LemmaIndex) -> Iterator[Citation]:
    """Yields the rules that bring each bounded quantifier to the form `!n. n < k ==> P n`."""
    bounded = [part for part in subterms(*goal.terms) if is_bounded(part)]
    if any(head_of(each) == "?" for each in bounded):
        yield from map(Citation, _AS_UNIVERSAL)
    if bounded:
        yield from (*index.cite("IMP_CONJ", "RIGHT_FORALL_IMP_THM"), Citation(_AS_STRICT))


def _roots(squares: Sequence[Value], build: TermBuilder) -> Iterator[Citation]:
    """Yields the equations for those of the square roots that are rational."""
    real = build.type("real")
    for square in [each for each in squares if each >= 0]:
        with contextlib.suppress(NoValueError):
            root = build.number(PRIMITIVES["sqrt"](square), real)
            is_positive = build.arithmetic("le", build.number(0, real), root)
            squared = build.arithmetic("pow", root, build.number(2, build.type("num")))
            fact = build.conjunction([is_positive, mk_eq(squared, build.number(square, real))])
            yield Citation("REAL_ARITH", term=fact, rule="MATCH_MP SQRT_UNIQUE")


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


def is_bounded(term: Term) -> bool:
    """Whether it starts `!n. n < k ==>` or `?n. n < k /\\`, or with `<=`, for a closed `k`."""
    return _guard_of(term) in ("<", "<=")


def is_over_divisors(term: Term) -> bool:
    """Whether it starts `!d. d divides n ==>`, for a closed `n`."""
    return head_of(term) == "!" and _guard_of(term) == "num_divides"


def _guard_of(term: Term) -> str:
    """Returns `R` for `!n. R n k ==> ...` or `?n. R n k /\\ ...` with a closed `k`, or else ""."""
    binder = bound_by("!", term) or bound_by("?", term)
    connective = "==>" if head_of(term) == "!" else "/\\"
    if not binder or not (pair := operands(connective, binder.body)):
        return ""
    guard = next(conjuncts(pair[0]))
    match spine(guard)[1]:
        case [Bound(index=0), limit] if not limit.loose and not free_variables(limit):
            return head_of(guard)
    return ""
