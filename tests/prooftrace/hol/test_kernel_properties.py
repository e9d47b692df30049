import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prooftrace.hol import kernel
from prooftrace.hol.limits import LogicError
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import EQUALS, mk_comb, mk_const, mk_var
from prooftrace.hol.types import BOOL, mk_fun, mk_vartype
from tests.support.hol import named_kernel as slow

# Few names and few types, so that clashes are the rule.
TYPES = ["A", "B", slow.BOOL, slow.fun("A", "A"), slow.fun("A", slow.BOOL)]


def real_type(ty):
    if isinstance(ty, str):
        return mk_vartype(ty)
    return BOOL if ty == slow.BOOL else mk_fun(real_type(ty[1]), real_type(ty[2]))


def real(term):
    match term:
        case ("var", name, ty):
            return mk_var(name, real_type(ty))
        case ("eq", _):
            return mk_const(EQUALS, real_type(slow.type_of(term)))
        case ("app", function, argument):
            return mk_comb(real(function), real(argument))
        case ("abs", variable, body):
            return mk_abs(real(variable), real(body))


def variable(rng, ty=None):
    return ("var", rng.choice("xy"), ty or rng.choice(TYPES))


def term(rng, ty=None, depth=3):
    ty, other, roll = ty or rng.choice(TYPES), rng.choice(TYPES), rng.random()
    if depth == 0 or roll < 0.25:
        return variable(rng, ty)
    if ty[0] == "fun" and roll < 0.85:
        return ("abs", variable(rng, ty[1]), term(rng, ty[2], depth - 1))
    if ty == slow.BOOL and roll < 0.7:
        return slow.eq(term(rng, other, depth - 1), term(rng, other, depth - 1))
    return slow.app(
        term(rng, slow.fun(other, ty), depth - 1), term(rng, other, rng.randrange(depth))
    )


def arguments(rng, rule, theorems):
    """The same arguments for the slow kernel and for the real one."""
    first, second = rng.choice(theorems), rng.choice(theorems)
    if rule in ("refl", "beta", "assume"):
        chosen = term(rng)
        return [chosen], [real(chosen)]
    if rule == "abstract":
        chosen = variable(rng)
        return [chosen, first[0]], [real(chosen), first[1]]
    if rule == "inst":
        variables = [variable(rng) for _ in range(3)]
        theta = {v: term(rng, v[2] if rng.random() < 0.95 else None, 2) for v in variables}
        return [theta, first[0]], [{real(v): real(t) for v, t in theta.items()}, first[1]]
    if rule == "inst_type":
        theta = {name: rng.choice(TYPES) for name in rng.sample("AB", rng.randint(1, 2))}
        return [theta, first[0]], [{real_type(a): real_type(t) for a, t in theta.items()}, first[1]]
    return [first[0], second[0]], [first[1], second[1]]


@pytest.mark.parametrize("seed", range(3))
def test_random_derivations_agree_with_a_named_variable_kernel(seed):
    rng, accepted, refused = random.Random(seed), Counter(), Counter()
    rules = ["refl", "assume", "beta", "abstract", "inst", "inst_type", "deduct_antisym"]
    for _ in range(60):
        start = term(rng, slow.BOOL)
        theorems = [(slow.assume(start), kernel.assume(real(start)))]
        for _ in range(60):
            rule = rng.choice(rules + 3 * ["trans", "comb", "eq_mp"])
            for_slow, for_real = arguments(rng, rule, theorems)
            try:
                expected = getattr(slow, rule)(*for_slow)
            except slow.RefusedError:
                with pytest.raises(LogicError):
                    getattr(kernel, rule)(*for_real)
                refused[rule] += 1
                continue
            theorem = getattr(kernel, rule)(*for_real)
            assert theorem == (frozenset(map(real, expected[0])), real(expected[1]))
            accepted[rule] += 1
            if theorem.conclusion.size < 150:
                theorems.append((expected, theorem))
    assert len(accepted) == 10
    assert refused.keys() == accepted.keys() - {"refl", "inst_type", "deduct_antisym"}


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=False))
def test_terms_are_one_object_exactly_when_they_are_alpha_equivalent(rng):
    ty = slow.fun("A", slow.fun("A", rng.choice(["A", slow.BOOL])))
    first, second = term(rng, ty), term(rng, ty)
    assert (real(first) is real(second)) == slow.alpha(first, second)
    assert real(slow.subst(first, {})) is real(first)
