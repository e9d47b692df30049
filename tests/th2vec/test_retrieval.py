import json
import shutil

import numpy as np
import pytest

from tests.support.holstep import formula
from th2vec.formulas import Formulas
from th2vec.holstep.cache import load_dataset
from th2vec.ragged import Ragged
from th2vec.retrieval.index import RetrievalIndex, Vectors
from th2vec.retrieval.questions import Questions
from th2vec.retrieval.scoring import ranking_metrics
from th2vec.retrieval.shipped import NumpyRetriever
from th2vec.retrieval.uses import most_used, use_matrix, without_routine
from utils.train.loops import evaluate, predict
from utils.train.task import Shard


def test_the_retriever_ranks_a_goals_lemmas_first(retriever):
    task = retriever.task
    metrics = evaluate(task, "test").metrics
    assert metrics["examples"] == 20
    assert min(metrics["mrr"], metrics["network_mrr"]) > 0.95
    answer = next(predict(task, task.batches("test", 0, Shard(), 0)))
    proof = task.proofs("test")[0]
    assert set(answer["lemmas"][:3]) == {task.data.names[used] for used in task.data.uses[proof]}


def test_no_proof_votes_in_its_own_split(retriever):
    task = retriever.task
    for split, voters in ("train", 72), ("validation", 90), ("test", 100):
        *_, ranking = task.batches(split, 0, Shard(), 0)
        uses = np.expm1(4 * ranking.signals.popularity).sum(axis=1)
        np.testing.assert_allclose(uses, 3 * voters, rtol=1e-4)


def test_numpy_computes_what_torch_does(retriever):
    task, ours = retriever.task, NumpyRetriever(retriever.folder / "model.bundle")
    formulas = task.cut(task.data.statements)
    for one, other in zip(ours.towers(formulas), task.towers(formulas), strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4)
    signals = next(task.batches("test", 0, Shard(), 0)).signals
    assert not np.allclose(task.blended(signals), 4 * signals.network)
    np.testing.assert_allclose(ours.blended(signals), task.blended(signals), atol=1e-4)


def test_recall_is_the_share_of_a_goals_lemmas_and_ties_do_not_flatter():
    scores, offered = np.zeros((2, 30)), np.ones((2, 30), bool)
    scores[0], offered[0, 0] = -np.arange(30), False
    wanted = np.zeros((2, 30), bool)
    wanted[0, [2, 10, 11, 29]] = wanted[1, 19] = True
    metrics = ranking_metrics(scores, offered, wanted)
    assert metrics["recall_at_10"] == (0.5, 2)
    assert metrics["hit_at_10"] == (1, 2)
    assert metrics["mrr"] == (pytest.approx(1 / 2 + 1 / 20), 2)


def test_a_goal_sees_neither_its_own_name_nor_later_theorems(toy, tmp_path):
    folder = shutil.copytree(toy, tmp_path / "data")
    circular = f"N FA\n{formula('C', ['fa'])}D FA\n{formula('A', ['fa'])}"
    (folder / "test" / "circular").write_text(circular)
    order = ["FA", "GOAL_100", "FB", "FC", "FD", "FE", "FF", "FG", "FH"]
    (folder / "theorems.jsonl").write_text("".join(json.dumps({"name": n}) + "\n" for n in order))
    data = load_dataset(folder, tmp_path)
    questions = Questions(data, np.flatnonzero(~data.is_test), common=0, routine=True)
    proofs = np.array([list(data.conjectures).index(data.names.index(n)) for n in order[:2]])
    visible = questions.visible(proofs, np.array([data.names.index(name) for name in order]))
    assert visible.tolist() == [[False] * 9, [True] + [False] * 8]
    assert proofs[0] not in questions.asked_by(proofs)


def test_only_visible_theorems_vote_and_new_constants_match():
    theorems = Formulas.of([["cnew/1", "f0/0"], ["cold/1", "f0/0"], ["c~/1", "cnew/1", "f0/0"]])
    index = RetrievalIndex(theorems, use_matrix(Ragged.of([[], [], [1]]), 3))
    vectors = Vectors(np.ones((3, 1)), np.ones((3, 1)), np.zeros(3))
    goals, visible = theorems.take(np.array([2, 2])), np.array([[1, 1, 1], [1, 1, 0]], bool)
    signals = index.signals(goals, np.ones((2, 1)), vectors, visible)
    for votes in signals.votes, signals.fitted_votes, signals.popularity:
        assert (votes > 0).tolist() == [[False, True, False], [False] * 3]
    np.testing.assert_allclose(signals.constants_in_goal[0], [1, 0, 1], atol=1e-4)


def test_a_use_is_routine_only_among_its_companions():
    procedure, others = [[0, 1, 2, 3]] * 30, [[4]] * 25 + [[0, 5]] + [[]] * 144
    uses = use_matrix(Ragged.of(procedure + others), 6)
    assert without_routine(uses).sum(axis=0).tolist() == [1, 0, 0, 0, 25, 1]


def test_a_small_library_keeps_most_of_its_lemmas():
    uses = use_matrix(Ragged.of([list(range(20)), [7, 3], [7]]), 20)
    assert most_used(uses, 50).tolist() == [7, 3]
    assert most_used(uses, 1).tolist() == [7]
