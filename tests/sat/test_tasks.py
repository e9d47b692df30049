import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sat.commands import sat_eval, sat_generate
from sat.settings import PREFIX, SETTINGS, SHIPPED, task_of
from sat.tasks.graph import GraphTask
from tests.support.formulas import CASES, FEW_PAIRS, holds
from utils.config import Config
from utils.errors import InputError
from utils.train import trials
from utils.train.assembly import load_task_class
from utils.train.bundle import load_bundle
from utils.train.checkpoint import Checkpoint
from utils.train.ensemble import vote
from utils.train.fitting import fit
from utils.train.loops import predict
from utils.train.run import Limits, Run, schema_of

SMALL = FEW_PAIRS | {
    "sat_max_variables": 12,
    "sat_solver_hidden_size": 16,
    "sat_solver_graph_rounds": 8,
    "sat_solver_graph_search_rounds": 20,
}
SR40 = {"sat_families": ["sr"], "sat_min_variables": 40, "sat_test_pairs": 16}


@pytest.fixture(autouse=True)
def one_job(monkeypatch):
    """Forking this process takes longer than making a few small formulas."""
    monkeypatch.setattr("sat.generating.usable_cores", lambda: 1)


def run_of(model, folder, **keys):
    (path := folder / "config.json").write_text(json.dumps(SMALL | keys | {"run_dir": str(folder)}))
    task_class = load_task_class(task_of(model))
    return Run(task_class, Config.load(schema_of(task_class), path))


@pytest.mark.parametrize(
    ("model", "design", "term", "rate", "steps"),
    [
        ("graph", "looped", "assignment", 0.01, 50),
        pytest.param("transformer", "looped", "assignment", 0.003, 200, marks=pytest.mark.slow),
        pytest.param("transformer", "clauses", "classifier", 0.01, 150, marks=pytest.mark.slow),
    ],
)
def test_a_model_learns_one_batch(model, design, term, rate, steps, call, tmp_path):
    keys = {"sat_families": ["ksat"], "sat_solver_learning_rate": rate}
    keys["sat_solver_transformer_design"] = design
    call(sat_generate, "--jobs=1", "--run_dir=.", **SMALL | keys)
    results = trials.overfit(run_of(model, tmp_path, **keys), steps, [])
    assert results["last"][term] < 0.6 * results["first"][term]


def test_training_makes_its_data_goes_on_under_iota_and_is_scored(processes, call):
    (processes.folder / "c.json").write_text(json.dumps(SMALL))
    assert processes.run("sat_train", "c.json", "--steps=2", "--json").json["steps"] == 2
    roles = "c.json", "--task", task_of("graph"), "--serial", "--steps=4", "--json"
    assert processes.run("iota_run", *roles).json["version"] == 4
    results = call(sat_eval, "--split=all", **SMALL)
    assert "runs/sat_graph/checkpoints" in results["weights"]
    assert (results["formulas"], results["train"]["formulas"]) == (6, 12)


def test_the_transformer_is_scored_and_solves_nothing(processes, call):
    keys = SMALL | {"sat_solver_model": "transformer"}
    with pytest.raises(InputError, match="no checkpoint; run sat_train first"):
        call(sat_eval, **keys)
    processes.run("sat_train", "config.json", "--steps=2", "--set=precision=bfloat16")
    same_data = FEW_PAIRS | {"sat_max_variables": 12}
    results = call(sat_eval, "--load_dir=runs/sat_transformer", **same_data)
    assert (results["model"], results["solved"]) == ("transformer", 0)
    assert results["accuracy"] == results["classifier_accuracy"]
    assert call(sat_eval, **FEW_PAIRS) == results  # With no model stated, the one that has a run.


def test_weights_are_evaluated_on_the_configs_data_and_not_their_own(processes, call):
    scored = call(sat_eval, **FEW_PAIRS, sat_max_variables=12)
    flags = "--evaluate", "--load_dir", SHIPPED, "--json"
    assert processes.run("sat_train", "config.json", *flags).json["test"] == scored["test"]


def test_a_run_has_the_formulas_of_its_settings_whatever_was_made_before(tmp_path):
    def formulas(folder, **keys):
        folder.mkdir(exist_ok=True)
        task = run_of("graph", folder, **keys).task
        return [list(example.formula.clauses()) for example in task.examples("train")]

    first = formulas(tmp_path)
    for key, value in ("sat_max_variables", 40), ("sat_train_pairs", 2), ("seed", 1):
        assert (
            first != formulas(tmp_path, **{key: value}) == formulas(tmp_path / key, **{key: value})
        )
    assert formulas(tmp_path) == first


def test_a_run_on_the_default_folders_set_of_another_seed_resumes_on_it(tmp_path):
    run_of("graph", tmp_path)
    first = run_of("graph", tmp_path, seed=1, sat_dataset_dir=str(tmp_path / "sat_data"))
    fit(first, Limits(steps=1))
    assert fit(run_of("graph", tmp_path, seed=1), Limits(steps=2))["resumed_from"] == 1
    fit(new := run_of("graph", tmp_path, seed=1), Limits(steps=1), fresh=True)
    assert new.identity.data_hash != first.identity.data_hash


def test_a_run_is_scored_on_its_own_recipe_unless_another_is_stated(tmp_path, call):
    fit(run_of("graph", tmp_path), Limits(steps=1))
    assert call(sat_eval, "--run_dir=.")["formulas"] == 6
    assert call(sat_eval, "--run_dir=.", sat_test_pairs=2)["formulas"] == 4
    with pytest.raises(InputError, match="nowhere: no checkpoint"):
        call(sat_eval, "--save_dir=nowhere")


def test_a_named_set_is_refused_for_a_key_that_is_set_even_to_its_default(call):
    call(sat_generate, "--jobs=1", "--split=test", **SMALL, sat_dataset_dir="small")
    assert call(sat_eval, sat_dataset_dir="small")["formulas"] == 6
    for flags, keys in (["--set=sat_max_variables=40"], {}), ([], {"sat_max_variables": 40}):
        with pytest.raises(InputError, match="made with sat_max_variables 12, not 40"):
            call(sat_eval, *flags, **keys, sat_dataset_dir="small")


def test_the_shipped_weights_solve_fresh_formulas(call):
    call(sat_generate, "--jobs=1", "--split=test", **SR40)
    results = call(sat_eval, **SR40)
    assert (results["weights"], results["formulas"]) == ("shipped", 32)
    assert min(results["accuracy"], results["solved"], results["classifier_accuracy"]) > 0.8
    assert (
        call(sat_eval, "--data=runs/sat_data", "--run_dir=elsewhere", "--load_dir=shipped")
        == results
    )
    assert not Path("elsewhere").exists()


def test_any_labelled_files_are_scored_and_one_too_large_counts_against(call):
    Path("own").mkdir()
    for name in "empty-formula", "empty-clause", "tautology", "split-clause":
        shutil.copy(CASES / f"{name}.cnf", "own")
    answers = "empty-formula", "tautology", "split-clause"
    rows = [*(f"{name}.cnf\tSAT\n" for name in answers), "empty-clause.cnf\tUNSAT\n"]
    Path("own/ANSWERS.tsv").write_text("".join(rows))
    assert call(sat_eval, "--data=own")["solved"] == 1
    results = call(sat_eval, "--data=own", sat_solver_graph_max_size=6)
    assert (results["formulas"], results["too_large"], results["solved"]) == (4, 1, 2 / 3)
    assert results["accuracy"] <= 3 / 4
    assert call(sat_eval, "--data=own/empty-clause.cnf")["solved"] is None
    with pytest.raises(InputError, match="leave out --split"):
        call(sat_eval, "--data=own", "--split=train")


def test_a_prediction_needs_no_label_and_keeps_the_variables_names(tmp_path):
    (tmp_path / "f.cnf").write_text("p cnf 9 2\n9 4 0\n-4 0\n")
    task = load_bundle(GraphTask, SHIPPED)
    (answer,) = predict(task, task.batches_from([tmp_path / "f.cnf"]))
    assert holds([[9, 4], [-4]], answer["assignment"])
    assert answer["satisfiable"] > 0.5


def test_the_shipped_weights_are_of_the_config_that_is_said_to_make_them():
    path, schema = Path(__file__).parents[2] / "configs/sat.json", schema_of(GraphTask)
    config, shipped = Config.load(schema, path), Checkpoint.read(SHIPPED).config
    ours = {key: value for key, value in shipped.items() if key.startswith("sat_")}
    assert ours.keys() >= config.stated.keys() - {"run_dir"}
    assert ours == {key: config.values[key] for key in ours}


def test_one_config_serves_both_models_but_a_mistyped_key_does_not(tmp_path):
    schemas = [schema_of(load_task_class(task_of(model))) for model in SETTINGS]
    (path := tmp_path / "c.json").write_text(
        json.dumps(schemas[0].defaults() | schemas[1].defaults())
    )
    for schema in schemas:
        assert Config.load(schema, path).stated.keys() == schema.keys.keys()
        for key in f"{PREFIX}_layers", "sat_pairs":
            with pytest.raises(InputError, match="unknown key"):
                Config.load(schema, None, {key: 1})


def test_the_commands_load_without_torch():
    check = "import sys, sat.commands; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_an_ensemble_gives_only_assignments_that_hold(call, tmp_path):
    call(sat_generate, "--jobs=1", "--split=test", sat_families=["colouring"], sat_test_pairs=6)
    members = [load_bundle(GraphTask, SHIPPED)] * 3
    files = sorted(tmp_path.glob("runs/sat_data/test/*-sat.cnf"))
    batches = list(members[0].batches_from(files))
    answers = zip(batches, vote(members, batches), strict=True)
    found = [
        (example, answer["assignment"]) for [example], answer in answers if answer["assignment"]
    ]
    assert found
    for example, assignment in found:
        assert all(set(clause) & set(assignment) for clause in example.formula.clauses())
