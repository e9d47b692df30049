"""What a run keeps, and what it moves aside, so that no model is lost."""

import json
import shutil

import pytest
import torch

from tests.support.learning import Squares, run_of
from utils.config import Config, Schema
from utils.errors import InputError
from utils.train.callbacks import EveryBatches
from utils.train.checkpoint import Checkpoint, thinned
from utils.train.fitting import fit
from utils.train.run import Limits, Run
from utils.train.weights import weights_of

EVERY_STEP = {"checkpoint_seconds": 1e-9, "validation_share": 0}


def saved_steps(run):
    return sorted(Checkpoint.read(path).steps for path in run.checkpoints.paths("latest"))


def test_the_history_is_bounded_and_has_a_checkpoint_of_every_age():
    kept = {}
    for now in range(1, 5000):
        kept = {f"{now}": now} | kept
        names = {*list(kept)[:2], *thinned(kept, now)}
        kept = {name: step for name, step in kept.items() if name in names}
        assert len(kept) <= 10
        ages = [now - step for step in kept.values()]
        for youngest in now / 64, now / 16, now / 4:
            assert now < 200 or any(youngest <= age <= 4 * youngest for age in ages)


def test_the_checkpoints_of_the_last_five_starts_stay(tmp_path):
    for steps in 103, 104, 105, 106, 107, 108:
        fit(run_of(tmp_path, **EVERY_STEP), Limits(steps=steps))
    for _ in range(6):  # These take no step.
        fit(run_of(tmp_path, **EVERY_STEP), Limits(steps=108))
    fit(run := run_of(tmp_path, **EVERY_STEP, learning_rate=100), Limits(steps=220))
    assert set(saved_steps(run)) >= {104, 105, 106, 107, 108, 219, 220}
    assert len(saved_steps(run)) <= 15


def test_the_weights_before_an_edit_stay_with_their_config(tmp_path):
    run, before = run_of(tmp_path, validation_share=0), {}

    def ruin(learner):
        if learner.steps == 37:
            before.update(weights_of(learner.task))
            edit = {"task_learning_rate": 100, "task_checkpoint_seconds": 1e-9}
            learner.edit(run.config.taking("live", edit))

    fit(run, Limits(steps=150), [EveryBatches(1, ruin)])
    kept = Checkpoint.read(run.checkpoints.path_of("latest", 1, 37))
    torch.testing.assert_close(kept.weights, before, rtol=0, atol=0)
    assert kept.config["task_learning_rate"] == 0.02


def test_a_new_run_moves_aside_the_results_of_one_whose_checkpoints_are_gone(tmp_path):
    fit(old := run_of(tmp_path), Limits(steps=9))
    results = {name: (old.folder / name).read_bytes() for name in ("model.bundle", "metrics.csv")}
    shutil.rmtree(old.checkpoints.folder)
    assert fit(run_of(tmp_path), Limits(steps=1))["resumed_from"] == 0
    (aside,) = tmp_path.glob("squares-*")
    assert {name: (aside / name).read_bytes() for name in results} == results
    assert len(list(old.tensorboard.iterdir())) == len(list((aside / "tensorboard").iterdir())) == 1


def test_two_runs_that_take_turns_in_one_folder_keep_both_bundles(tmp_path):
    for saves, steps in ("a", 5), ("b", 3), ("a", 6), ("a", 7):
        fit(run_of(tmp_path, save_dir=str(tmp_path / saves)), Limits(steps=steps))
    bundles = tmp_path.glob("squares*/model.bundle")
    assert len({Checkpoint.read(path).identity.run_id for path in bundles}) == 2
    assert len(list(tmp_path.glob("squares-*"))) == 2


def test_a_start_that_failed_at_once_leaves_nothing_to_move(tmp_path):
    with pytest.raises(ZeroDivisionError):
        fit(run_of(tmp_path), Limits(), [EveryBatches(1, lambda _: 1 / 0)])
    fit(run_of(tmp_path), Limits(steps=1))
    assert not list(tmp_path.glob("squares-*"))


def test_fresh_takes_along_what_other_commands_made_from_the_weights(tmp_path):
    fit(run := run_of(tmp_path), Limits(steps=1))
    made = "evaluations/a.json", "theorems.embeddings", "tensorboard/projector/tensor.tsv"
    for name in made:
        (run.folder / name).parent.mkdir(exist_ok=True)
        (run.folder / name).touch()
    fit(run_of(tmp_path), Limits(steps=1), fresh=True)
    (aside,) = tmp_path.glob("squares-*")
    assert [(run.folder / name).exists() for name in made] == [False] * 3
    assert [(aside / name).exists() for name in made] == [True] * 3


def test_a_bundle_replaces_only_an_earlier_one_of_its_run(tmp_path, processes):
    for folder in "runs", "other":
        fit(run := run_of(tmp_path / folder), Limits(steps=1))
    bundle = "iota_train", "--task=tests.support.learning:Squares", "--bundle"
    for _ in range(2):
        processes.run(*bundle, "mine.bundle")
    own_checkpoint = run_of(tmp_path / "runs").checkpoints.paths("latest")[0]
    for precious in own_checkpoint, run.folder / "model.bundle":
        content = precious.read_bytes()
        assert "is no bundle of this run" in processes.fails_with(*bundle, precious)
        assert precious.read_bytes() == content


def test_a_fixed_key_that_is_not_stated_is_the_runs_but_not_after_fresh(tmp_path):
    fit(run_of(tmp_path, noise=0.2, optimizer="sgd"), Limits(steps=2))
    resumed = run_of(tmp_path)
    assert fit(resumed, Limits(steps=3))["resumed_from"] == 2
    assert (resumed.task.settings.noise, resumed.task.settings.train.optimizer) == (0.2, "sgd")
    with pytest.raises(InputError, match=r"task_noise: 0\.2 -> 0\.0"):
        fit(run_of(tmp_path, noise=0.0), Limits(steps=4))
    fit(new := run_of(tmp_path), Limits(steps=1), fresh=True)
    assert new.check_stored().identity.fixed["task_optimizer"] == "adam"


def test_the_manuals_recipe_takes_a_config_with_the_roles_keys(tmp_path):
    keys = {"run_dir": str(tmp_path), "task_iota_max_staleness": 3}
    (path := tmp_path / "config.json").write_text(json.dumps(keys))
    run = Run(Squares, Config.load(Schema("task", Squares.settings_class), path))
    assert (fit(run, Limits(steps=1))["steps"], run.iota.max_staleness) == (1, 3)
