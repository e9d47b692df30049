"""Edits to the config file while a run goes on."""

import json
from pathlib import Path

import pytest
import torch
from rig.marking import finish_and_audit
from rig.stage import wait_for
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from prooftrace.learn.lm import LmTask
from tests.support.cast import crash, newest, rounds
from tests.support.toy import Acting, Line
from utils.config import Config
from utils.iota.syn import Syn
from utils.iota.workers import Ack, Tst, Wrk
from utils.sync.states import State
from utils.train.run import schema_of
from utils.train.weights import weights_of


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "config.json"
    path.write_text("{}")
    return path


def edit(path, **keys):
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def command(path, task=Line, **overrides):
    return Config.load(schema_of(task), path, {"run_dir": str(path.parent), **overrides})


def another_value(key, value):
    candidates = [not value, value + 1, value / 2] if isinstance(value, int | float) else ["beam"]
    for candidate in candidates:
        try:
            return key.clean(candidate)
        except ValueError:
            continue
    return None


class ProverKeys(Acting):
    """A light Task with all the keys of a prover."""

    prefix, settings_class = LmTask.prefix, LmTask.settings_class

    def build(self):
        return {"line": torch.nn.Linear(3, 1)}

    def rollout(self, seed):
        raise AssertionError("these roles only follow the config")


@pytest.mark.parametrize("task", [Acting, ProverKeys])
def test_every_live_key_reaches_every_role_by_its_next_step(cast, path, task, caplog, monkeypatch):
    caplog.set_level("INFO", "prooftrace")
    roles = [cast(role, task, config=command(path, task)) for role in (Syn, Ack, Wrk, Tst)]
    for worker in roles[1:]:
        monkeypatch.setattr(worker, "_work", lambda _: None)
    rounds(1, *roles)
    config = roles[0].run.config
    edits = {
        name: new
        for name, value in config.of_kind("live").items()
        if (new := another_value(config.schema.keys[name], value)) not in (None, value)
    }
    assert {name for name, v in config.of_kind("live").items() if isinstance(v, int | float)} <= {
        *edits
    }
    for name, value in edits.items():
        edit(path, **{name: value})
        caplog.clear()
        rounds(1, *roles)
        wanted = command(path, task)
        for role in roles:
            assert role.run.task.settings == wanted.section(task.settings_class), name
            assert role.run.iota == roles[0].run.iota
            assert role.run.config.values[name] == value
        assert caplog.text.count(f"config at step 0: {name}:") == 4
    assert newest(roles[0]).stamp.version == 0
    assert len(newest(roles[0]).counters.history) == len(edits)


class Cut(Line):
    """Reads the batch size once, as most Tasks do."""

    def batches(self, split, seed, shard, position):
        return iter(torch.randn(4096, 3).split(self.settings.train.batch_size))

    def loss(self, batch):
        self.seen = len(batch)
        return super().loss(batch)


def test_edits_change_what_the_roles_do(cast, path):
    syn, ack, tst = (cast(role, Cut, config=command(path, Cut)) for role in (Syn, Ack, Tst))

    def edited(**keys):
        edit(path, **keys)
        syn.step()
        rounds(1, ack, syn, tst)

    edited()
    edited(task_batch_size=5)
    assert ack.run.task.seen == 5
    before = weights_of(syn.run.task)
    edited(task_learning_rate=0, task_iota_test_interval=3)
    torch.testing.assert_close(weights_of(syn.run.task), before, rtol=0, atol=0)
    assert (syn.version, tst.made) == (3, 1)
    edited(task_iota_min_update_count=2)
    assert syn.version == 3
    edited(task_iota_min_update_count=1, task_checkpoint_seconds=1e-9)
    assert syn.run.checkpoints.load("latest")[1].steps == syn.version == 4
    syn.close(State.STOPPED)
    events = EventAccumulator(str(syn.run.tensorboard)).Reload()
    assert [note.step for note in events.Tensors("config/task_learning_rate/text_summary")] == [2]


def test_an_edited_rate_rescales_a_running_schedule(cast, path):
    edit(path, task_learning_rate=0.4, task_learning_rate_ramp_up=8)
    syn, ack = (cast(role, config=command(path)) for role in (Syn, Ack))
    rounds(3, ack, syn)
    edit(path, task_learning_rate=0.1)
    rounds(1, syn)
    assert syn._stepper.learning_rate == pytest.approx(0.1 * 4 / 8)


def test_an_edit_wins_over_set_after_a_restart_and_loses_to_a_new_command(cast, path):
    def rate_and_size(syn):
        return [newest(syn).live[name] for name in ("task_learning_rate", "task_batch_size")]

    edit(path, task_learning_rate=0.1)
    launched = command(path, task_learning_rate=0.5, task_batch_size=7)
    syn = cast(Syn, config=launched)
    for rate in (0.2, 0.1):  # The file ends as it began, so only the run knows of the edit.
        edit(path, task_learning_rate=rate)
        syn.step()
    crash(syn)
    good = path.read_text()
    path.write_text(good[:5])
    crash(syn := cast(Syn, config=launched))
    assert rate_and_size(syn) == [0.1, 7]
    path.write_text(good)
    edit(path, task_batch_size=9)
    crash(syn := cast(Syn, config=launched))
    assert rate_and_size(syn) == [0.1, 9]
    assert rate_and_size(cast(Syn, config=command(path, task_learning_rate=0.5))) == [0.5, 9]


@pytest.mark.slow
def test_a_running_job_keeps_its_last_good_config_through_every_bad_edit(stage):
    syn, file = stage.start("syn"), stage.config_file
    stage.edit(task_batch_size=5)
    workers = [stage.start(role, "--set=task_batch_size=3") for role in ("ack", "wrk", "tst")]
    for worker in workers:
        worker.says("SYN overrules this worker's task_batch_size: 3 -> 5")
    good = file.read_text()
    mishaps = {
        "the file ends too early": lambda: file.write_text(good[:-1]),
        "config.json: no such file": file.unlink,
        "task_batch_size should be a valid integer": lambda: stage.edit(task_batch_size="many"),
        "did you mean task_momentum?": lambda: stage.edit(task_batch_size=6, task_momentun=0),
    }
    for warning, mishap in mishaps.items():
        mishap()
        syn.says(warning)
        wait_for(lambda w=warning: w in str(stage.directory.status().config_warnings), "status")
        stage.advances()
        assert stage.newest().live["task_batch_size"] == 5
    saved = Path(f"{file}.new")
    text = json.dumps(json.loads(good) | {"task_batch_size": 64.0, "task_slots": 9}, indent=1)
    saved.write_text(text, encoding="utf-16", newline="\r\n")
    saved.replace(file)
    for child in (syn, *workers):
        child.says("task_batch_size: 5 -> 64")
    assert "task_slots: 65536 -> 9 needs a new run" in syn.output
    assert [syn.output.count(warning) for warning in mishaps] == [1] * 4
    assert finish_and_audit(stage).is_clean
