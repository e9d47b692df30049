"""The search against a scripted HOL Light, and the networks that are learned from it."""

import math

import numpy as np
import pytest
import torch

from prooftrace.formats.statements import core_statements
from prooftrace.hammer.guide import HammerTuning
from prooftrace.hammer.learning.examples import (
    ReplayBuffer,
    Rows,
    lemma_examples,
    losses,
    search_examples,
)
from prooftrace.hammer.learning.inputs import kind_token
from prooftrace.hammer.learning.networks import (
    HORIZONS,
    NETWORKS,
    SHIPPED,
    LearnedPolicy,
    forward,
    read_policy,
    shipped_policy,
)
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.search import AttemptResult, TacticSearch
from prooftrace.hammer.tactics import KINDS
from prooftrace.hol_light.session import Reply
from tests.support.hol.goals import goal_of
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY

CPU = torch.device("cpu")


def zero_weights():
    return {
        name: {part: torch.zeros(shape) for part, shape in network.shapes(1).items()}
        for name, network in NETWORKS.items()
    }


def policy_of(weights):
    return LearnedPolicy(
        {
            name: {part: x.detach().numpy() for part, x in own.items()}
            for name, own in weights.items()
        }
    )


def trained_on(tables, steps=40):
    buffer, weights = ReplayBuffer(), zero_weights()
    buffer.add(tables)
    optimizer = torch.optim.Adam([x["skip"].requires_grad_() for x in weights.values()], 0.05)
    rng = np.random.default_rng(0)
    for _ in range(steps):
        optimizer.zero_grad()
        terms = losses(weights, buffer.sample(dict.fromkeys(NETWORKS, 256), 0, rng, CPU))
        sum(term.total * term.weight for term in terms.values()).backward()
        optimizer.step()
    return policy_of(weights)


def search_by_induction(core, policy):
    root, base, step = map(goal_of, ["!n m. m <= n + m", "m <= 0 + m", "m <= SUC n + m"])
    search = TacticSearch(root, core, policy, HammerTuning())
    answers = {
        (root, "open"): [root],
        (root, "induct"): [base, step],
        (base, "arith"): [],
        (step, "meson"): [],
        (step, "meson_top"): [],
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


def test_learning_from_a_search_makes_the_same_search_shorter(core):
    search = search_by_induction(core, policy_of(zero_weights()))
    tables = search_examples(search, authors_goals=())
    successes = tables["tactics.targets"][:, 1]
    assert len(successes) == len(search.edges)  # Each failure is an example too.
    credited = [
        edge.candidate.tactic.kind for edge, x in zip(search.edges, successes, strict=True) if x
    ]
    assert credited == ["induct", "arith", "meson_top"]
    assert len(search_by_induction(core, trained_on(tables)).edges) < len(search.edges) / 2


def test_an_attempt_that_reaches_the_authors_subgoals_gets_part_of_the_credit(core):
    root, authors = goal_of("!n m. m <= n + m"), goal_of("m <= n + m")
    search = TacticSearch(root, core, policy_of(zero_weights()), HammerTuning())
    search.tell(search.next_attempt(), AttemptResult(Reply("done", [], 0.01, 0), [authors]))
    assert search_examples(search, ())["tactics.targets"][0, 1] == 0
    assert 0 < search_examples(search, {authors.terms})["tactics.targets"][0, 1] < 1


def test_the_ranker_learns_to_put_a_cited_lemma_first(core):
    found = core.signals().of(goal_of("CARD (s INTER t) <= CARD (s:A->bool)").terms)
    cited = int(found.candidates[9])
    policy = trained_on(lemma_examples(found, [cited], [cited], np.random.default_rng(0)), 150)
    assert policy.best_lemmas(found, 1) == [cited]


def test_the_value_loss_is_least_at_the_proofs_for_each_unit_of_effort():
    count = len(HORIZONS) - 1
    exposures, events = [[0.04] * count, [0.01] * count], [[0.0] * count, [1.0] * count]
    targets = torch.tensor(
        np.hstack([np.zeros((2, count)), exposures, events]), dtype=torch.float32
    )
    network, weights = NETWORKS["subgoals"], zero_weights()
    rows = Rows(torch.zeros(2, network.features), torch.zeros(2, network.tokens).long(), targets)
    bias = weights["subgoals"]["out_bias"].fill_(math.log(1 / 0.05)).requires_grad_()
    losses(weights, {"subgoals": rows})["value"].total.backward()
    assert bias.grad.abs().max() < 1e-5


def test_numpy_and_torch_agree_on_the_shipped_networks():
    rng = np.random.default_rng(0)
    for name, network in NETWORKS.items():
        weights = shipped_policy().weights[name]
        inputs = [rng.random((5, network.features), np.float32)]
        if network.tokens:
            inputs.append(rng.integers(100, size=(5, network.tokens)))
        tensors = {part: torch.tensor(array) for part, array in weights.items()}
        theirs = forward(tensors, *map(torch.from_numpy, inputs))
        np.testing.assert_allclose(forward(weights, *inputs), theirs.numpy(), atol=1e-3)


def test_nothing_at_or_after_a_theorem_changes_its_lemmas_signals(core):
    statements = core_statements()
    earlier = core.before("CARD_SUBSET")
    alone = LemmaIndex(statements).before("CARD_SUBSET").with_theorems([])
    terms = [statements.theorems["CARD_SUBSET"].conclusion]
    hiding, lacking = earlier.signals().of(terms), alone.signals().of(terms)
    assert len(alone.lemmas) == earlier.visible < len(earlier.lemmas)
    assert hiding.candidates.tolist() == lacking.candidates.tolist()
    np.testing.assert_allclose(hiding.signals, lacking.signals, atol=1e-4)


def test_networks_that_lack_a_part_are_refused(monkeypatch):
    header, arrays = CHECKPOINT_AS_NUMPY.read(SHIPPED)
    del arrays["weights/tactics.out"]
    monkeypatch.setattr(type(CHECKPOINT_AS_NUMPY), "read", lambda *_: (header, arrays))
    with pytest.raises(InputError, match="not weights of the Task hammer"):
        read_policy(SHIPPED)


def test_no_two_kinds_of_tactic_share_an_embedding():
    assert len(set(map(kind_token, KINDS))) == len(KINDS)
