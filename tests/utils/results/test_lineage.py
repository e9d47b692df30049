"""A run describes itself, and can be forked and replayed: by the Learner, and by the roles."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.support import learning, toy
from tests.support.cast import Cast, crash, rounds
from tests.support.launched import forking_roles
from utils.commands.roles import role_command
from utils.commands.train import train_command
from utils.config import Config
from utils.errors import InputError, NotFiniteError
from utils.iota.syn import Syn
from utils.iota.workers import Ack
from utils.log import log
from utils.results.history import Edit
from utils.results.runs import read_run
from utils.train.callbacks import EveryBatches
from utils.train.checkpoint import Checkpoints
from utils.train.fitting import fit
from utils.train.rollouts import KeepBest, RolloutStore
from utils.train.run import Limits, Run, schema_of

LINE = "tests.support.toy:Line"
NOISY = "tests.support.learning:Squares"
ACTING = "tests.support.toy:Acting"
RATE = "task_learning_rate"
runners = pytest.mark.parametrize("serial", [False, True], ids=["learner", "roles"])


class Keeping(toy.Line):
    retention = KeepBest()

    def rollout(self, seed):
        return toy.Rollout([toy.Record(seed, key=str(seed))])


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Runs a command in this process, and returns the results of its run."""
    monkeypatch.chdir(tmp_path)
    Path("config.json").write_text('{"task_iota_test_interval": 4}')

    def run(run_dir, *flags, task=LINE, serial=False):
        command = role_command("run") if serial else train_command()
        words = ["config.json", f"--task={task}", f"--run_dir={run_dir}", *flags]
        words += ["--serial"] if serial else []
        monkeypatch.setattr("sys.argv", ["/bin/command", *words])
        monkeypatch.setattr(log, "handlers", [])  # A command would leave its log file open.
        assert command.__wrapped__(words) == 0
        return read_run(next(Path(run_dir).glob("*/results.json")).parent).results

    return run


def write_config(**keys):
    Path("config.json").write_text(json.dumps({"task_iota_test_interval": 4} | keys))


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_the_learner_and_the_roles_describe_a_run_alike(train):
    ours, theirs = (train(str(s), "--steps=8", "--set=seed=3", serial=s) for s in (False, True))
    for results, folder in (ours, "False"), (theirs, "True"):
        assert (results.outcome, results.steps, results.seed) == ("finished", 8, 3)
        assert (results.task, results.task_class) == ("line", LINE)
        assert results.command[:2] == ["command", "config.json"]
        assert results.versions["torch"] == torch.__version__
        assert (results.config[RATE], results.higher_is_better) == (0.05, False)
        curves = read_run(Path(folder, "line")).curves()
        assert list(curves["validation/loss"]) == [4, 8]
        assert curves["validation/loss"][8] == results.best["score"]
        assert curves["train/error"][8] == results.figures["train/error"]
    assert ours.first_config == theirs.first_config


def test_a_run_that_fails_says_why(tmp_path):
    with pytest.raises(NotFiniteError):
        fit(run := learning.run_of(tmp_path, learning.Diverging), Limits(steps=20))
    results = read_run(run.folder).results
    assert (results.outcome, results.steps) == ("failed", 10)
    assert results.error == "NotFiniteError: the loss of step 11 is not finite"


def test_an_edit_and_its_step_outlive_a_crash_of_syn(tmp_path):
    (path := tmp_path / "config.json").write_text("{}")

    def start():
        config = Config.load(schema_of(toy.Line), path, {"run_dir": str(tmp_path)})
        return cast(Syn, config=config)

    cast = Cast(tmp_path)
    try:
        syn = start()
        ack = cast(Ack)
        rounds(3, ack, syn)
        path.write_text('{"task_scale": 2}')
        rounds(2, syn, ack, syn)
        crash(syn)
        syn = start()
        syn.close("stopped")
    finally:
        cast.close()
    results = read_run(tmp_path / "line").results
    assert results.edits == [Edit(step=3, key="task_scale", old=1.0, new=2.0)]
    assert [start.step for start in results.starts] == [0, 5]


def test_the_checkpoints_keep_the_history_when_the_results_are_lost(train):
    train("a", "--steps=3")
    edits = train("a", "--steps=5", f"--set={RATE}=0.01").edits
    Path("a/line/results.json").unlink()
    assert train("a", "--steps=6", f"--set={RATE}=0.01").edits == edits != []


@runners
@pytest.mark.parametrize("task", [NOISY, ACTING])
def test_an_unchanged_fork_ends_with_its_parents_weights(train, task, serial):
    flags = ["--set=task_checkpoint_seconds=1e-9", "--set=seed=5"]
    flags += ["--set=task_noise=0.2"] if task == NOISY else []
    parent = train("a", "--steps=21", *flags, task=task, serial=serial)
    before = files_of("a")
    fork = train("b", "--steps=21", "--fork=a@16", task=task, serial=serial)
    assert fork.weights_sha256 == parent.weights_sha256
    assert (fork.resumed_from, fork.parent.step, fork.parent.run_id) == (16, 16, parent.run_id)
    assert (fork.seed, fork.edits) == (5, [])
    assert fork.run_id != parent.run_id
    assert files_of("a") == before
    curves = [read_run(Path(name, parent.task)).curves()["validation/loss"] for name in "ab"]
    assert curves[0] == curves[1]


@runners
def test_a_fork_of_the_best_has_its_optimizer_state(train, serial):
    train("a", "--steps=8", serial=serial)
    train("a", "--steps=16", f"--set={RATE}=500", serial=serial)
    whole = train("whole", "--steps=12", serial=serial)
    for path in Checkpoints(Path("a/line/checkpoints")).paths("latest"):
        path.unlink()
    fork = train("b", "--steps=12", "--fork=a/line@best", serial=serial)
    assert (fork.parent.step, fork.weights_sha256) == (8, whole.weights_sha256)


@runners
def test_a_fork_goes_back_behind_a_bad_edit_that_the_file_still_has(train, serial):
    whole = train("whole", "--steps=14", serial=serial)
    train("a", "--steps=6", serial=serial)
    write_config(task_learning_rate=500)
    train("a", "--steps=9", serial=serial)
    train("b", "--steps=8", "--fork=a@6", serial=serial)
    train("b", "--steps=10", "--fork=a@6", serial=serial)
    fork = train("b", "--steps=14", serial=serial)
    assert (fork.weights_sha256, fork.edits) == (whole.weights_sha256, [])
    write_config(task_learning_rate=0.01)
    edit = Edit(step=14, key=RATE, old=0.05, new=0.01)
    assert train("b", "--steps=15", serial=serial).edits == [edit]


def test_what_a_fork_sets_is_an_edit_at_its_step(train):
    train("a", "--steps=4")
    fork = train(
        "b", "--steps=6", "--fork=a@latest", f"--set={RATE}=0.2", "--set=task_optimizer=sgd"
    )
    changes = [(edit.step, edit.key, edit.new) for edit in fork.edits]
    assert changes == [(4, "task_optimizer", "sgd"), (4, RATE, 0.2)]


def test_a_fork_gets_the_kept_rollouts_from_before_its_step(train):
    task = f"{__file__}:Keeping"
    train("a", "--steps=3", task=task)
    train("a", "--steps=6", task=task)
    train("b", "--steps=3", "--fork=a@3", task=task)
    names = [path.name for path in Path("b/line/sync/rollouts").glob("*/*")]
    assert sorted(map(RolloutStore.version_of, names)) == [1, 2, 3]


@pytest.mark.parametrize(
    ("run_dir", "flags", "cause"),
    [
        ("b", ["--fork=a"], "should be RUN@STEP"),
        ("b", ["--fork=a@3"], "the steps kept are 1, 4"),
        ("b", ["--fork=absent@4"], "no run of the Task line"),
        ("b", ["--fork=a@4", "--set=task_width=4"], "its parent's model and data"),
        ("a", ["--fork=a@4", "--fresh"], "another --run_dir"),
        ("a", ["--replay=a", "--fresh"], "another --run_dir"),
        ("b", ["--fork=a@4", "--tensorboard_log_dir=events"], "another tensorboard_log_dir"),
        ("other", ["--fork=a@4"], "holds another run"),
    ],
)
def test_a_fork_that_cannot_be_made_leaves_the_parent_alone(train, run_dir, flags, cause):
    train("a", "--steps=4", "--tensorboard_log_dir=events")
    shutil.copytree("a", "other")
    before = files_of("a")
    with pytest.raises(InputError, match=cause):
        train(run_dir, "--steps=6", *flags)
    assert files_of("a") == before


@runners
def test_a_replay_repeats_a_tuned_run_whose_file_has_the_last_values(train, serial):
    train("a", "--steps=5", "--set=task_width=2", serial=serial)
    write_config(task_learning_rate=0.01, task_batch_size=7)
    train("a", "--steps=9", serial=serial)
    write_config(task_learning_rate=0.1, task_batch_size=7, task_scale=3)
    tuned = train("a", "--steps=13", serial=serial)
    train("b", "--steps=7", "--replay=a", serial=serial)
    again = train("b", "--steps=13", serial=serial)
    assert (again.weights_sha256, again.edits) == (tuned.weights_sha256, tuned.edits)
    other = train("c", "--steps=13", "--replay=a", "--set=seed=1", serial=serial)
    assert (other.seed, other.edits) == (1, tuned.edits)
    assert other.weights_sha256 != tuned.weights_sha256


def test_a_replay_repeats_an_edit_made_in_mid_run(train):
    run = Run(toy.Line, Config.load(schema_of(toy.Line), None, {"run_dir": "a"}))
    edited = run.config.taking("live", {RATE: 0.3})
    tuned = fit(run, Limits(steps=9), [EveryBatches(6, lambda learner: learner.edit(edited))])
    assert tuned["edits"] == [{"step": 6, "key": RATE, "old": 0.05, "new": 0.3}]
    assert train("b", "--steps=9", "--replay=a").weights_sha256 == tuned["weights_sha256"]


@pytest.mark.slow
def test_launched_roles_fork_and_replay_at_the_exact_steps(train, processes):
    train("a", "--steps=5")
    train("a", "--steps=9", "--set=task_scale=2")
    tuned = train("a", "--steps=12", "--set=task_scale=3")
    flags = f"--task={LINE}", "--run_dir=b", "--steps=12", "--fork=a@5", "--replay=a"
    processes.run("iota_run", "config.json", *flags, prelude=forking_roles)
    results = read_run(Path("b/line")).results
    assert (results.resumed_from, results.edits) == (5, tuned.edits)
    assert results.command == ["iota_run", "config.json", *flags]


def test_the_results_of_a_running_syn_say_why_its_file_is_not_in_force(tmp_path):
    (path := tmp_path / "config.json").write_text("{}")
    config = Config.load(schema_of(toy.Line), path, {"run_dir": str(tmp_path)})
    with contextlib.closing(Cast(tmp_path)) as cast:
        syn = cast(Syn, config=config)
        path.write_text('{"task_width": 4}')
        syn.step()
    results = read_run(tmp_path / "line").results
    assert results.outcome == "running"
    assert results.config_warnings[0].startswith("task_width: 3 -> 4 needs a new run")
