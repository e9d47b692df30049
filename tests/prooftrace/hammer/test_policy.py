"""The weights of release 2e5e673, which correct the hand-set priors."""

import math

import numpy as np
import pytest

from prooftrace.hammer.learning.networks import read_policy
from prooftrace.hammer.lemmas.shortlist import shortlist_for
from prooftrace.hammer.policy import TACTIC_FEATURES, HammerPolicy, weight_shapes
from prooftrace.hammer.proposers.proposer import TacticProposer
from prooftrace.hammer.scoring import SubgoalContext, SubgoalOrigin
from prooftrace.hammer.settings import HammerSettings
from prooftrace.hammer.tactics import KINDS
from prooftrace.hammer.task import HammerTask
from tests.support.hol.goals import goal_of
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY


def test_the_policy_moves_prior_among_the_tactics_of_a_subgoal_and_adds_none(core, bundle):
    goal = goal_of("CARD (s INTER t) <= CARD (s:A->bool)")
    shortlist = shortlist_for(goal, core)
    context = SubgoalContext(goal, SubgoalOrigin(), shortlist, read_policy(bundle))
    candidates = context.score(TacticProposer(goal, shortlist, core).tactics())
    assert np.ptp([candidate.correction for candidate in candidates]) > 0.5
    learned = sum(math.exp(candidate.log_prior) for candidate in candidates)
    assert learned == pytest.approx(sum(candidate.base_prior for candidate in candidates))


def test_weights_go_by_the_name_of_a_kind_of_tactic(monkeypatch, bundle):
    header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
    features, kinds = np.ones((2, TACTIC_FEATURES)), ["sift", "arith"]
    before = read_policy(bundle).corrections(kinds, features)
    header["assets"]["kinds"] = ["gone" if kind == "arith" else kind for kind in KINDS][::-1]
    for name in ("step_biases", "step_numbers_by_kind"):
        arrays[f"weights/policy.{name}"] = arrays[f"weights/policy.{name}"][::-1]
    monkeypatch.setattr(type(CHECKPOINT_AS_NUMPY), "read", lambda *_: (header, arrays))
    after = read_policy(bundle).corrections(kinds, features)
    assert after[0] == pytest.approx(before[0])
    assert after[1] != pytest.approx(before[1])


def test_weights_that_lack_a_part_are_refused(monkeypatch, bundle):
    header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
    del arrays["weights/policy.step_biases"]
    monkeypatch.setattr(type(CHECKPOINT_AS_NUMPY), "read", lambda *_: (header, arrays))
    with pytest.raises(InputError, match="not weights of the Task hammer"):
        read_policy(bundle)


def test_weights_change_the_ranking(core, bundle):
    shortlist = shortlist_for(goal_of("CARD (s INTER t) <= CARD (s:A->bool)"), core)
    learned, by_hand = (policy.rank(shortlist) for policy in (read_policy(bundle), HammerPolicy()))
    assert learned.lemmas != by_hand.lemmas
    assert "CARD_SUBSET" in [lemma.name for lemma in by_hand.lemmas[:8]]


def test_their_run_opens_and_says_why_it_cannot_train_on():
    task = HammerTask(HammerSettings())
    task.restore_assets({"kinds": list(KINDS)})
    assert task.assets() == {"kinds": list(KINDS)}
    assert task.build()["policy"].keys() == weight_shapes(1).keys()
    with pytest.raises(InputError, match="cannot be trained further; --fresh"):
        task.rollout(0)
