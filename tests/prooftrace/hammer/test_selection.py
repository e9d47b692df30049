"""Unsat-core premise selection, with a real Z3."""

import random
import resource

import psutil
import pytest

from prooftrace.hammer.lemmas.lemma import lemma_of
from prooftrace.hammer.lemmas.shortlist import shortlist_for
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.proposers.proposer import TacticProposer
from prooftrace.hammer.shapes import is_encodable
from prooftrace.hammer.smt.selection import PremiseSelector
from prooftrace.hammer.smt.smtlib import Encoding
from prooftrace.hammer.tactics import Z3_KINDS
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Limit
from tests.support.hol.goals import goal_of

NOISE = "ADD_SYM FINITE_UNION IN_UNION LE_REFL CARD_CLAUSES SUBSET_TRANS"


@pytest.fixture
def selector(core):
    with PremiseSelector(Encoding(), core.statements.theory.constants) as selector:
        yield selector


@pytest.fixture
def ask_z3(core, selector):
    def ask_z3(goal, names="", with_arithmetic=False, effort=0.05):
        lemmas = [part for name in names.split() for part in core[name].conjuncts]
        goal = goal_of(goal) if isinstance(goal, str) else goal
        selector.begin(goal, lemmas, with_arithmetic, Limit.only(30)._replace(effort=effort))
        return selector.finish()

    return ask_z3


def test_it_names_the_lemmas_that_are_needed_and_their_instances(core, ask_z3):
    goal = goal_of("CARD (s INTER t) <= CARD (s:num->bool)", "FINITE (s:num->bool)")
    _, found = ask_z3(goal, f"{NOISE} INTER_SUBSET CARD_SUBSET")
    assert [lemma.citation.text(str) for lemma in found.lemmas] == [
        "CONJUNCT1 INTER_SUBSET",
        "CARD_SUBSET",
    ]
    values = tuple(goal_of(text).conclusion for text in ["s INTER t:num->bool", "s:num->bool"])
    assert core["CARD_SUBSET"].citation._replace(arguments=values) in found.instances


def test_a_lemmas_free_variable_varies_inside_an_abstraction_too(core, selector):
    lemma = lemma_of("SIZE", goal_of("SUC n = CARD {m | m <= n}").conclusion)
    for goal, follows in [("SUC 1 = SUC 2", False), ("?s:num->bool. SUC 1 = CARD s", True)]:
        selector.begin(goal_of(goal), [lemma], False, Limit.only(30)._replace(effort=0.05))
        assert bool(selector.finish()[1]) == follows


def test_its_arithmetic_comes_back_as_rules_for_hol_light(core, ask_z3):
    goal = "prime p /\\ 3 < p ==> ~(3 divides p)"
    assert not ask_z3(goal, "prime")[1]
    _, found = ask_z3(goal, "prime", with_arithmetic=True)
    facts = {fact.text(core.statements.parser.unparse) for fact in found.arithmetic}
    assert any(fact.startswith("ARITH_RULE 3 < x0 ==> ") for fact in facts)


@pytest.mark.parametrize(
    ("goal", "follows"),
    [
        ("m - n <= m", True),
        ("m - n + n = m", False),
        ("(x:int) - y + y = x", True),
        ("&0 <= (x:int)", False),
        ("&0 <= &n * &2:real", True),
        ("&0 < x ==> &1 <= (x:int)", True),
        ("&0 < x ==> &1 <= (x:real)", False),
        ("PRE n < n", False),
        ("(?!x:A. P x) /\\ P a /\\ P b ==> a = b", True),
        ("(?x:A. P x) /\\ P a /\\ P b ==> a = b", False),
        ("(!x:A. ?y:A. R x y) ==> ?y. !x. R x y", False),
        ("(!f:num->num. P f ==> f 0 = 0) /\\ P (\\x. x + c) ==> c = 0", True),
        ("(!f. P f ==> f 1 2 = c) /\\ P (+) ==> c = 3", True),
        ("push /\\ assert ==> reset", False),
    ],
)
def test_a_formula_means_to_z3_what_it_does_to_hol_light(ask_z3, goal, follows):
    reply, found = ask_z3(goal, with_arithmetic=True)
    assert reply.verdict != "crashed"
    assert bool(found) == follows


def test_z3_reads_any_theorem_and_derives_no_falsehood_from_the_core(core, ask_z3):
    names = [name for name in core.positions if is_encodable(core[name].statement)]
    for name in random.Random(0).sample(names, 40):
        absurd = Goal(goal_of("F").conclusion, (core[name].statement,), b"")
        near = " ".join(names[names.index(name) :][:5])
        reply, _ = ask_z3(absurd, near, with_arithmetic=True, effort=0.01)
        assert reply.verdict in ("failed", "stopped"), name


def test_a_z3_that_dies_costs_one_question(selector):
    def verdict():
        selector.z3.begin("(assert false)(check-sat)", Limit(0.05, 30))
        return selector.z3.finish().verdict

    others = psutil.Process().children()
    assert verdict() == "done"
    [z3] = set(psutil.Process().children()).difference(others)
    z3.kill()
    assert [verdict(), verdict()] == ["crashed", "done"]


def test_a_fact_about_two_types_of_number_is_left_out(ask_z3):
    _, found = ask_z3("(&x2:real) < &x1 ==> x0 + 1 <= x0 + x1", with_arithmetic=True)
    assert found.arithmetic == ()


@pytest.mark.parametrize(
    ("text", "is_asked"),
    [
        ("f (" * 10 + "x:num" + ")" * 10 + " = 0", True),
        ("f (" * 400 + "x:num" + ")" * 400 + " = 0", False),
        ("".join(f"?!a{n}:num. " for n in range(25)) + "a0 = 0", False),
    ],
    ids=["plain", "deep", "unique"],
)
def test_a_goal_whose_text_would_be_vast_is_not_put_to_z3(core, text, is_asked):
    goal = goal_of(text)
    steps = TacticProposer(goal, HammerPolicy().rank(shortlist_for(goal, core)), core).tactics()
    asked = {step.kind for step in steps} & Z3_KINDS
    assert asked == ({"sift", "sift_arithmetic"} if is_asked else set())


def test_its_time_limit_is_one_that_it_cannot_catch(selector):
    for seconds in (3, 2, 30):
        selector.z3.begin("(assert false)(check-sat)", Limit(0.05, seconds - 1.9))
        assert selector.z3.finish().verdict == "done"
        limits = resource.prlimit(selector.z3._process.pid, resource.RLIMIT_CPU)
        assert limits == (seconds, seconds)
