"""The search against a scripted HOL Light, and the policy that is learned from it."""

import json
import math

import numpy as np
import pytest
import torch

from prooftrace.hammer.examples import HammerExamples, Rankings, record_of
from prooftrace.hammer.lemmas.shortlist import shortlist_for
from prooftrace.hammer.policy import (
    TACTIC_FEATURES,
    HammerPolicy,
    name_ids,
    tactic_corrections,
    weight_shapes,
)
from prooftrace.hammer.proposers.proposer import TacticProposer
from prooftrace.hammer.prover import HammerResult
from prooftrace.hammer.scoring import SubgoalContext, SubgoalOrigin
from prooftrace.hammer.search import AttemptResult, HammerTuning, TacticSearch
from prooftrace.hammer.tactics import KINDS
from prooftrace.hol_light.session import Reply
from tests.support.hol.goals import goal_of
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY


def search_by_induction(core, policy):
    root, base, step = map(goal_of, ["!n m. m <= n + m", "m <= 0 + m", "m <= SUC n + m"])
    search = TacticSearch(root, core, policy, HammerTuning())
    answers = {
        (root, "open"): [root],
        (root, "induct"): [base, step],
        (base, "arith"): [],
        (step, "meson"): [],
    }
    while not search.root.proof:
        attempt = search.next_attempt()
        subgoals = answers.get((attempt.node.goal, attempt.candidate.tactic.kind))
        reply = Reply("failed" if subgoals is None else "done", [], 0.01, 0)
        search.tell(attempt, AttemptResult(reply, subgoals))
    return search


def test_a_search_needs_every_subgoal_and_passes_over_circles(core):
    search = search_by_induction(core, HammerPolicy())
    assert [part.tactic.kind for part in search.root.proof.parts()] == ["induct", "arith", "meson"]
    assert search.edges[0].subgoals is None
    assert [lent.template for lent in search.edges[-1].node.from_siblings] == ["ARITH_TAC"]


def test_learning_from_a_proof_makes_the_same_search_shorter(core):
    search = search_by_induction(core, HammerPolicy())
    record = json.loads(json.dumps(record_of(HammerResult(search, 0, search.root.proof))))
    credited = [[row[0] for row in ranking if row[1]] for ranking in record["steps"]]
    assert credited == [["induct"], ["arith"], ["meson"]]
    steps = HammerExamples.of(record).tactics
    weights = {name: torch.zeros(shape) for name, shape in weight_shapes(1).items()}
    biases = weights["step_biases"].requires_grad_()
    steps.loss(tactic_corrections(weights, steps.ids, steps.features), 1).backward()
    weights["step_biases"] = -20 * biases.grad
    learned = HammerPolicy({name: tensor.numpy() for name, tensor in weights.items()})
    assert len(search_by_induction(core, learned).edges) < len(search.edges)


def test_the_loss_is_the_sum_of_each_ranking_alone():
    generator = np.random.default_rng(0)
    rankings = [[["", *generator.random(3).tolist()] for _ in range(count)] for count in (3, 1, 5)]
    parts = [Rankings.of(each, name_ids, 0) for each in (rankings[:2], [], rankings[2:])]
    slowly = sum(
        credit * math.log(sum(math.exp(2 * (other - score)) * cost for *_, other, cost in ranking))
        for ranking in rankings
        for _, credit, score, _ in ranking
    )
    joined = Rankings.joined(parts, torch.device("cpu"))
    assert joined.loss(torch.zeros(9), 2).item() == pytest.approx(slowly, abs=1e-5)
    assert parts[1].loss(torch.zeros(0), 2) == 0


def test_the_policy_moves_prior_among_the_tactics_of_a_subgoal_and_adds_none(core, bundle):
    goal = goal_of("CARD (s INTER t) <= CARD (s:A->bool)")
    shortlist = shortlist_for(goal, core)
    context = SubgoalContext(goal, SubgoalOrigin(), shortlist, HammerPolicy.read(bundle))
    candidates = context.score(TacticProposer(goal, shortlist, core).tactics())
    assert np.ptp([candidate.correction for candidate in candidates]) > 0.5
    learned = sum(math.exp(candidate.log_prior) for candidate in candidates)
    assert learned == pytest.approx(sum(candidate.base_prior for candidate in candidates))


def test_weights_go_by_the_name_of_a_kind_of_tactic(monkeypatch, bundle):
    header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
    features, kinds = np.ones((2, TACTIC_FEATURES)), ["sift", "arith"]
    before = HammerPolicy.read(bundle).corrections(kinds, features)
    header["assets"]["kinds"] = ["gone" if kind == "arith" else kind for kind in KINDS][::-1]
    for name in ("step_biases", "step_numbers_by_kind"):
        arrays[f"weights/policy.{name}"] = arrays[f"weights/policy.{name}"][::-1]
    monkeypatch.setattr(type(CHECKPOINT_AS_NUMPY), "read", lambda *_: (header, arrays))
    after = HammerPolicy.read(bundle).corrections(kinds, features)
    assert after[0] == pytest.approx(before[0])
    assert after[1] != pytest.approx(before[1])


def test_weights_that_lack_a_part_are_refused(monkeypatch, bundle):
    header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
    del arrays["weights/policy.step_biases"]
    monkeypatch.setattr(type(CHECKPOINT_AS_NUMPY), "read", lambda *_: (header, arrays))
    with pytest.raises(InputError, match="not weights of the Task hammer"):
        HammerPolicy.read(bundle)


def test_numpy_and_torch_agree_on_the_policy():
    generator = np.random.default_rng(0)
    weights = {name: generator.normal(size=shape) for name, shape in weight_shapes(4).items()}
    inputs = np.arange(5), generator.random((5, TACTIC_FEATURES))
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    theirs = tactic_corrections(tensors, *map(torch.from_numpy, inputs))
    assert np.allclose(tactic_corrections(weights, *inputs), theirs.numpy())


def test_weights_change_the_ranking(core, bundle):
    shortlist = shortlist_for(goal_of("CARD (s INTER t) <= CARD (s:A->bool)"), core)
    learned, by_hand = (
        policy.rank(shortlist) for policy in (HammerPolicy.read(bundle), HammerPolicy())
    )
    assert learned.lemmas != by_hand.lemmas
    assert "CARD_SUBSET" in [lemma.name for lemma in by_hand.lemmas[:8]]
