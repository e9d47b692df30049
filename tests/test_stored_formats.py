"""Files that earlier versions wrote still open, whole. See fixtures/README.md."""

import csv
import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch

from prooftrace.formats.library import load_library
from prooftrace.formats.statements import Statements
from prooftrace.hammer import batch
from prooftrace.hammer.traces.saved import SavedSearch
from prooftrace.hol.printer import Printer
from prooftrace.problems.dataset.problem_set import Part, ProblemSet, write_problems
from prooftrace.search.report import Report
from prooftrace.viewer import projections
from prooftrace.viewer.scenarios import Scenarios
from sat.generating import provide
from sat.settings import FormulaSettings
from tests.support.cast import Cast, rounds
from tests.support.declared_formats import declared_formats, envelopes_in
from tests.support.learning import config_of, run_of
from tests.support.old_run import Doubling
from tests.support.toy import Acting, Line, LineSettings
from th2vec.dataset import Dataset
from th2vec.embeddings import Embeddings
from th2vec.tasks.base import _VOCABULARY
from utils.config import Config, Schema
from utils.errors import InputError
from utils.iota import messages
from utils.iota.status import StatusReader
from utils.iota.syn import Syn
from utils.iota.workers import Ack
from utils.ppo.episodes import Episode
from utils.results.history import Edit
from utils.results.runs import read_run
from utils.results.sweeps import read_sweep
from utils.sync.broadcast import Broadcast, BroadcastReader
from utils.sync.directory import SyncDirectory
from utils.train.bundle import load_bundle
from utils.train.checkpoint import Checkpoint
from utils.train.fitting import fit
from utils.train.mirroring import fetch
from utils.train.rollouts import KeepBest, Record, RolloutStore, UseOnce
from utils.train.run import Limits

FIXTURES = Path(__file__).with_name("fixtures")
OPENED = set()

THEOREMS = [
    "T_DEF", "TRUTH", "AND_DEF", "IMP_DEF", "FORALL_DEF", "EXISTS_DEF", "OR_DEF", "F_DEF",
    "NOT_DEF", "EXISTS_UNIQUE_DEF", "_FALSITY_", "EQ_REFL",
]  # fmt: skip
WEIGHTS = {1: [0.2440, 0.5556, -0.2265], 2: [0.2407, 0.5506, -0.2264]}


def opens(pattern):
    """The test gets a copy of each such fixture as `stored`."""
    OPENED.update(paths := sorted(FIXTURES.glob(pattern)))
    return pytest.mark.parametrize("stored", paths, ids=lambda path: path.name, indirect=True)


@pytest.fixture
def stored(request, tmp_path):
    copy = shutil.copytree if request.param.is_dir() else shutil.copy
    return copy(request.param, tmp_path / request.param.name)


def version_of(path):
    return int(path.stem.rpartition("-")[2])


def moved(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    return path.rename(target)


def test_every_version_of_every_format_has_a_fixture_that_is_opened():
    declared = declared_formats()
    wanted = {(name, version + 1) for name in declared for version in range(declared[name])}
    held = {claim for path in OPENED for claim in envelopes_in(path)}
    in_json = {
        "evaluation": ("evaluation-*.json", "version"),
        "mirror": ("*/mirror.json", "version"),
        "results": ("results-*/results.json", "version"),
        "sweep": ("sweep-*/sweep.json", "version"),
        "recipe": ("*/recipe.json", "version"),
        "scenario": ("*/scenario.json", "version"),
        "sync directory": ("*/run.json", "format"),
    }
    for name, (pattern, key) in in_json.items():
        held |= {(name, json.loads(path.read_text())[key]) for path in FIXTURES.glob(pattern)}
    held.add(("results", read_run(FIXTURES / "run-1").results.version))
    assert held == wanted
    assert {path for path in FIXTURES.iterdir() if re.search(r"-\d", path.name)} == OPENED


@opens("corpus-*")
def test_a_corpus_replays(stored):
    library = load_library(stored)
    assert [named.name for named in library.named] == THEOREMS
    last = library.named[-1]
    assert library.theorems[last.step] == last.statement
    assert Printer(library.notation).sequent(last.statement, last.binder_names) == "|- !x. x = x"
    assert last.file == "theorems.ml"
    since_2 = (
        library.files,
        [named.name for named in library.named if named.background],
        [named.name for named in library.named if named.hidden],
        library.named[1].uses,
    )
    if version_of(stored) == 1:
        assert since_2 == ([], [], [], None)
    else:
        assert since_2 == (["Library/own.ml"], ["T_DEF"], ["_FALSITY_"], [0])


@opens("file-of-statements-*")
def test_statements_print_and_parse(stored):
    statements = Statements.read(stored)
    resting = {name: each.axioms for name, each in statements.theorems.items() if each.axioms}
    shown = {name: statements.show_axioms(axioms) for name, axioms in resting.items()}
    assert shown == ({} if version_of(stored) == 1 else {"HOLE": ["|- F"]})
    assert list(statements.theorems) == [*THEOREMS, *resting]
    assert statements.show("NOT_DEF") == "|- (~) = (\\p. p ==> F)"
    reflexive = statements.theorems["EQ_REFL"]
    assert (reflexive.file, set(reflexive.uses)) == ("theorems.ml", {"FORALL_DEF", "TRUTH"})
    assert reflexive.conclusion is statements.parser.term("!x:A. x = x")


def assert_has_the_two_problems(problems):
    assert problems.names("train") == ["TRUTH/1", "EQ_REFL/1"]
    truth, reflexive = (problems[name] for name in problems.names())
    assert truth.premise_names == ["T_DEF"]
    assert reflexive.premise_names == ["", "FORALL_DEF", "TRUTH"]
    assert truth.is_proved_by(truth.proof)
    assert reflexive.is_proved_by(reflexive.proof)


@opens("problem-set-*")
def test_problems_are_proved_by_their_proofs(stored):
    assert_has_the_two_problems(ProblemSet(stored))
    assert ProblemSet(stored).is_screened == (version_of(stored) > 1)


@opens("part-of-a-problem-set-*")
def test_a_part_joins_into_a_problem_set(stored, tmp_path):
    part, library = Part.read(stored), load_library(FIXTURES / "corpus-1.corpus")
    write_problems(tmp_path / "set", library, [part], dict.fromkeys(part.outlines, "train"))
    assert_has_the_two_problems(ProblemSet(tmp_path / "set"))


@opens("evaluation-3*")
def test_an_evaluation_of_whole_theorems_has_their_scripts(stored):
    report = Report.of(json.loads(stored.read_text()), stored)
    (outcome,) = report.outcomes
    assert (report.benchmark, report.origin.config["seconds"]) == ("library", 5.0)
    assert (outcome.theorem, outcome.file, outcome.proved) == ("twice.ml:TWICE_0", "twice.ml", True)
    assert "`twice 0 = 0`" in outcome.script


@opens("evaluation-[12]*")
def test_an_evaluations_proof_still_proves_its_problem(stored):
    report = Report.of(json.loads(stored.read_text()), stored)
    assert (report.benchmark, report.split, report.hinted) == ("standard", "all", True)
    assert (report.origin.weights, report.origin.training_steps) == ("shipped", 11000)
    (outcome,) = report.outcomes
    assert (outcome.problem, outcome.recorded_steps, outcome.proved) == ("EQ_REFL/1", 25, True)
    assert not outcome.timed_out
    problems = ProblemSet(FIXTURES / "problem-set-1.problems")
    assert problems[outcome.problem].is_proved_by(outcome.proof)


@opens("scenario-*")
def test_a_scenario_is_listed_with_its_search(stored, tmp_path):
    moved(stored, tmp_path / "scenarios/truth")
    (row,) = Scenarios(tmp_path).listing()["scenarios"]
    assert (row["spec"], row["held"], row["steps"]) == ({"problem": "TRUTH/1"}, True, 7)
    search = Scenarios(tmp_path).search("truth")
    assert (search["goal"], len(search["found"]), len(search["recorded"])) == ("|- T", 7, 7)


@opens("saved-search-*")
def test_a_saved_search_has_its_attempts_and_the_authors_proof(stored):
    search = SavedSearch.read(stored)
    assert (search.name, search.outcome, len(search.attempts)) == ("LENGTH_APPEND", "proved", 3)
    assert search.terms[search.subgoals[0].conclusion].startswith("!l m. LENGTH (APPEND l m) =")
    assert search.author.steps[0].tactic == "LIST_INDUCT_TAC"


@opens("projection-*")
def test_a_projection_has_its_points(stored):
    assert projections.FORMAT.read(stored).arrays["points"].tolist() == [[0, 1], [2, 3], [4, 5]]


@opens("outcome-of-a-goal-*")
def test_an_outcome_has_its_script(stored):
    outcome = batch.GoalOutcome(*batch.FORMAT.read(stored).header["outcome"])
    assert (outcome.seconds, outcome.budget, outcome.error) == (0.25, 30, None)
    assert outcome.script == "prove(`!n. n <= n`, ARITH_TAC)"


@opens("file-of-embeddings-*")
def test_embeddings_have_their_theorems(stored):
    read = Embeddings.read(stored)
    assert (read.names, read.files) == (["TRUTH", "T_DEF"], ["bool.ml", ""])
    assert (read.uses, read.constants) == ([["T_DEF"], []], [["T"], ["=", "T"]])
    assert (read.statements[0], read.weights) == ("|- T", "shipped")
    np.testing.assert_allclose(read.vectors, [[0.6, 0.8], [1, 0]])


@opens("holstep-cache-*")
def test_a_holstep_cache_has_its_proofs(stored):
    data = Dataset.read(stored)
    assert [data.names[theorem] for theorem in data.conjectures] == ["THIRD", "FIRST", "SECOND"]
    assert data.is_test.tolist() == [True, False, False]
    assert data.formulas[data.goals[1]] == ["c=/2", "cfa/1", "cfb/1", "f0/0", "f0/0"]
    assert [data.texts[theorem] for theorem in data.uses[1]] == ["((fa x) = x)", "((fb x) = x)"]
    assert [data.formulas[step][0] for step in data.steps.values] == ["c=/2", "c</2"] * 6
    assert data.useful.tolist() == [True, False] * 6
    assert data.index == [("FA", "f.ml", "fa x = x")]


@opens("vocabulary-*")
def test_a_vocabulary_has_its_tokens_and_features(stored):
    header = _VOCABULARY.read(stored).header
    assert header["tokens"][:4] == ["<end>/0", "<unknown>/0", "f0/0", "c=/2"]
    assert (len(header["features"]), header["features"][0]) == (16, 205278651)


@opens("recipe-*")
def test_a_recipe_makes_the_formulas_that_its_set_lacks(stored):
    lost = stored / "validation/0000000-sr-unsat.cnf"
    content = lost.read_bytes()
    lost.unlink()
    config = Config.load(Schema("sat", FormulaSettings), None, {"sat_dataset_dir": str(stored)})
    provide(config.section(FormulaSettings), ["train", "validation", "test"])
    assert lost.read_bytes() == content
    assert len(list(stored.rglob("*.cnf"))) == 6


@opens("checkpoint-*")
def test_a_checkpoint_or_a_bundle_gives_its_trained_task(stored):
    weight = load_bundle(Line, stored).modules["line"].weight
    assert weight[0].tolist() == pytest.approx(WEIGHTS[version_of(stored)], abs=1e-4)
    checkpoint = Checkpoint.read(stored)
    assert (checkpoint.steps, checkpoint.config["task_learning_rate"]) == (5, 0.05)
    since_2 = checkpoint.vocabularies, checkpoint.assets
    named = {"line.weight": ["sum"]}, {"unit": "é"}
    assert since_2 == (({}, {}) if version_of(stored) == 1 else named)


class Named(Line):
    """The Task of the checkpoints since version 2."""

    def vocabularies(self):
        return {"line.weight": ["sum"]}


@opens("checkpoint-*.safetensors")
def test_a_run_goes_on_from_its_checkpoint(stored, tmp_path):
    moved(stored, tmp_path / "line/checkpoints/latest-0001-000000005.safetensors")
    run = run_of(tmp_path, Line if version_of(stored) == 1 else Named)
    assert fit(run, Limits(steps=6))["resumed_from"] == 5
    assert run.check_stored().optimizer["all/0/step"] == 6


@opens("run-*")
def test_a_run_resumes_with_its_fixed_keys_its_made_data_and_its_older_hashes(stored, tmp_path):
    rows = (moved(stored, tmp_path / "doubling") / "data/train/rows.csv").read_text()
    bundled = load_bundle(Doubling, tmp_path / "doubling/model.bundle").modules["line"].weight
    run = run_of(tmp_path, Doubling)
    assert (run.task.settings.rows, fit(run, Limits(steps=3))["resumed_from"]) == (12, 3)
    assert run.task.modules["line"].weight.equal(bundled)
    with closing(Cast(tmp_path)) as cast:
        syn = cast(Syn, Doubling)
        rounds(2, cast(Ack, Doubling), syn)
        syn.close("stopped")
    assert syn.version == 5
    assert not list(tmp_path.glob("doubling-*"))
    (tmp_path / "doubling/data/train/rows.csv").write_text(rows.replace("\n", "0\n", 1)[1:])
    with pytest.raises(InputError, match="on other data"):
        fit(run_of(tmp_path, Doubling), Limits(steps=6))


@opens("mirror-*")
def test_a_run_comes_back_from_its_mirror_and_adds_to_its_records(stored, tmp_path):
    keys = {"mirror": str(moved(stored, tmp_path / "mirror/line").parent)}
    fetch(config_of(tmp_path / "runs", Line, **keys).section(LineSettings), Line.name)
    run = run_of(tmp_path / "runs", Line, **keys)
    assert json.loads((run.folder / "results.json").read_text())["steps"] == 5
    results = fit(run, Limits(steps=6))
    assert (results["resumed_from"], results["mirrored"]) == (5, True)
    with (run.folder / "metrics.csv").open() as file:
        assert {int(row["step"]) for row in csv.DictReader(file)} >= {5, 6}


@opens("results-*")
def test_results_give_the_edits_and_the_curves(stored):
    run = read_run(stored)
    assert run.results.edits == [Edit(step=2, key="task_scale", old=1.0, new=2.0)]
    assert run.curves()["validation/loss"][4] == run.results.best["score"]


@opens("sweep-*")
def test_a_sweep_lists_its_trials(stored):
    trials = [(trial.config, trial.seed) for trial in read_sweep(stored).trials]
    assert trials == [({"task_scale": 1.0}, 0), ({"task_scale": 2.0}, 0)]


@opens("rollout-2")
def test_a_rollout_has_its_arrays(stored):
    best, worst = RolloutStore(stored, KeepBest(2)).best("TRUTH/1")
    steps = best.data.pop("steps")
    assert (steps.dtype, steps.tolist()) == (np.int32, [[0, -1, -1, 0]])
    assert best == Record({"note": "é"}, "TRUTH/1", -1.0, 3)
    assert worst == Record(None, "TRUTH/1", -2.5, 3)


@opens("rollout-of-ppo-1")
def test_an_episode_that_was_stored_as_text_has_its_arrays(stored):
    (record,) = RolloutStore(stored, UseOnce()).take()
    episode = Episode.from_record(record.data)
    assert (episode.seen["states"].tolist(), episode.next_rows.tolist()) == ([1, 2, 8], [1, 2])
    assert (episode.actions.tolist(), episode.rewards.tolist()) == ([0, 1], [1, 2])
    assert np.exp(episode.log_probabilities) == pytest.approx([0.5, 0.25])


@opens("rollout-1")
def test_rollouts_are_found_by_their_key(stored):
    assert RolloutStore(stored, KeepBest(2)).best("TRUTH/1") == [
        Record({"steps": [[0, -1, -1, 0]]}, "TRUTH/1", -1.0, 3),
        Record(None, "TRUTH/1", -2.5, 3),
    ]


@opens("sync-directory-*")
def test_every_message_of_a_sync_directory_is_read(stored):
    directory = SyncDirectory(stored)
    status, run_id = StatusReader(directory).look().to_json(), directory.identity().run_id
    assert (status["task"], status["version"], status["updates_applied"]) == ("acting", 3, 3)
    assert [role["role"] for role in status["roles"]] == ["syn", "ack", "wrk", "tst"]
    weights = [Broadcast.read(directory, stamp) for stamp in directory.stamps()]
    assert [each.counters.applied for each in weights] == [3, 2, 1]
    updates = [messages.read_update(path) for path in sorted(directory.updates.iterdir())]
    assert [(origin.run_id, origin.version) for origin, _ in updates] == [(run_id, 2), (run_id, 3)]
    reports = [messages.WorkerReport.read(path) for path in directory.reports.iterdir()]
    (scored,) = (report for report in reports if report.evaluation)
    torch.testing.assert_close(scored.weights, weights[0].weights)
    assert any("made" in report.metrics for report in reports)
    (rollout,) = RolloutStore(directory.rollouts, Acting.retention).take()
    assert np.shape(rollout.data) == (8, 3)


@opens("sync-directory-*")
def test_a_syn_takes_over_a_sync_directory_and_applies_what_waits(stored, tmp_path):
    moved(stored, tmp_path / "acting/sync")
    syn = Cast(tmp_path)(Syn, Acting)
    rounds(3, syn)
    syn.close("stopped")
    newest = BroadcastReader(syn.run.directory).read_new()
    assert (newest.stamp, newest.counters.applied, newest.counters.rejected) == ((2, 4), 4, {})
