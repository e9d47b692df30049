import copy
import multiprocessing
import pickle
import sys

import pytest

from prooftrace.hol import interning, kernel
from prooftrace.hol.kernel import Theorem, Theory
from prooftrace.hol.limits import MAX_DEPTH, LogicError
from prooftrace.hol.steps import Rule, Step, derive
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import (
    EQUALS,
    Var,
    mk_binder,
    mk_bound,
    mk_comb,
    mk_const,
    mk_eq,
    mk_var,
    sides,
)
from prooftrace.hol.types import BOOL, FUN, match_type, mk_fun, mk_type, mk_vartype
from tests.support.hol.logic import A, B, app, const, f, p, q, r, x, y, z


def equal(left, right):
    return kernel.assume(mk_eq(left, right))


def test_each_rule_gives_its_theorem():
    xy, yz, none = mk_eq(x, y), mk_eq(y, z), frozenset()
    assert kernel.refl(x) == (none, mk_eq(x, x))
    assert kernel.assume(p) == ({p}, p)
    assert kernel.trans(equal(x, y), equal(y, z)) == ({xy, yz}, mk_eq(x, z))
    assert kernel.comb(kernel.refl(f), equal(x, y)) == ({xy}, mk_eq(app(f, x), app(f, y)))
    assert kernel.abstract(z, equal(x, y)) == ({xy}, mk_eq(mk_abs(z, x), mk_abs(z, y)))
    redex = app(mk_abs(x, app(f, x)), x)
    assert kernel.beta(redex) == (none, mk_eq(redex, app(f, x)))
    assert kernel.eq_mp(equal(p, q), kernel.assume(p)) == ({mk_eq(p, q), p}, q)
    assert kernel.deduct_antisym(kernel.assume(p), kernel.assume(q)) == ({p, q}, mk_eq(p, q))
    assert kernel.deduct_antisym(kernel.assume(p), kernel.assume(p)) == (none, mk_eq(p, p))
    assert kernel.inst({x: y, y: x}, equal(x, y)) == equal(y, x)
    assert kernel.inst_type({A: BOOL}, kernel.refl(x)) == kernel.refl(mk_var("x", BOOL))


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: kernel.trans(equal(x, y), equal(z, x)),
        lambda: kernel.trans(kernel.assume(p), kernel.refl(p)),
        lambda: kernel.comb(kernel.refl(f), kernel.refl(p)),
        lambda: kernel.comb(kernel.refl(x), kernel.refl(x)),
        lambda: kernel.eq_mp(equal(p, q), kernel.assume(q)),
        lambda: kernel.assume(x),
        lambda: kernel.abstract(app(f, x), kernel.refl(x)),
        lambda: kernel.inst({x: p}, kernel.refl(x)),
        lambda: kernel.inst({app(f, x): x}, kernel.refl(app(f, x))),
        lambda: kernel.inst_type({BOOL: A}, kernel.refl(p)),
        lambda: kernel.inst_type({A: p}, kernel.refl(x)),
    ],
)
def test_a_rule_refuses_what_does_not_fit(misuse):
    with pytest.raises(LogicError):
        misuse()


def test_only_the_kernel_makes_theorems():
    with pytest.raises(TypeError):
        Theorem((frozenset(), p))
    with pytest.raises(AttributeError):
        kernel.refl(p).conclusion = q
    with pytest.raises(TypeError):
        pickle.dumps(kernel.refl(p))
    with pytest.raises(LogicError, match="not a theorem"):
        kernel.eq_mp((frozenset(), mk_eq(mk_eq(p, p), q)), kernel.refl(p))
    with pytest.raises(TypeError):
        Var("x", A)
    assert copy.deepcopy(x) is x


def test_terms_that_print_alike_are_not_equal():
    impostor = mk_var("x = x", BOOL)
    constant = const_named("p")
    for first, second in [(impostor, mk_eq(x, x)), (constant, p)]:
        with pytest.raises(LogicError):
            kernel.eq_mp(kernel.refl(first), kernel.assume(second))


def const_named(name):
    return mk_const(Theory().new_constant(name, BOOL), BOOL)


@pytest.mark.parametrize("name", ["0", "#0", "_0", "v0", "x0", "x'", ""])
def test_no_free_variable_can_pass_for_a_bound_one(name):
    identity, constant = mk_abs(x, x), mk_abs(x, mk_var(name, A))
    with pytest.raises(LogicError):
        kernel.trans(kernel.refl(identity), kernel.refl(constant))


def test_a_dangling_bound_variable_is_refused():
    loose = mk_bound(0, BOOL)
    for misuse in (kernel.refl, kernel.assume, Theory().new_axiom):
        with pytest.raises(LogicError, match="no binder"):
            misuse(loose)
    with pytest.raises(LogicError, match="no binder"):
        kernel.inst({q: loose}, kernel.refl(mk_abs(p, q)))


def test_inst_does_not_capture():
    result = kernel.inst({y: x}, kernel.refl(mk_abs(x, y)))
    assert result == kernel.refl(mk_abs(z, x))
    assert result != kernel.refl(mk_abs(x, x))


def test_inst_type_keeps_a_free_and_a_bound_variable_apart():
    result = kernel.inst_type({B: A}, kernel.refl(mk_abs(mk_var("x", B), x)))
    assert result == kernel.refl(mk_abs(z, x))


def test_one_name_at_two_types_is_two_variables():
    other = mk_var("x", BOOL)
    theorem = kernel.assume(mk_eq(other, mk_eq(x, x)))
    assert kernel.inst({other: p}, theorem).conclusion is mk_eq(p, mk_eq(x, x))
    assert kernel.abstract(other, equal(x, y)).conclusion is mk_eq(mk_abs(p, x), mk_abs(p, y))


def test_abs_refuses_a_variable_that_is_free_in_a_hypothesis():
    with pytest.raises(LogicError, match="free in a hypothesis"):
        kernel.abstract(x, equal(x, y))
    only_bound = equal(mk_abs(x, x), f)
    assert kernel.abstract(x, only_bound).hypotheses == only_bound.hypotheses


def test_variables_that_share_a_mask_bit_are_told_apart():
    crowd = [mk_var(f"crowd{number}", A) for number in range(100)]
    twin = next(variable for variable in crowd[1:] if variable.bit == crowd[0].bit)
    theorem = equal(twin, twin)
    assert kernel.inst({crowd[0]: x}, theorem) == theorem
    assert sides(kernel.abstract(crowd[0], theorem).conclusion)[0] is mk_abs(x, twin)


@pytest.mark.parametrize(
    "term",
    [
        x,
        app(f, x),
        mk_abs(x, x),
        app(mk_abs(x, x), app(f, x)),
        app(mk_abs(x, mk_eq(x, y)), y),
    ],
)
def test_beta_takes_only_a_trivial_redex(term):
    with pytest.raises(LogicError, match="BETA"):
        kernel.beta(term)


def test_hypotheses_are_a_set_up_to_alpha():
    first, second = equal(mk_abs(x, x), f), equal(mk_abs(y, y), f)
    assert len(kernel.comb(first, kernel.comb(second, kernel.refl(x))).hypotheses) == 1
    assert not kernel.deduct_antisym(first, second).hypotheses
    assert kernel.inst({q: p}, kernel.deduct_antisym(*map(kernel.assume, (p, q)))).hypotheses == {p}


def test_a_definition_gives_its_equation():
    theory = Theory()
    theorem = theory.define_constant("I", mk_abs(x, x))
    assert theorem == (frozenset(), mk_eq(const(theory, "I"), mk_abs(x, x)))
    assert theory.axioms == []


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("c", p, "free variable p"),
        ("c", mk_eq(mk_abs(x, x), mk_abs(x, x)), "type variable A"),
        ("=", mk_abs(p, p), "in use"),
    ],
)
def test_an_unsound_definition_is_refused(name, value, cause):
    theory = Theory()
    with pytest.raises(LogicError, match=cause):
        theory.define_constant(name, value)
    assert theory.constants == {"=": EQUALS}


def test_two_theories_definitions_of_one_name_do_not_meet():
    first = Theory().define_constant("c", mk_abs(p, p))
    second = Theory().define_constant("c", mk_abs(p, mk_eq(p, p)))
    assert sides(first.conclusion)[0] is not sides(second.conclusion)[0]


def test_a_type_definition_gives_its_two_theorems():
    theory, pair = Theory(), mk_var("g", mk_fun(B, A))
    predicate = mk_abs(pair, mk_eq(pair, pair))
    inhabited = theory.new_axiom(app(predicate, pair))
    first, second = theory.define_type("t", "abs", "rep", inhabited)
    to_new, to_old = const(theory, "abs"), const(theory, "rep")
    a, old = mk_var("a", mk_type(theory.types["t"], A, B)), mk_var("r", pair.type)
    assert first.conclusion is mk_eq(app(to_new, app(to_old, a)), a)
    assert second.conclusion is mk_eq(
        app(predicate, old), mk_eq(app(to_old, app(to_new, old)), old)
    )


@pytest.mark.parametrize(
    ("names", "theorem", "cause"),
    [
        (("t", "abs", "rep"), kernel.assume(app(mk_abs(p, p), q)), "of the form"),
        (("t", "abs", "rep"), Theory().new_axiom(r), "of the form"),
        (("t", "abs", "rep"), kernel.refl(x), "free variable x"),
        (("bool", "abs", "rep"), kernel.refl(mk_abs(p, p)), "in use"),
        (("t", "abs", "="), kernel.refl(mk_abs(p, p)), "in use"),
        (("t", "same", "same"), kernel.refl(mk_abs(p, p)), "both its constants"),
    ],
)
def test_an_unsound_type_definition_is_refused_and_leaves_no_trace(names, theorem, cause):
    theory = Theory()
    with pytest.raises(LogicError, match=cause):
        theory.define_type(*names, theorem)
    assert (theory.types, theory.constants) == (Theory().types, Theory().constants)


@pytest.mark.parametrize(
    "make",
    [
        lambda: mk_comb(f, p),
        lambda: mk_comb(x, x),
        lambda: mk_binder("v", A, mk_bound(0, BOOL)),
        lambda: mk_binder("v", A, mk_binder("w", BOOL, mk_bound(1, BOOL))),
        lambda: mk_const(EQUALS, mk_fun(A, mk_fun(B, BOOL))),
        lambda: mk_type(FUN, A),
    ],
)
def test_an_ill_typed_term_cannot_be_made(make):
    with pytest.raises(LogicError):
        make()


def test_a_match_of_types_extends_a_copy_of_what_is_known():
    known = {A: BOOL}
    assert match_type(mk_fun(A, B), mk_fun(BOOL, A), known) == {A: BOOL, B: A}
    assert known == {A: BOOL}
    assert match_type(A, A, known) is None
    assert match_type(BOOL, BOOL) == {}
    assert match_type(BOOL, A) is None
    assert match_type(mk_fun(f.type, f.type), mk_fun(mk_fun(B, B), f.type)) is None


def test_a_match_of_vast_shared_types_costs_their_nodes():
    generic, ty = A, BOOL
    for _ in range(200):
        generic, ty = mk_fun(generic, generic), mk_fun(ty, ty)
    assert match_type(generic, ty) == {A: BOOL}


def test_every_axiom_stays_on_record():
    theory = Theory()
    theory.new_axiom(p)
    theory.new_axiom(q, [r])
    assert theory.axioms == [(frozenset(), p), ({r}, q)]


def nested(depth, inner=x, function=f):
    for _ in range(depth):
        inner = mk_comb(function, inner)
    return inner


def test_deep_terms_pass_through_every_traversal():
    limit, deep = sys.getrecursionlimit(), nested(20_000)
    assert kernel.inst({x: y}, kernel.refl(deep)) == kernel.refl(nested(20_000, y))
    assert sides(kernel.beta(app(mk_abs(x, deep), x)).conclusion)[1] is deep
    retyped = nested(20_000, mk_var("x", B), mk_var("f", mk_fun(B, B)))
    assert kernel.inst_type({A: B}, kernel.refl(deep)) == kernel.refl(retyped)
    assert sys.getrecursionlimit() == limit


def test_the_recursion_limit_comes_back_when_a_deep_term_has_a_new_type_at_each_level():
    limit, deep = sys.getrecursionlimit(), x
    for level in range(limit):
        tag = mk_var("tag", mk_vartype(f"T{level}"))
        deep = app(mk_var("g", mk_fun(tag.type, f.type)), tag, deep)
    assert sides(kernel.inst_type({A: B}, kernel.refl(deep)).conclusion)[0].type is B
    assert sys.getrecursionlimit() == limit


def test_nesting_beyond_the_limit_is_refused():
    with pytest.raises(LogicError, match="100,000 deep"):
        nested(MAX_DEPTH)


def test_a_long_proof_needs_no_recursion():
    steps = [Step(Rule.REFL, operand=0), *(Step(Rule.TRANS, at, 0) for at in range(50_000))]
    assert list(derive([], [x], steps))[-1] == kernel.refl(x)


def test_a_vast_shared_term_costs_its_nodes_and_not_its_size():
    def doubled(term):
        for _ in range(200):
            term = mk_eq(term, term)
        return term

    assert kernel.inst({p: q}, kernel.refl(doubled(p))) == kernel.refl(doubled(q))


def make_terms_and_drop_them():
    interning.sweep()
    kept, before = nested(50), len(interning.TABLE)
    for number in range(4 * max(before, 200_000) // 100):
        nested(100, mk_var(f"passing {number}", A))
    assert len(interning.TABLE) <= 2 * max(before, 200_000) + 500
    interning.sweep()
    assert len(interning.TABLE) <= before
    assert nested(50) is kept


@pytest.mark.slow
def test_the_intern_table_lets_go_of_what_is_no_longer_used():
    """It runs in a new process: this one may hold a library, whose table is slow to double."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(make_terms_and_drop_them)
