"""The evaluator, the tester and the algebra that guide the hammer. None needs HOL Light."""

import random
from fractions import Fraction

import numpy as np
import pytest

from prooftrace.hammer.algebra.bounds import Bounds
from prooftrace.hammer.algebra.polynomials import Ring
from prooftrace.hammer.algebra.sdp import feasible_point
from prooftrace.hammer.evaluation import testing
from prooftrace.hammer.evaluation.evaluator import Evaluator
from prooftrace.hammer.evaluation.primitives import NoValueError
from prooftrace.hammer.proposers.certificate import certified
from prooftrace.hammer.smt.linear import linear_question
from prooftrace.hammer.smt.solver import Z3Process
from prooftrace.hol.terms import free_variables
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Limit
from tests.support.hol.goals import goal_of


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3 - 5 + 7 DIV 0 + 7 MOD 0", 7),
        ("-- &7 div &2 + -- &7 rem -- &2", -3),
        ("&1 / &0 + inv(&4) + sqrt(&9 / &4)", Fraction(7, 4)),
        ("LENGTH(FILTER EVEN (MAP (\\n. n * n) [1; 2; 3; 4]))", 2),
        ("nsum {d | d divides 12 /\\ ~(d = 12)} (\\d. d)", 16),
        ("!n. 2 <= n /\\ n < 8 ==> ~prime(FACT 8 + n)", True),
        ("!n. n < n * n", False),
        ("HD [] = 1 \\/ (10 == 3) (mod 7)", True),
    ],
)
def test_a_closed_term_has_hol_lights_value(core, text, value):
    assert Evaluator(core).value(core.statements.parser.term(text)) == value


@pytest.mark.parametrize(
    "text",
    ["HD ([]:num list)", "sqrt(&2)", "!n. n <= n * n", "2 EXP (10 EXP 9)", "CARD {n | 3 < n}"],
)
def test_what_is_unspecified_or_endless_has_no_value(core, text):
    with pytest.raises(NoValueError):
        Evaluator(core).value(core.statements.parser.term(text))


def test_no_theorem_of_the_core_fails_on_small_values(core):
    tester = testing.Tester(core)
    goals = {lemma.name: Goal(lemma.statement, (), b"") for lemma in core.lemmas}
    assert [name for name, goal in goals.items() if tester.is_false(goal, fuel=12)] == []
    assert tester.is_false(goal_of("!l:A list. REVERSE l = l"), fuel=12)


def test_a_polynomial_has_the_value_of_its_term(core):
    generator = random.Random(0)

    def expression(depth):
        if depth == 0:
            return generator.choice(["x", "y", "&2", "(&3 / &4)"])
        form = generator.choice(["({} + {})", "({} - {})", "({} * {})", "(--({}) pow 2)"])
        return form.format(expression(depth - 1), expression(depth - 1))

    evaluator = Evaluator(core)
    for _ in range(40):
        term = core.statements.parser.term(f"{expression(3)}:real")
        ring = Ring(core.builder)
        again = ring.term(ring.polynomial(term), term.type)
        scope = {each: Fraction(generator.randint(-9, 9), 5) for each in free_variables(term)}
        assert evaluator.value(again, scope) == evaluator.value(term, scope)


@pytest.mark.parametrize(
    ("assumptions", "bounds"),
    [
        (["3 * x + y <= 10"], (0, 3)),
        (["x divides 36"], (0, 36)),
        (["x * y = 12"], (0, 12)),
        (["x * y = 0"], (0, None)),
        (["abs(x + &4:int) < &3"], (-6, -2)),
        (["x < y", "~(y > 5)", "2 <= x"], (2, 4)),
    ],
)
def test_assumptions_bound_a_variable(core, assumptions, bounds):
    goal = goal_of("F", *assumptions)
    [variable] = [each for each in free_variables(*goal.terms) if each.name == "x"]
    assert Bounds(goal.assumptions, core.builder).of(variable) == bounds


def test_the_semidefinite_solver_finds_a_point_or_says_that_there_is_none():
    constraints = np.array([[[1.0, 0], [0, 0]], [[0, 0], [0, 1]], [[0, 0.5], [0.5, 0]]])
    point = feasible_point(constraints, np.array([1.0, 4.0, -2.0]))
    np.testing.assert_allclose(point, [[1, -2], [-2, 4]], atol=1e-4)
    assert feasible_point(constraints, np.array([1.0, 4.0, -2.1])) is None


@pytest.mark.parametrize(
    ("claim", "has_certificate"),
    [
        ("&36 * (a:real) * z <= &9 * a pow 2 + &36 * z pow 2", True),
        ("&0 < x pow 4 - &3 * x pow 2 + x + &4:real", True),
        ("&0 < x pow 4 - &3 * x pow 2 + x + &3:real", False),
        ("x * y <= x pow 2 + y pow 2 - &1:real", False),
    ],
)
def test_only_a_true_inequality_has_a_certificate(core, claim, has_certificate):
    tactic, _ = certified(goal_of(claim), core.builder, extra_degree=0)
    assert (tactic is not None) == has_certificate


@pytest.mark.parametrize(
    ("claim", "verdict", "is_complete"),
    [
        ("(a + 1) * (a + 1) = a * a + 2 * a + 1", "done", True),
        ("a <= MAX a b /\\ a - (a + b) = 0", "done", True),
        ("a <= a * a:num", "failed", True),
        ("?b. a < b:num", "failed", False),
        ("a < FACT 3 ==> a < 6", "failed", False),
    ],
)
def test_z3_tells_what_linear_arithmetic_proves(core, claim, verdict, is_complete):
    question = linear_question(goal_of(claim), core.builder)
    z3 = Z3Process()
    z3.begin(question.text, Limit.of(1.0))
    assert (z3.finish().verdict, question.is_complete) == (verdict, is_complete)
    z3.close()
