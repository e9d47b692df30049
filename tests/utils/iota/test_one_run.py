"""A run has one writer, its workers have its code, and its best weights have earned it."""

import json
import shutil
import sys

import pytest
import torch

from tests.support.cast import crash, newest, rounds
from tests.support.toy import Line, make_run
from utils.config import Config
from utils.errors import InputError
from utils.iota.syn import Syn
from utils.iota.workers import Ack, Tst
from utils.sync.ownership import ReplacedError
from utils.sync.states import State
from utils.train.assembly import load_task_class
from utils.train.callbacks import EveryBatches
from utils.train.checkpoint import Checkpoint, find_checkpoint
from utils.train.fitting import fit
from utils.train.loops import evaluate
from utils.train.run import Limits, schema_of
from utils.train.run.source_code import code_of
from utils.train.weights import weights_of

SHARING = {
    "the folder": {"task_iota_sync_dir": "sync", "task_save_dir": "saved"},
    "the checkpoints": {"run_dir": "other", "task_save_dir": "line/checkpoints"},
    "the sync directory": {"run_dir": "other", "task_iota_sync_dir": "line/sync"},
}


@pytest.mark.parametrize("shared", SHARING)
def test_no_other_writer_may_share_a_place_with_a_live_syn(cast, shared):
    syn = cast(Syn)
    keys = {key: str(cast.folder / place) for key, place in SHARING[shared].items()}
    with pytest.raises(InputError, match="another SYN is running"):
        cast(Syn, **keys)
    with pytest.raises(InputError, match="another SYN is running"):
        fit(make_run(cast.folder, **keys), Limits(steps=1))
    rounds(2, cast(Ack), syn)
    syn.close(State.STOPPED)
    assert syn.run.check_stored().steps == 2


def test_no_other_writer_may_join_a_learner(cast):
    def start_rivals(_):
        with pytest.raises(InputError, match="a Learner is training"):
            cast(Syn, task_iota_sync_dir=str(cast.folder / "elsewhere"))
        with pytest.raises(InputError, match="a Learner is training"):
            fit(make_run(cast.folder), Limits(steps=9), fresh=True)

    assert (
        fit(make_run(cast.folder), Limits(steps=1), [EveryBatches(1, start_rivals)])["steps"] == 1
    )


def test_a_silent_syn_that_a_learner_has_replaced_writes_nothing(cast):
    syn = cast(Syn)
    crash(syn)
    fit(make_run(cast.folder), Limits(steps=3))
    with pytest.raises(ReplacedError):
        syn.close(State.STOPPED)
    assert syn.run.check_stored().steps == 3


def test_a_writer_outlives_the_deletion_of_its_checkpoints(tmp_path):
    run = make_run(tmp_path)
    delete = EveryBatches(2, lambda _: shutil.rmtree(run.checkpoints.folder))
    fit(run, Limits(steps=3), [delete])
    assert run.check_stored().steps == 3


TASK = """
from losses import POWER
from tests.support.toy import Line, Loss

class Powered(Line):
    def loss(self, batch):
        errors = self.modules["line"](batch)[:, 0] - batch.sum(dim=1)
        return {"error": Loss(errors.abs().pow(POWER).sum(), len(batch))}
"""


@pytest.fixture
def written(tmp_path, monkeypatch):
    """Loads a user's Task from a folder of its own, as a new process would."""

    def load(folder, power, newline="\n"):
        (folder := tmp_path / folder).mkdir()
        (folder / "task.py").write_text(TASK, newline=newline)
        (folder / "losses.py").write_text(f"POWER = {power}\n")
        monkeypatch.delitem(sys.modules, "losses", raising=False)
        monkeypatch.syspath_prepend(folder)
        task_class = load_task_class(f"{folder}/task.py:Powered")
        code_of(task_class)
        return task_class

    return load


def test_a_worker_of_another_class_or_source_is_refused(cast, written):
    syn = cast(Syn, written("first", power=1))
    rounds(2, cast(Ack, written("a copy", power=1, newline="\r\n")), syn)
    for other in Line, written("edited", power=2):
        with pytest.raises(InputError, match=r"SYN runs the Task Powered \(source \w+\), and this"):
            cast(Ack, other).step()
    assert (syn.version, newest(syn).counters.rejected) == (2, {})


def test_syn_resumes_with_edited_source_and_records_it(cast, written):
    first, edited = written("first", power=1), written("edited", power=2)
    syn, ack = cast(Syn, first), cast(Ack, first)
    rounds(2, ack, syn)
    syn.close(State.STOPPED)
    ack.step()
    syn = cast(Syn, edited)
    rounds(2, syn)
    with pytest.raises(InputError, match="SYN runs the Task"):
        ack.step()
    assert newest(syn).counters.history == [[2, f"Task: {code_of(first)} -> {code_of(edited)}"]]
    assert (syn.version, newest(syn).counters.rejected) == (2, {"other code": 1})
    syn.close(State.STOPPED)
    recorded = syn.run.check_stored().progress["task_code"]
    assert recorded == {"class_name": "Powered", "source_hash": code_of(edited).source_hash}


def test_a_worker_leaves_a_run_that_has_been_replaced(cast):
    syn, ack = cast(Syn), cast(Ack)
    rounds(2, ack, syn)
    syn.close(State.STOPPED)
    waiting = cast(Ack)
    make_run(cast.folder).move_aside()
    syn = cast(Syn)
    with pytest.raises(InputError, match="a new run has replaced"):
        ack.step()
    rounds(2, waiting, syn)
    assert syn.version == 2


def test_without_a_tst_syn_scores_the_last_weights_itself(cast):
    fit(make_run(cast.folder), Limits(steps=2))
    run = make_run(cast.folder)
    cast.roles.append(syn := Syn(run, Limits(steps=30)))
    syn.step()
    rounds(30, cast(Ack), syn)
    assert syn.outcome() == State.FINISHED
    best = find_checkpoint(run.folder)[1]
    assert (best.steps, best.progress["best"]["score"]) == (
        30,
        evaluate(run.task, "validation").value,
    )
    assert Checkpoint.read(run.folder / "model.bundle").steps == 30


@pytest.fixture
def edit(cast):
    """Writes the config's file, and returns the config."""

    def write(**keys):
        cast.folder.mkdir(exist_ok=True)
        keys |= {"run_dir": str(cast.folder), "task_iota_test_interval": 10}
        (path := cast.folder / "config.json").write_text(json.dumps(keys))
        return Config.load(schema_of(Line), path)

    return write


def test_a_rescaled_loss_does_not_make_worse_weights_the_best(cast, edit):
    roles = [cast(role, config=edit()) for role in (Ack, Syn, Tst)]
    rounds(32, *roles)
    before = find_checkpoint(cast.folder / "line")[1]
    edit(task_scale=1e-9, task_learning_rate=50)
    rounds(25, *roles)
    after = find_checkpoint(cast.folder / "line")[1]
    assert (before.steps, after.steps, roles[2].made) == (30, 30, 5)
    assert after.progress["best"]["score"] == pytest.approx(before.progress["best"]["score"] * 1e-9)


def test_syn_keeps_the_weights_before_an_edit_and_those_that_it_resumed(cast, edit):
    syn, ack = cast(Syn, config=edit()), cast(Ack)
    rounds(21, ack, syn)
    crash(syn)  # So no checkpoint has this step.
    kept = {21: weights_of(syn.run.task)}
    syn = cast(Syn, config=edit())
    rounds(2, ack, syn)
    kept[23] = weights_of(syn.run.task)
    edit(task_learning_rate=100, task_checkpoint_seconds=1e-9)
    rounds(80, ack, syn)
    for step, weights in kept.items():
        stored = Checkpoint.read(syn.run.checkpoints.path_of("latest", 2, step))
        torch.testing.assert_close(stored.weights, weights, rtol=0, atol=0)
