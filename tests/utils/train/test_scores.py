"""A score belongs to the weights and the data that it names."""

import os
import random
import time

import pytest

from tests.support.learning import Squares, SquaresSettings, run_of
from tests.support.toy import Line
from utils.config import live
from utils.errors import InputError
from utils.train.checkpoint import find_checkpoint
from utils.train.dataset import fingerprints
from utils.train.fitting import fit
from utils.train.run import Limits

EVALUATE = "iota_train", "--task=tests.support.learning:Squares", "--evaluate", "--json"


def rows(path, numbers):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{number}\n" for number in numbers))
    return str(path)


@pytest.mark.parametrize(
    ("scale", "rate", "best_step"), [(1e-6, 5, 40), (1e6, 0.01, 44)], ids=["worse", "better"]
)
def test_the_best_is_chosen_on_one_scale_after_the_loss_is_rescaled(
    tmp_path, scale, rate, best_step
):
    before = fit(run_of(tmp_path, Line, learning_rate=0.01), Limits(steps=40))["best"]
    run = run_of(tmp_path, Line, scale=scale, learning_rate=rate, validation_epochs=0)
    best = fit(run, Limits(steps=44))["best"]
    assert best["step"] == find_checkpoint(run.folder / "model.bundle")[1].steps == best_step
    assert 0.5 < best["score"] / (before["score"] * scale) < 1.0001


def test_patience_is_not_spent_by_a_rescaled_loss(tmp_path):
    keys = {"learning_rate": 0.001, "patience": 2}
    fit(run_of(tmp_path, Line, **keys), Limits(epochs=2))
    assert fit(run_of(tmp_path, Line, scale=100, **keys), Limits(epochs=6))["epochs"] == 6


@pytest.fixture
def mine(tmp_path):
    """A run on the user's own files."""
    keys = {
        "train_files": [rows(tmp_path / "train.csv", range(100, 140))],
        "test_files": [rows(tmp_path / "test.csv", [7, 9])],
    }
    fit(run_of(tmp_path / "runs", **keys), Limits(steps=1))
    return keys


def test_evaluating_takes_the_runs_own_files_where_none_are_named(processes, mine):
    scores = processes.run(*EVALUATE, "--split=all").json
    assert (scores["test"]["input"], scores["validation"]["examples"]) == (8, 4)


def test_a_bundle_is_not_scored_on_made_data_that_it_never_saw(processes, mine):
    bundle = "--load_dir=runs/squares/model.bundle"
    assert "name the data in task_test_files" in processes.fails_with(*EVALUATE, bundle)
    named = processes.run(*EVALUATE, bundle, '--set=task_test_files=["test.csv"]')
    assert named.json["test"]["input"] == 8


def test_a_validation_split_is_never_drawn_anew(processes, tmp_path, mine):
    validation = *EVALUATE, "--split=validation"
    refusal = processes.fails_with(*validation, "--set=task_validation_share=0.5")
    assert "trained with task_validation_share 0.1" in refusal
    rows(tmp_path / "train.csv", range(100, 141))
    assert "may hold their training examples" in processes.fails_with(*validation)
    assert processes.run(*EVALUATE).json["test"]["input"] == 8
    held_out = processes.run(*validation, '--set=task_validation_files=["test.csv"]')
    assert held_out.json["validation"]["input"] == 8


def test_a_folders_fingerprint_is_of_the_files_that_are_read(tmp_path, monkeypatch):
    def fingerprint():
        return run_of(tmp_path, train_files=[str(tmp_path / "data")]).identity.data_hash

    monkeypatch.setattr(fingerprints, "_SETTLED_SECONDS", 0)  # So the cache is in use.
    rows(tmp_path / "data/a.csv", [1, 2])
    rows(tmp_path / "elsewhere/b.csv", [3, 4])
    (tmp_path / "data/linked").symlink_to(tmp_path / "elsewhere")
    seen = [fingerprint()]
    for unread in "notes.txt", ".ipynb_checkpoints/a.csv", "__MACOSX/a.csv":
        rows(tmp_path / "data" / unread, [5])
    assert fingerprint() == seen[0]
    for read in "data/a.csv", "elsewhere/b.csv":
        time.sleep(0.02)  # A file's times move in ticks.
        before = (tmp_path / read).stat()
        rows(tmp_path / read, [8, 9])
        os.utime(tmp_path / read, ns=(before.st_atime_ns, before.st_mtime_ns))
        seen.append(fingerprint())
    assert len(set(seen)) == 3


def test_a_file_that_read_opens_beside_the_listed_ones_counts(tmp_path):
    class Shifted(Squares):
        def read(self, source):
            return [x + float((source / "shift").read_text()) for x in super().read(source)]

    rows(tmp_path / "data/a.csv", [1, 2])
    seen = set()
    for shift in 1, 2:
        rows(tmp_path / "data/shift", [shift])
        seen.add(run_of(tmp_path, Shifted, train_files=[str(tmp_path / "data")]).identity.data_hash)
    assert len(seen) == 2


class DrawnSettings(SquaresSettings):
    count: int = live(10, "Rows that are made.")


class Drawn(Squares):
    settings_class = DrawnSettings

    def make_source(self, split, path):
        rows(path, [random.SystemRandom().random() for _ in range(self.settings.count)])


def test_made_data_follows_the_settings_and_the_code_that_it_depends_on(tmp_path):
    class Redrawn(Drawn):
        def make_source(self, split, path):
            rows(path, [1, 2, 3])

    def made(task_class=Drawn, **keys):
        return list(run_of(tmp_path, task_class, validation_share=0, **keys).task.examples("train"))

    first = made()
    assert made(learning_rate=1, seed=3) == first
    assert len(made(count=20)) == 20
    assert made(noise=0.5) != first
    assert made(Redrawn) == [1, 2, 3]
    assert made() == first


def test_a_run_does_not_resume_on_made_data_of_other_settings(tmp_path):
    fit(run_of(tmp_path, Drawn), Limits(steps=1))
    with pytest.raises(InputError, match="on other data"):
        fit(run_of(tmp_path, Drawn, count=20), Limits(steps=2))
    assert fit(run_of(tmp_path, Drawn), Limits(steps=2))["resumed_from"] == 1
