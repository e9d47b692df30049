from dataclasses import replace

from prooftrace.hol.kernel import Theory
from prooftrace.hol.steps import Substitution, TypeSubstitution
from prooftrace.hol.substitution import instantiate, mk_abs, substitute
from prooftrace.hol.terms import mk_eq, mk_var, subterms
from prooftrace.hol.types import BOOL, mk_fun
from prooftrace.problems.benchmarks import sample
from prooftrace.problems.guessing import unhinted
from prooftrace.problems.matching import match
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from tests.support.hol.logic import A, B, app, f, p, q, x, y, z


def is_provable(goal, *premises):
    """By taking the guessed problem's candidates, smallest first."""
    given = [Theory().new_axiom(premise) for premise in premises]
    state = ProofState(unhinted(Problem("P/1", (frozenset(), goal), given, [], [], [])))
    while state.offering and not state.proved and len(state.steps) < 300:
        theorem = min(state.offering, key=lambda th: (len(th.hypotheses), th.conclusion.size))
        state.apply(state.candidates[state.offering[theorem][0]].step)
    return state.problem.is_proved_by(state.proof())


def test_a_match_gives_the_types_and_then_the_terms():
    types, terms = match(mk_eq(x, y), mk_eq(p, mk_eq(q, q)))
    assert types == TypeSubstitution({A: BOOL})
    assert terms == Substitution({mk_var("x", BOOL): p, mk_var("y", BOOL): mk_eq(q, q)})
    assert match(app(f, x), app(f, x)) == ({}, {})


def test_what_no_instance_gives_does_not_match():
    assert match(mk_eq(x, x), mk_eq(y, z)) is None
    assert match(mk_abs(x, y), mk_abs(x, x)) is None
    assert match(mk_abs(x, mk_abs(y, x)), mk_abs(x, mk_abs(y, y))) is None
    assert match(f, mk_var("g", mk_fun(A, B))) is None
    two_of_a_name = mk_eq(mk_eq(x, x), mk_eq(mk_var("x", B), mk_var("x", B)))
    assert match(two_of_a_name, mk_eq(mk_eq(p, p), mk_eq(q, q))) is None


def test_every_match_in_real_problems_gives_its_term(problems):
    count = 0
    for problem in map(problems.__getitem__, sample(problems.names("train", 30), 10)):
        for term in [term for term in subterms(problem.goal[1]) if not term.loose]:
            for pattern in [premise.conclusion for premise in problem.premises]:
                if found := match(pattern, term):
                    assert substitute(found[1], instantiate(found[0], [pattern])) == [term]
                    count += 1
    assert count > 10


def test_guesses_suffice_to_rewrite_inside_a_term_at_another_type():
    g, h = mk_var("g", mk_fun(B, B)), mk_var("h", mk_fun(B, B))
    b = mk_var("b", B)
    assert is_provable(mk_eq(app(h, app(g, b)), app(h, b)), mk_eq(app(f, x), x))
    assert not is_provable(mk_eq(app(h, app(g, b)), app(h, b)))


def test_guesses_suffice_to_reduce_a_redex():
    assert is_provable(mk_eq(app(mk_abs(x, app(f, x)), y), app(f, y)))


def test_guesses_owe_nothing_to_the_recorded_hints_or_proof(problems):
    problem = problems[sample(problems.names("train", 40), 1)[0]]
    guessed = unhinted(problem)
    assert guessed.hints == unhinted(replace(problem, hints=None, proof=None)).hints != []
    assert not guessed.proof
