"""Tests the parts that the pages are made from, without a server."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from prooftrace.algorithms import ALGORITHMS
from prooftrace.commands.data import SCHEMA
from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.statements import core_statements
from prooftrace.hol.parser import ParseError
from prooftrace.hol.printer import Printer
from prooftrace.learn.trained import prover_of
from prooftrace.models.prover import Prover
from prooftrace.models.reader import Reader
from prooftrace.models.settings import ModelSettings
from prooftrace.models.term_graph import vocabulary_of
from prooftrace.problems.problem import Problem
from prooftrace.search.best_first import BestFirst
from prooftrace.search.contract import Budget
from prooftrace.search.mcts import Mcts
from prooftrace.viewer.absence import why_absent
from prooftrace.viewer.curves import MAX_POINTS
from prooftrace.viewer.events import History
from prooftrace.viewer.finder import RunFinder
from prooftrace.viewer.jobs import Jobs, NotReadyError
from prooftrace.viewer.maps.goals import read_goal
from prooftrace.viewer.maps.prover_vectors import goal_vectors
from prooftrace.viewer.maps.space import EmbeddingSpace, MapTheorem
from prooftrace.viewer.projections import FORMAT, Pca, write_tsne
from prooftrace.viewer.scorings import RecordingPolicy
from prooftrace.viewer.walk import Walker
from prooftrace.viewer.weights import SHIPPED_POLICY
from utils.config import Config
from utils.errors import InputError
from utils.train.summaries.event_writer import EventWriter


@pytest.fixture(scope="module")
def prover():
    return prover_of(ALGORITHMS, *SHIPPED_POLICY.read())


def space_of(names, vectors):
    return EmbeddingSpace(
        [MapTheorem(name, "|- T", "", [], []) for name in names], np.array(vectors), "", None
    )


def test_neighbours_are_those_of_the_slow_and_obvious_search():
    vectors = np.random.default_rng(0).normal(size=(200, 9)) * np.arange(1, 201)[:, None]
    space = space_of(map(str, range(200)), vectors)

    def cosine(other):
        return vectors[7] @ vectors[other] / math.hypot(*vectors[7]) / math.hypot(*vectors[other])

    found = space.theorem("7")["neighbours"]
    assert [n["number"] for n in found] == sorted(range(200), key=cosine, reverse=True)[1:11]
    assert found[3]["cosine"] == pytest.approx(cosine(found[3]["number"]), abs=1e-5)


def test_pca_agrees_with_scikit_learn():
    from sklearn.decomposition import PCA

    vectors = np.random.default_rng(0).normal(size=(100, 6)) * [1, 5, 2, 9, 1, 1] + 3
    assert abs(Pca(vectors)(vectors)) == pytest.approx(abs(PCA(2).fit_transform(vectors)))


@pytest.mark.parametrize("vectors", [[[1.0]], [[0.0, 0.0]] * 5, np.eye(4)])
def test_a_tiny_or_flat_space_has_both_projections(vectors, tmp_path):
    space = space_of(["A"] * len(vectors), vectors)
    write_tsne(space.pca(space.vectors, 50), tmp_path / "out")
    for points in (space.points()["pca"], FORMAT.read(tmp_path / "out").arrays["points"]):
        assert np.isfinite(points).sum() == 2 * len(vectors)


def test_a_name_that_comes_again_can_still_be_selected():
    space = space_of(["A", "A~1", "A", ""], np.eye(4))
    assert [space.theorem(name)["number"] for name in space.points()["names"]] == [0, 1, 2, 3]


def test_vectors_of_a_diverged_run_are_refused():
    with pytest.raises(InputError, match="diverged"):
        space_of("AB", [[1.0], [math.nan]])


def test_a_search_finds_names_constants_and_symbols():
    entries = [
        MapTheorem("REAL_ADD_SYM", "|- !x y. x + y = y + x", "", ["!", "=", "real_add"], []),
        MapTheorem("ADD_SYM", "|- !m n. m + n = n + m", "", ["!", "=", "+"], []),
        MapTheorem("ONE", "|- 1 = SUC 0", "", ["=", "NUMERAL", "BIT1", "_0", "SUC"], []),
    ]
    space = EmbeddingSpace(entries, np.eye(3), "", None)

    def found(query):
        return [theorem["name"] for theorem in space.search(query)["first"]]

    assert found("add_sym") == found("+") == ["ADD_SYM", "REAL_ADD_SYM"]
    assert (found("SUC"), found("+ real"), found("x"), found(" ")) == (
        ["ONE"],
        ["REAL_ADD_SYM"],
        [],
        [],
    )
    assert [entry.main_constant for entry in entries] == ["real_add", "+", "SUC"]


@pytest.mark.parametrize(
    ("text", "is_goal"),
    [
        ("!m n. m + n = n + m", True),
        ("m + n", True),
        ("x=x", True),
        ("1 + 1 = 2", True),
        ("|- T", True),
        ("n", False),
        ("numseg +", False),
        ("<= real_abs", False),
        ("NUMSEG_LREC~1", False),
    ],
)
def test_a_goal_is_told_from_a_search(text, is_goal):
    entry = MapTheorem("NUMSEG_LREC~1", "|- !m n. m <= n ==> m + 1 = n", "", ["+", "="], [])
    found = EmbeddingSpace([entry], np.eye(1), "", None).search(text)
    assert found["is_goal"] == is_goal
    assert not (is_goal and found["matches"])


def test_hypotheses_before_a_turnstile_are_refused_at_the_turnstile():
    with pytest.raises(ParseError, match=r"column 3, .* write them with ==>"):
        read_goal("p |- p", core_statements())


def test_a_polymorphic_goal_has_its_theorems_vector_under_a_treelstm():
    core = core_statements()
    prover = Prover(ModelSettings(embedder="treelstm"), vocabulary_of(core.theory)).eval()
    for name in ("LENGTH_APPEND", "MAP_APPEND", "o_THM"):
        goal = frozenset(), read_goal(core.show(name).removeprefix("|- "), core).term
        own, theorems = goal_vectors(prover, [goal, core.theorems[name].sequent])
        assert own == pytest.approx(theorems, abs=1e-6)


@pytest.mark.slow
def test_each_theorem_without_a_problem_gets_its_own_reason(problems):
    def reason(name):
        assert name not in problems.entries
        return why_absent(name, problems.entries, BUNDLED)

    assert "before CARD_SUBSET in sets.ml" in reason("CARD_SUBSET/1")
    assert "is a definition" in reason("T_DEF/1")
    assert "no theorem named ADD_SIM" in reason("ADD_SIM/1")
    assert "that proof is TRUTH/1" in reason("TRUTH/2")
    assert "ends in the number" in reason("ADD_SYM")


@pytest.mark.slow
def test_best_first_is_shown_taking_the_best_of_what_it_saw(problems, prover):
    problem, policy = problems["LT_TRANS/1"], RecordingPolicy(prover)
    result = BestFirst()(problem, policy, Budget(200))
    assert result.applied == BestFirst()(problem, prover.follow, Budget(200)).applied
    walker = Walker(problem, problems.notation, prover)
    rows = walker.page(result, policy)["found"]
    assert any(row["scored_at"] < index for index, row in enumerate(rows))
    for index, row in enumerate(rows):
        scoring = policy.scorings_of(result.applied)[row["scored_at"]]
        least = scoring.priors.max() * math.exp(-BestFirst().tuning.margin)
        assert row["chance"] >= (scoring.priors.max() if row["scored_at"] == index else least)


def test_without_a_term_embedder_statements_of_one_shape_are_near(prover):
    theorems = core_statements().theorems
    names = "ADD_SYM", "REAL_MUL_SYM", "LT_TRANS", "REAL_LE_TRANS"
    vectors = goal_vectors(prover, [theorems[name].sequent for name in names])
    space = space_of(names, vectors - vectors.mean(axis=0))
    assert [space.theorem(name)["neighbours"][0]["number"] for name in names] == [1, 0, 3, 2]


def test_a_treelstms_vector_is_what_its_reader_makes_of_the_goal():
    core = core_statements()
    prover = Prover(ModelSettings(embedder="treelstm"), vocabulary_of(core.theory)).eval()
    goals = [core.theorems[name].sequent for name in ("ADD_SYM", "LENGTH_APPEND", "TRUTH")]
    seen, reader = [], prover.reader
    assert isinstance(reader, Reader)
    hook = reader.statement.register_forward_hook(lambda _, __, out: seen.append(out[0].detach()))
    for goal in goals:
        reader([reader.transcript(Problem("", goal, [], [], [], []), [], [])])
    hook.remove()
    assert goal_vectors(prover, goals) == pytest.approx(np.stack(seen), abs=1e-4)


@pytest.mark.slow
def test_a_page_has_the_kernels_theorems_and_the_searchs_own_tree(problems, prover):
    problem = problems["REAL_MUL_RZERO/1"]
    policy = RecordingPolicy(prover)
    result = Mcts()(problem, policy, Budget(200))
    page = Walker(problem, problems.notation, prover).page(result, policy)
    printer, texts = Printer(problems.notation), page["theorems"]
    for side, steps in (("recorded", problem.proof), ("found", result.applied)):
        shown = [texts[row["theorem"]] for row in page[side]]
        assert shown == [printer.sequent(theorem) for theorem in problem.replay(steps)]
        for row in page[side]:
            chances = [candidate["chance"] for candidate in row["candidates"]]
            assert chances == sorted(chances, reverse=True)
            assert 0 < row["chance"] <= chances[0] <= sum(chances) < 1.0001
    assert sum(row["needed"] for row in page["found"]) == len(result.proof)
    assert page["found"][0]["value"] == pytest.approx(result.tree[0].value)
    assert [row["visits"] for row in page["tree"]] == [node.visits for node in result.tree]
    assert texts[page["tree"][-1]["theorem"]] == page["goal"]


def test_curves_are_followed_through_half_a_record_a_resumption_and_a_fresh_start(tmp_path):
    history = History()

    def losses():
        history.catch_up(sorted(tmp_path.iterdir()))
        return history.curves().get("train/loss")

    first = EventWriter(tmp_path, "line", 0, {})
    for step in (1, 2, 3):
        first.plot({"train/loss": step, "train/broken": math.nan}, step)
        first.note("config/rate", f"rate: {step}", step)
    first.plot({"train/loss": 4}, 4)
    (path,) = tmp_path.iterdir()
    path.write_bytes((whole := path.read_bytes())[:-9])
    assert losses() == [[1, 2, 3], [1, 2, 3]]
    path.write_bytes(whole)
    assert losses() == [[1, 2, 3, 4], [1, 2, 3, 4]]
    EventWriter(tmp_path, "line", 2, {}).plot({"train/loss": 30}, 3)
    assert losses() == [[1, 2, 3], [1, 2, 30]]
    assert (history.edits, list(history.curves())) == (
        [(1, "rate: 1"), (2, "rate: 2")],
        ["train/loss"],
    )
    for path in list(tmp_path.iterdir()):
        path.unlink()
    assert (losses(), history.edits, history.step) == (None, [], 0)


def test_a_long_curve_is_thinned_to_means_and_keeps_its_last_point(tmp_path):
    curves, history = EventWriter(tmp_path, "line", 0, {}), History()
    for step in range(1, 1001):
        curves.plot({"loss": 2 * step}, step)
    history.catch_up(list(tmp_path.iterdir()))
    steps, values = history.curves()["loss"]
    assert (len(steps), steps[-1], values) == (MAX_POINTS, 1000, [2 * step for step in steps])


def test_slow_work_is_done_once_and_a_failure_is_tried_again():
    jobs, gate, outcomes = Jobs(2), threading.Event(), [InputError("not yet"), "done"]

    def work():
        gate.wait()
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    def result():
        while True:
            try:
                return jobs.result("key", pool, "working", work)
            except NotReadyError:
                gate.set()

    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(InputError, match="not yet"):
            result()
        assert result() == result() == "done"


@pytest.mark.parametrize("name", ["toy", "toy-fold-2", "toy-fold-2-20260101-120000-77"])
def test_a_run_is_listed_also_if_it_is_a_fold_or_was_moved_aside(tmp_path, name):
    EventWriter(tmp_path / name / "tensorboard", "toy", 0, {})
    runs = RunFinder(Config.load(SCHEMA, None, {"run_dir": str(tmp_path)})).runs()
    assert [(run.name, run.task) for run in runs.values()] == [(name, "toy")]


@pytest.mark.parametrize(("name", "inside"), [("toy", ""), ("toy-fold-2", "fold-2")])
def test_a_run_is_listed_whose_curves_lie_in_a_named_folder(tmp_path, name, inside):
    (tmp_path / "runs" / name / "logs").mkdir(parents=True)
    EventWriter(tmp_path / "curves" / inside, "toy", 0, {})
    places = {"run_dir": str(tmp_path / "runs"), "tensorboard_log_dir": str(tmp_path / "curves")}
    runs = RunFinder(Config.load(SCHEMA, None, places)).runs()
    assert [(run.name, len(run.event_files)) for run in runs.values()] == [(name, 1)]
