import pytest

from prooftrace.formats.statements import core_statements
from prooftrace.hol import kernel
from prooftrace.hol.notation import Alias, Notation
from prooftrace.hol.printer import Printer, show_type
from prooftrace.hol.steps import Substitution, TypeSubstitution
from prooftrace.hol.substitution import mk_abs
from prooftrace.hol.terms import mk_comb, mk_eq, mk_var
from prooftrace.hol.types import BOOL, TypeOperator, mk_fun, mk_type
from tests.support.hol.logic import A, B, app, f, p, q, x, y

printer = Printer(Notation())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("ADD_SYM", "|- !m n. m + n = n + m"),
        ("SELECT_AX", "|- !P x. P x ==> P ((@) P)"),
        ("TWO", "|- 2 = SUC 1"),
        ("REAL_NEG_NEG", "|- !x. -- --x = x"),
        ("REAL_MUL_LID", "|- !x. &1 * x = x"),
        ("real_abs", "|- !x. abs x = (if &0 <= x then x else --x)"),
        ("APPEND_SING", "|- !h t. APPEND [h] t = CONS h t"),
        ("LAMBDA_PAIR", r"|- !f. (\(x,y). f x y) = (\p. f (FST p) (SND p))"),
    ],
)
def test_statements_read_as_in_hol_light(library, name, text):
    named = library.labelled()[name]
    assert Printer(library.notation).sequent(named.statement, named.binder_names) == text


def test_types_take_only_the_brackets_that_they_need():
    pair, items = TypeOperator("prod", 2), TypeOperator("list", 1)
    assert show_type(mk_fun(mk_fun(A, B), mk_fun(A, BOOL))) == "(A->B)->A->bool"
    assert show_type(mk_type(items, mk_type(pair, mk_fun(A, B), A))) == "((A->B)#A)list"


def test_two_variables_with_one_name_show_their_types():
    other = mk_var("x", BOOL)
    assert printer.term(mk_eq(other, mk_eq(x, y))) == "(x:bool) = (x:A) = y"
    theorem = kernel.Theory().new_axiom(mk_eq(x, y), [other])
    assert printer.sequent(theorem) == "(x:bool) |- (x:A) = y"


def test_a_bound_variable_never_hides_another():
    clash = mk_var("clash", A)
    captured = kernel.inst({y: clash}, kernel.assume(mk_eq(mk_abs(clash, y), f)))
    assert (
        printer.sequent((frozenset(), captured.conclusion), ["clash"]) == r"|- (\clash'. clash) = f"
    )
    both = mk_abs(x, mk_abs(y, mk_eq(x, y)))
    assert printer.sequent((frozenset(), both), ["v", "v"]) == r"|- \v v'. v = v'"


def test_explicit_printing_hides_no_type_and_uses_no_alias():
    notation = Notation(aliases=[Alias("T", "=", mk_fun(A, mk_fun(A, BOOL)))])
    term = mk_abs(x, mk_eq(x, y))
    assert Printer(notation).sequent((frozenset(), term), "x") == r"|- \x. T x y"
    assert (
        Printer(notation, explicit=True).sequent((frozenset(), term), "x")
        == r"|- \(x:A). x = (y:A)"
    )


def test_substitutions_read_from_variable_to_replacement():
    assert printer.operand(Substitution({x: app(f, y), p: q})) == "[x := f y; p := q]"
    assert printer.operand(TypeSubstitution({A: mk_fun(B, B)})) == "[A := B->B]"


def test_a_deep_term_prints_in_full():
    term = x
    for _ in range(10_000):
        term = mk_comb(f, term)
    assert printer.term(term) == "f (" * 9_999 + "f x" + ")" * 9_999


def test_a_vast_term_or_type_is_cut_short():
    term, ty = p, A
    for _ in range(200):
        term, ty = mk_eq(term, term), mk_fun(ty, ty)
    for text in (printer.term(term), show_type(ty)):
        assert "..." in text
        assert len(text) < 500_000


def test_long_names_and_types_are_cut_short_too():
    ty = A
    for _ in range(20):
        ty = mk_fun(ty, ty)
    for variable in (mk_var("n" * 100_000, BOOL), mk_var("x", ty)):
        term = mk_eq(variable, variable)
        for _ in range(100):
            term = mk_eq(term, term)
        assert len(Printer(Notation(), explicit=True).term(term)) < 1_000_000


@pytest.mark.parametrize(
    ("before", "inside", "after", "depth"),
    [("CONS n (", "CONS 0 t", ")", 10_000), ("{n | n IN ", "s", "}", 2_000)],
)
def test_a_long_chain_of_a_derived_form_prints_in_full(before, inside, after, depth):
    core = core_statements()
    term, names = core.parser.parse(before * depth + inside + after * depth)
    assert Printer(core.notation).term(term, names) == before * depth + inside + after * depth


@pytest.mark.parametrize(
    "text",
    [
        "NUMERAL (BIT0 _0)",
        r"GABS (\f. !a. GEQ (f (a,b)) a)",
        r"GABS (\f. !a b. GEQ (f (a,b)) (f (b,a)))",
        r"GSPEC (\v. ?x. SETSPEC v (x = v) x)",
        r"_FUNCTION (\a b. _UNGUARDED_PATTERN (GEQ x a) (GEQ x b))",
        "{x + y | y,x | x < y}",
        r"\abs'. abs' = abs x",
    ],
)
def test_a_term_is_not_abbreviated_to_what_would_mean_another(text):
    core = core_statements()
    term, names = core.parser.parse(text)
    assert Printer(core.notation).term(term, [name.rstrip("'") for name in names]) == text
