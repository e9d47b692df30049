"""Recalling earlier proofs' steps, and adapting them to a goal."""

from pathlib import Path

import pytest

from prooftrace.hammer.benchmark import splits
from prooftrace.hammer.learning import problems
from prooftrace.hammer.learning.networks import shipped_policy
from prooftrace.hammer.learning.problems import ProofSplit, proofs_in
from prooftrace.hammer.learning.reach import only_strips, reach_of
from prooftrace.hammer.memory.analogy import Analogy, Parts, analogous_lemma, with_names
from prooftrace.hammer.memory.recall import Recall
from prooftrace.hammer.prover import Hammer
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of
from tests.support.hol.goals import goal_of

EARLIER = """let hidden = new_definition `hidden n = 2 * n + 1`;;
let IS_ODD = prove(`!n. ODD (hidden n)`, REWRITE_TAC[hidden; ODD_ADD; ODD_MULT; ARITH]);;
"""
OWN = """needs "earlier.ml";;
let up = new_definition `up n = n + 1`;;
let on = new_definition `on n = n + 2`;;
let UP = prove(`!n. n < up n`, REWRITE_TAC[up] THEN ARITH_TAC);;
let ON = prove(`!n. n < on n`, REWRITE_TAC[on] THEN ARITH_TAC);;
let UP_UP = prove(`!n. n < up (up n)`,
  GEN_TAC THEN MATCH_MP_TAC LT_TRANS THEN EXISTS_TAC `up n` THEN REWRITE_TAC[UP]);;
let ON_ON = prove(`!m. m < on (on m)`, REWRITE_TAC[on] THEN ARITH_TAC);;
"""


@pytest.fixture(scope="module")
def own(prover, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "earlier.ml").write_text(EARLIER)
    (folder / "own.ml").write_text(OWN)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        hammer = Hammer.on(Resident(sources_of([Path("own.ml")])).connect, shipped_policy())
        yield {each.recorded.name: each for each in proofs_in(hammer, folder / "own.ml")}


def adapted(core, text, recorded, present):
    analogy = Analogy(goal_of(recorded).terms, Parts.of(goal_of(present).terms))
    return analogy.with_terms(text, set(), core.quote)


def recalled(proof, text):
    index, goal = proof.index(), proof.hammer.parse(text).goal
    found = index.signals().of(goal.terms)
    cosines = {step: found.step_cosines[step] for step in found.nearest_steps.tolist()}
    return [each.tactic.text(str) for each in Recall(index).tactics(goal, cosines, ())]


def test_a_tactics_variables_and_types_follow_the_goal(core):
    text = "ASM_CASES_TAC `x:A IN s`"
    assert adapted(core, text, "(x:A) IN s", "(n:num) IN t") == "ASM_CASES_TAC `n:num IN t`"
    assert adapted(core, "EXISTS_TAC `y:num`", "EVEN x \\/ ODD y", "FINITE (s:A->bool)") is None


def test_a_lemma_follows_the_goals_constants(core):
    changes = frozenset([("sum", "nsum"), ("real_add", "+")])
    assert analogous_lemma("SUM_ADD", changes, core) == "NSUM_ADD"
    assert with_names("MP_TAC(SPEC `A` A)", {"A": "B"}) == "MP_TAC(SPEC `A` B)"


def test_a_loaded_proof_is_adapted_to_its_analogue_and_never_shown_to_itself(own):
    outline = "MATCH_MP_TAC LT_TRANS THEN EXISTS_TAC `on m`"
    texts = recalled(own["ON_ON"], "m < on (on m)")
    assert {outline, f"{outline} THEN REWRITE_TAC[ON]"} <= set(texts)
    assert "GEN_TAC" not in recalled(own["ON_ON"], "!m. m < on (on m)")
    assert not any("EXISTS_TAC `up" in text for text in recalled(own["UP_UP"], "n < up (up n)"))
    for proof in own.values():
        assert proof.index().visible_proofs == proof.number


def test_reach_tells_the_rank_of_a_step_that_does_as_well(own):
    proof = own["UP_UP"]
    first, *_, last = proof.steps
    assert [only_strips(proof, step) for step in (first, last)] == [True, False]
    assert reach_of(proof, last, shipped_policy()).rank >= 1


def test_a_test_file_and_a_held_out_statement_give_no_training_problem(own, monkeypatch):
    def trained_on():
        found = ProofSplit("train", (), [["own.ml"]], shipped_policy()).proofs
        return {each.recorded.name for each in found}, found[0].hammer.index

    assert trained_on()[0] >= {"IS_ODD", "UP_UP"}
    statement = own["UP_UP"].hammer.index["UP_UP"].statement
    monkeypatch.setattr(problems, "TEST_FILES", [Path("earlier.ml").absolute()])
    monkeypatch.setattr(problems, "held_out_digests", lambda: {splits.statement_digest(statement)})
    names, index = trained_on()
    assert names.isdisjoint({"IS_ODD", "UP_UP"})
    assert "IS_ODD" in index
    assert "IS_ODD" not in [proof.name for proof in index.steps.proofs]
