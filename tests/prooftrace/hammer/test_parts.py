"""What the hammer does without HOL Light."""

import json
import math
import random

import numpy as np
import pytest
import torch

from prooftrace.hammer.batch import Entry, read_goals
from prooftrace.hammer.choices import Origin, Situation
from prooftrace.hammer.doubts import doubts_about
from prooftrace.hammer.lessons import Contests, Lessons, lesson_of
from prooftrace.hammer.policy import STEP_NUMBERS, Policy, name_numbers, shapes_of, step_changes
from prooftrace.hammer.proofs import Proof, quotation
from prooftrace.hammer.proposals import Proposer
from prooftrace.hammer.prover import Result
from prooftrace.hammer.pruning import pruned
from prooftrace.hammer.search import Answer, Search, Tuning
from prooftrace.hammer.shortlist import shortlist_for
from prooftrace.hammer.steps import KINDS, Cited, Step
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.session import Reply
from tests.support.hol.goals import goal_of
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY


def steps_for(library, goal):
    return Proposer(goal, Policy().ranked(shortlist_for(goal, library)), library).steps()


def texts_for(library, *goal):
    parser = library.statements.parser
    steps = steps_for(library, goal_of(*goal))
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
def test_a_goal_is_offered_the_step_that_its_shape_asks_for(core, goal, wanted):
    assert any(wanted in text for text in texts_for(core, *goal))


def test_a_theorem_is_offered_nothing_that_comes_after_it(core):
    for name in random.Random(0).sample(list(core.places)[400:], 25):
        lemma = core.lemmas[core.places[name]]
        goal = Goal(lemma.statement, (), b"")
        earlier = core.before(name)
        steps = Proposer(goal, shortlist_for(goal, earlier), earlier).steps(is_last=True)
        cited = {core.places[each.name] for step in steps for each in step.lemmas}
        assert max(cited) < core.places[name]
    assert "ARITH_TAC" in texts_for(core, "m + n = n + m")
    assert "ARITH_TAC" not in texts_for(core.before("ADD_SYM"), "m + n = n + m")


def test_each_procedure_has_its_place_in_the_core(core):
    assert {kind.since for kind in KINDS.values()} - {""} <= core.places.keys()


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
    lemma = core.lemmas[core.places[name]]
    assert {fact: getattr(lemma, fact) for fact in facts} == facts


def search_by_induction(core, policy):
    root, base, step = map(goal_of, ["!n m. n + m = m", "0 + m = m", "SUC n + m = m"])
    search = Search(root, core, policy, Tuning())
    answers = {
        (root, "open"): [root],
        (root, "induct"): [base, step],
        (base, "arith"): [],
        (step, "arith"): [],
    }
    while not search.root.proof:
        attempt = search.next()
        subgoals = answers.get((attempt.node.goal, attempt.choice.step.kind))
        reply = Reply("failed" if subgoals is None else "done", [], 0.01, 0)
        search.tell(attempt, Answer(reply, subgoals))
    return search


def test_a_search_needs_every_subgoal_and_passes_over_circles(core):
    search = search_by_induction(core, Policy())
    assert [part.step.kind for part in search.root.proof.parts()] == ["induct", "arith", "arith"]
    assert search.edges[0].subgoals is None
    assert [lent.form for lent in search.edges[-1].node.lent] == ["ARITH_TAC"]


def test_a_lesson_makes_the_same_search_shorter(core):
    search = search_by_induction(core, Policy())
    lesson = json.loads(json.dumps(lesson_of(Result(search, 0, search.root.proof))))
    credited = [[row[0] for row in contest if row[1]] for contest in lesson["steps"]]
    assert credited == [["induct"], ["arith"], ["arith"]]
    steps = Lessons.of(lesson).steps
    weights = {name: torch.zeros(shape) for name, shape in shapes_of(1).items()}
    biases = weights["step_biases"].requires_grad_()
    steps.surprise(step_changes(weights, steps.names, steps.features), 1).backward()
    weights["step_biases"] = -20 * biases.grad
    learned = Policy({name: tensor.numpy() for name, tensor in weights.items()})
    assert len(search_by_induction(core, learned).edges) < len(search.edges)


def test_the_surprise_is_that_of_each_contest_alone():
    generator = np.random.default_rng(0)
    contests = [[["", *generator.random(3).tolist()] for _ in range(count)] for count in (3, 1, 5)]
    parts = [Contests.of(each, name_numbers, 0) for each in (contests[:2], [], contests[2:])]
    slowly = sum(
        credit * math.log(sum(math.exp(2 * (other - score)) * cost for *_, other, cost in contest))
        for contest in contests
        for _, credit, score, _ in contest
    )
    joined = Contests.joined(parts, torch.device("cpu"))
    assert joined.surprise(torch.zeros(9), 2).item() == pytest.approx(slowly, abs=1e-5)
    assert parts[1].surprise(torch.zeros(0), 2) == 0


def test_the_policy_moves_chance_among_the_steps_of_a_subgoal_and_adds_none(core, bundle):
    goal = goal_of("CARD (s INTER t) <= CARD (s:A->bool)")
    shortlist = shortlist_for(goal, core)
    situation = Situation(goal, Origin(), shortlist, Policy.read(bundle))
    choices = situation.choices(Proposer(goal, shortlist, core).steps())
    assert np.ptp([choice.change for choice in choices]) > 0.5
    learned = sum(math.exp(choice.log_chance) for choice in choices)
    assert learned == pytest.approx(sum(choice.chance for choice in choices))


def proof_of(form, *subproofs, lemmas="", goal=None):
    return Proof(goal, Step("", form, tuple(map(Cited, lemmas))), 0, subproofs)


def test_pruning_leaves_the_steps_and_lemmas_that_are_needed():
    left = proof_of("MESON_TAC[{lemmas}]", lemmas="abcdefghijk", goal="left")
    right = proof_of("idle", proof_of("other", goal="right"), goal="right")
    proof = proof_of("idle", proof_of("split", left, right, goal="both"), goal="both")

    def closes(goal, proof):
        form, names = proof.step.form, {lemma.name for lemma in proof.step.lemmas}
        if form == "idle":
            return closes(goal, *proof.subproofs)
        if form == "split":
            return goal == "both" and all(map(closes, ("left", "right"), proof.subproofs))
        return goal == "right" if form == "other" else goal == "left" and {"c", "j"} <= names

    shortest = pruned(proof, lambda proof: closes(proof.goal, proof))
    assert shortest.tactic(str) == "split THENL\n [MESON_TAC[c; j]; other]"


def test_branches_are_merged_only_where_that_means_the_same():
    fork = proof_of("B", proof_of("C"), proof_of("D"))
    assert proof_of("A", proof_of("C"), proof_of("C")).tactic(str) == "A THEN C"
    assert proof_of("A", fork, fork).tactic(str).split() == (
        ["A", "THENL", "[B", "THENL", "[C;", "D];", "B", "THENL", "[C;", "D]]"]
    )


def test_a_long_step_is_wrapped_between_its_lemmas_and_not_within_a_quotation():
    quoted = "`[" + "; ".join("x" * 30) + "]`"
    step = Step("", f"A {quoted} THEN B[{{lemmas}}]", (Cited("LEMMA"),) * 20)
    first, *others = Proof(None, step, 0, ()).tactic(str).splitlines()
    assert first == f"A {quoted} THEN"
    assert max(map(len, others)) <= 78
    assert " ".join(" ".join([first, *others]).split()) == step.text(str)


def test_weights_go_by_the_name_of_a_kind_of_step(monkeypatch, bundle):
    header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
    numbers, kinds = np.ones((2, STEP_NUMBERS)), ["sift", "arith"]
    before = Policy.read(bundle).changes(kinds, numbers)
    header["assets"]["kinds"] = ["gone" if kind == "arith" else kind for kind in KINDS][::-1]
    for name in ("step_biases", "step_numbers_by_kind"):
        arrays[f"weights/policy.{name}"] = arrays[f"weights/policy.{name}"][::-1]
    monkeypatch.setattr(type(CHECKPOINT_AS_NUMPY), "read", lambda *_: (header, arrays))
    after = Policy.read(bundle).changes(kinds, numbers)
    assert after[0] == pytest.approx(before[0])
    assert after[1] != pytest.approx(before[1])


def test_weights_that_lack_a_part_are_refused(monkeypatch, bundle):
    header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
    del arrays["weights/policy.step_biases"]
    monkeypatch.setattr(type(CHECKPOINT_AS_NUMPY), "read", lambda *_: (header, arrays))
    with pytest.raises(InputError, match="not weights of the Task hammer"):
        Policy.read(bundle)


def test_numpy_and_torch_agree_on_the_policy():
    generator = np.random.default_rng(0)
    weights = {name: generator.normal(size=shape) for name, shape in shapes_of(4).items()}
    inputs = np.arange(5), generator.random((5, STEP_NUMBERS))
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    theirs = step_changes(tensors, *map(torch.from_numpy, inputs))
    assert np.allclose(step_changes(weights, *inputs), theirs.numpy())


def test_weights_change_the_ranking(core, bundle):
    shortlist = shortlist_for(goal_of("CARD (s INTER t) <= CARD (s:A->bool)"), core)
    learned, by_hand = (policy.ranked(shortlist) for policy in (Policy.read(bundle), Policy()))
    assert learned.lemmas != by_hand.lemmas
    assert "CARD_SUBSET" in [lemma.name for lemma in by_hand.lemmas[:8]]


def test_a_likely_slip_of_the_finger_is_pointed_out(core):
    parser = core.statements.parser
    doubts = doubts_about(parser.term("!s:rael->bool. FINIT s ==> card s = n"), parser)
    assert "FINIT (did you mean FINITE?), card (did you mean CARD?)" in doubts[0]
    assert "rael (did you mean real?)" in doubts[1]
    assert doubts_about(parser.term("f (x:A) = x12' + 1"), parser) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_goals_are_read_as_editors_save_them(tmp_path, encoding):
    lines = [json.dumps({"name": "é\u2028", "goal": "T"}, ensure_ascii=False), " ", '{"goal": "F"}']
    (path := tmp_path / "goals.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
    assert read_goals(path) == [Entry("é\u2028", "T"), Entry("line 3", "F")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no goals"),
        ('{"goal": "T"}\n{"goal": "p /\\ q"}', "line 2: a backslash in a string must be doubled"),
        ('{"statement": "T"}', "line 1: should be an object such as"),
        ('{"goal": "T", "name": 3}', "line 1: its name should be a string"),
        ("[" * 9999, "line 1: nested more than"),
    ],
)
def test_a_bad_file_of_goals_gets_the_line_and_the_cause(tmp_path, text, cause):
    (path := tmp_path / "goals.jsonl").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_goals(path)


def test_without_hol_light_the_command_says_how_to_install_it(processes, monkeypatch):
    monkeypatch.setenv("HOLLIGHT_DIR", str(processes.folder))
    assert "apt-get install hol-light" in processes.refuses("prooftrace_prove", "T")
