"""The tactics that are proposed for a goal, and what is known of a lemma from its shape."""

import random
import re

import pytest

from prooftrace.hammer.lemmas.shortlist import shortlist_for
from prooftrace.hammer.policy import (
    HammerPolicy,
)
from prooftrace.hammer.proofs import quotation
from prooftrace.hammer.proposers.proposer import TacticProposer
from prooftrace.hammer.tactics import KINDS
from prooftrace.hol_light.described import Goal
from tests.support.hol.goals import goal_of


def tactics_for(index, goal):
    return TacticProposer(goal, HammerPolicy().rank(shortlist_for(goal, index)), index).tactics()


def texts_for(index, *goal):
    parser = index.statements.parser
    steps = tactics_for(index, goal_of(*goal))
    return [step.text(lambda term: quotation(parser, term)) for step in steps]


@pytest.mark.parametrize(
    ("goal", "wanted"),
    [
        (["!m n k. m + n = n + k"], "GEN_TAC THEN INDUCT_TAC"),
        (["LENGTH (l:A list) >= 0"], "LIST_INDUCT_TAC"),
        (["CARD (s:A->bool) >= 0", "FINITE (s:A->bool)"], "MATCH_MP_TAC FINITE_INDUCT_STRONG"),
        (["n * n >= n"], "ASM_CASES_TAC `n = 0`"),
        (["?x. x + 0 = y"], "EXISTS_TAC `(y:num)`"),
        (["(f:A->B) = g"], "REWRITE_TAC[FUN_EQ_THM"),
        (["?h:A->C. P (f:A->B) (g:B->C) h"], "(g:B->C) (f x)`"),
        (["?f:A->B. !x. R x (f x)"], "GSYM SKOLEM_THM"),
        (["F", "~(?f:A->A. ONTO f)"], "UNDISCH_TAC `~(?"),
        (["1 <= FACT n"], "INDUCT_TAC THEN ASM_SIMP_TAC[FACT"),
        (["sum(m..n) f <= &1"], "FINITE_NUMSEG"),
        (["prime 7"], "REWRITE_TAC[prime]"),
        (["CARD (s INTER t) <= CARD (s:A->bool)"], "MATCH_MP_TAC CARD_SUBSET"),
        (["inv x * x = &1", "&0 < x"], "REPEAT(POP_ASSUM MP_TAC) THEN CONV_TAC REAL_FIELD"),
        (["coprime(a,a + 1)"], "NUMBER_TAC"),
    ],
)
def test_a_goal_is_offered_the_tactic_that_its_shape_asks_for(core, goal, wanted):
    assert any(wanted in text for text in texts_for(core, *goal))


def test_a_theorem_is_offered_nothing_that_comes_after_it(core):
    for name in random.Random(0).sample(list(core.positions)[400:], 25):
        lemma = core.lemmas[core.positions[name]]
        goal = Goal(lemma.statement, (), b"")
        earlier = core.before(name)
        steps = TacticProposer(goal, shortlist_for(goal, earlier), earlier).tactics(is_last=True)
        texts = " ".join(step.text(lambda _: "") for step in steps)
        words = re.findall(r"\w+", re.sub("`[^`]*`", "", texts))
        cited = {core.positions[word] for word in words if word in core.positions}
        assert max(cited) < core.positions[name]
    assert "ARITH_TAC" in texts_for(core, "m + n = n + m")
    assert "ARITH_TAC" not in texts_for(core.before("ADD_SYM"), "m + n = n + m")


def test_each_procedure_has_its_place_in_the_core(core):
    assert {kind.since for kind in KINDS.values()} - {""} <= core.positions.keys()


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("ADD_SYM", {"terminates": True, "shrinks": False}),
        ("MULT_CLAUSES", {"terminates": True, "defines": ""}),
        ("SUBSET", {"defines": "SUBSET"}),
        ("IN_UNION", {"defines": "UNION"}),
        ("FINITE_SUBSET", {"needs_guess": True}),
        ("FINITE_INTER", {"needs_guess": False}),
        ("FORALL_PAIR_THM", {"induction": None}),
    ],
)
def test_a_lemma_is_known_by_its_shape(core, name, facts):
    lemma = core.lemmas[core.positions[name]]
    assert {fact: getattr(lemma, fact) for fact in facts} == facts
