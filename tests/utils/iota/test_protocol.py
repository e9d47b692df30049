"""The roles' rules, one step at a time in one process."""

import errno
import shutil
import time
from dataclasses import replace

import pytest
import safetensors.torch
import torch

from tests.support.cast import crash, flip_a_bit, newest, rounds
from tests.support.toy import Acting, Line, make_run
from utils.errors import InputError, NotFiniteError
from utils.files import names_in
from utils.iota import messages
from utils.iota.messages import read_update, write_update
from utils.iota.retry import retrying
from utils.iota.syn import Syn
from utils.iota.workers import Ack, Tst, Wrk
from utils.sync.broadcast import Broadcast, BroadcastReader
from utils.sync.ownership import ReplacedError
from utils.sync.states import Awaited, State
from utils.train.checkpoint import find_checkpoint
from utils.train.fitting import fit
from utils.train.loops import evaluate
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import compute_update
from utils.train.run import Limits
from utils.train.task import Evaluation, NoDataError
from utils.train.weights import weights_of, weights_sha256


def test_workers_wait_for_syn_and_pause_at_their_caps(cast):
    ack, wrk = cast(Ack, Acting), cast(Wrk, Acting)
    assert not ack.step()
    assert "waiting for SYN" in ack.heartbeat.doing
    assert ack.heartbeat.waiting_for == Awaited.SYN
    directory = cast(Syn, Acting).run.directory
    assert not ack.step()
    assert "waiting for data" in ack.heartbeat.doing
    assert ack.heartbeat.waiting_for == Awaited.DATA
    rounds(100, wrk, ack)
    counts = [
        len(names_in(at)) for at in (directory.updates, directory.reports, directory.rollouts)
    ]
    assert counts == [2, 2, Acting.retention.capacity]


def test_syn_waits_for_the_minimum_count_unless_every_ack_is_at_its_cap(cast):
    syn, first, second = cast(Syn, task_iota_min_update_count=9), cast(Ack), cast(Ack)
    rounds(2, first, syn)
    rounds(1, second, syn)
    assert syn.version == 0
    rounds(1, second, syn)
    assert (syn.version, newest(syn).counters.applied) == (1, 4)


def test_the_directory_stays_bounded(cast):
    syn, *workers = (cast(role, Acting, task_iota_test_interval=5) for role in (Syn, Wrk, Ack, Tst))
    rounds(60, *workers, syn)
    assert syn.version == 60
    assert sum(path.is_file() for path in syn.run.task.folder.rglob("*")) < 25


def test_after_a_crash_no_update_is_lost_or_applied_twice(cast):
    syn, ack = cast(Syn), cast(Ack)
    rounds(5, ack, syn)
    rounds(1, ack)
    crash(syn)
    assert len(names_in(syn.run.directory.updates)) == 2  # One applied, and one not.
    second = cast(Syn)
    rounds(3, second)
    assert (newest(second).stamp, newest(second).counters.applied) == ((2, 6), ack.made)


def test_damaged_weights_fall_back_to_their_parent_and_their_update_is_used_again(cast, caplog):
    syn, ack = cast(Syn), cast(Ack)
    rounds(5, ack, syn)
    crash(syn)
    flip_a_bit(syn.run.directory.weights / newest(syn).stamp.file_name)
    second = cast(Syn)
    rounds(3, second)
    assert "falling back" in caplog.text
    assert (second.version, newest(second).counters.applied) == (5, 5)


def test_after_a_clean_stop_the_run_goes_on_exactly(cast, tmp_path):
    results = []
    for folder, is_interrupted in ((tmp_path / "whole", False), (tmp_path / "halves", True)):
        syn, ack = cast(Syn, folder=folder), cast(Ack, folder=folder)
        rounds(4, ack, syn)
        if is_interrupted:
            syn.close(State.STOPPED)
            syn = cast(Syn, folder=folder)
        rounds(4, ack, syn)
        results.append((syn.version, weights_sha256(weights_of(syn.run.task))))
    assert results[0] == results[1]


def test_a_checkpoint_alone_reseeds_a_directory_and_a_damaged_one_falls_back(cast, caplog):
    syn, ack = cast(Syn, task_checkpoint_seconds=1e-9), cast(Ack)
    rounds(3, ack, syn)
    syn.close(State.STOPPED)
    shutil.rmtree(syn.run.directory.root)
    flip_a_bit(syn.run.checkpoints.paths("latest")[0])
    assert cast(Syn).version == 2
    assert "falling back to latest-0001-000000002" in caplog.text


def test_a_second_syn_is_refused_and_a_replaced_one_writes_nothing(cast):
    syn, ack = cast(Syn), cast(Ack)
    with pytest.raises(InputError, match="another SYN is running"):
        cast(Syn)
    crash(syn)
    cast(Syn)
    ack.step()
    with pytest.raises(ReplacedError):
        syn.step()
    assert syn.run.directory.stamps() == [(2, 0), (1, 0)]
    assert len(names_in(syn.run.directory.updates)) == 1


def test_a_full_disk_delays_the_commit_and_loses_nothing(cast, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    syn, ack = cast(Syn), cast(Ack)
    with monkeypatch.context() as patch:
        patch.setattr(Broadcast, "write", full)
        for _ in range(3):
            ack.step()
            with pytest.raises(OSError, match="No space"):
                syn.step()
    assert newest(syn).stamp.version == 0
    rounds(2, syn)
    assert newest(syn).counters.applied == ack.made == 2


def test_bad_updates_are_rejected_once_each_with_their_reason(cast):
    syn, ack = cast(Syn, task_iota_max_staleness=1), cast(Ack)
    updates = syn.run.directory.updates
    ack.step()
    (first,) = updates.iterdir()
    old_origin, update = read_update(first)
    rounds(3, syn, ack)
    origin = messages.MessageOrigin.of(newest(syn))
    write_update(updates / "stale", old_origin, update)
    write_update(updates / "foreign", messages.MessageOrigin("other", "", 1, 3), update)
    write_update(updates / "flipped", origin, update)
    flip_a_bit(updates / "flipped")
    (updates / "empty").touch()
    for name, gradient in (("nan", torch.full([4], torch.nan)), ("short", torch.zeros(3))):
        update.gradients["all/example"] = gradient
        write_update(updates / name, origin, update)
    rounds(2, syn, ack)
    assert newest(syn).counters.rejected == {
        "stale": 1,
        "wrong run": 1,
        "unreadable": 2,
        "not finite": 1,
        "wrong shape": 1,
    }
    assert len(list(syn.run.directory.rejected.glob("*.reason"))) == 6
    assert syn.version == 5


def test_best_holds_the_weights_that_were_scored_and_outlives_worse_ones(cast):
    syn, ack, tst = cast(Syn, task_iota_test_interval=30), cast(Ack), cast(Tst)
    rounds(30, ack, syn)
    scored = weights_of(syn.run.task)
    tst.step()
    rounds(1, ack, syn)
    syn.close(State.STOPPED)
    syn = cast(Syn, task_learning_rate=50, task_iota_test_interval=3)
    rounds(10, ack, syn, tst)
    _, best = find_checkpoint(syn.run.task.folder)
    assert (best.steps, tst.made) == (30, 4)
    torch.testing.assert_close(best.weights, scored, rtol=0, atol=0)


@pytest.mark.parametrize("role", [Syn, Ack])
def test_a_directory_of_another_run_is_refused_by_name_and_left_alone(cast, role):
    syn = cast(Syn)
    syn.close(State.STOPPED)
    before = sorted(syn.run.directory.root.rglob("*"))
    with pytest.raises(InputError, match="task_width: 3 -> 4"):
        cast(role, task_width=4)
    with pytest.raises(InputError, match="Task line, not acting"):
        cast(role, Acting, task_iota_sync_dir=str(syn.run.directory.root))
    assert sorted(syn.run.directory.root.rglob("*")) == before


def test_load_dir_gives_only_a_new_run_its_first_weights(cast, tmp_path):
    teacher, ack = cast(Syn), cast(Ack)
    rounds(3, ack, teacher)
    teacher.close(State.STOPPED)
    options = {"folder": tmp_path / "pupil", "task_load_dir": str(teacher.run.task.folder)}
    pupil = cast(Syn, **options)
    assert pupil.version == 0
    torch.testing.assert_close(newest(pupil).weights, weights_of(teacher.run.task))
    rounds(2, cast(Ack, folder=options["folder"]), pupil)
    pupil.close(State.STOPPED)
    torch.testing.assert_close(newest(cast(Syn, **options)).weights, weights_of(pupil.run.task))
    with pytest.raises(InputError, match=r"line.weight is \[1, 3\] there and \[1, 4\]"):
        cast(Syn, **options | {"folder": tmp_path / "wider"}, task_width=4)


def test_fresh_moves_the_run_aside_and_nothing_that_is_not_ours(cast, tmp_path):
    saves = tmp_path / "saves"
    syn = cast(Syn, task_save_dir=str(saves))
    rounds(2, cast(Ack), syn)
    (saves / "notes.txt").touch()
    with pytest.raises(InputError, match="another SYN is running"):
        make_run(cast.folder, task_save_dir=str(saves)).move_aside()
    syn.close(State.STOPPED)
    syn.run.move_aside()
    assert cast(Syn, task_save_dir=str(saves), task_width=5).version == 0
    assert (saves / "notes.txt").exists()
    assert find_checkpoint(next(saves.glob("old-*")))[1].steps == 2
    assert len(list(cast.folder.glob("line-*/sync/run.json"))) == 1


def test_a_better_score_wins_although_it_is_of_an_earlier_step(cast):
    syn = cast(Syn)
    for step, score in ((9, 0.6), (5, 0.7)):
        origin = replace(messages.MessageOrigin.of(newest(syn)), version=step)
        evaluation = Evaluation({"proved": score}, "proved")
        report = messages.WorkerReport(origin, evaluation=evaluation, weights=newest(syn).weights)
        report.write(syn.run.directory.reports / "report")
        syn.step()
    assert find_checkpoint(syn.run.task.folder)[1].steps == 5


class Recording(Line):
    """Keeps its batches, and the type in which it multiplied."""

    def loss(self, batch):
        self.batch, self.dtype = batch, self.modules["line"](batch).dtype
        return super().loss(batch)


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 1e-6), (True, 1e-2)])
def test_a_reduced_step_equals_one_on_the_joined_batch(cast, tmp_path, bfloat16, tolerance):
    keys = {
        "task_optimizer": "sgd",
        "task_grad_norm_max": 0,
        "task_iota_bfloat16_gradients": bfloat16,
    }
    syn, batches = cast(Syn, Recording, **keys), []
    for size in (1, 5, 42):
        ack = cast(Ack, Recording, **keys)
        ack._next_batch = lambda size=size: torch.randn(size, 3)
        ack.step()
        batches.append(ack.run.task.batch)
    on_disk = safetensors.torch.load_file(next(syn.run.directory.updates.iterdir()))
    assert [g.dtype for g in on_disk.values()] == [torch.bfloat16 if bfloat16 else torch.float32]
    alone = make_run(tmp_path / "alone", **keys).task
    Stepper(alone).step([compute_update(alone, torch.cat(batches))])
    syn.step()
    assert (syn.version, newest(syn).counters.applied) == (1, 3)
    torch.testing.assert_close(newest(syn).weights, weights_of(alone), rtol=0, atol=tolerance / 4)


class RecordingActor(Recording):
    def rollout(self, seed):
        self.loss(torch.randn(2, 3))
        return Acting.rollout(self, seed)


def test_each_worker_computes_in_its_own_precision(cast):
    syn = cast(Syn, RecordingActor, task_iota_test_interval=1)
    for precision in ("bfloat16", "float32"):
        workers = [cast(role, RecordingActor, precision=precision) for role in (Ack, Wrk, Tst)]
        rounds(2, *workers, syn)
        assert {worker.run.task.dtype for worker in workers} == {getattr(torch, precision)}
    assert {weight.dtype for weight in newest(syn).weights.values()} == {torch.float32}


@pytest.mark.parametrize("role", ["syn", "ack", "wrk", "tst"])
def test_each_role_takes_its_own_device(stage, role):
    stage.edit(device="cuda:99", **{f"{role}_device": "cuda:98"})
    refused = stage.start(role)
    assert refused.wait() == 2
    assert "device cuda:98: torch sees" in refused.output


def test_a_step_that_overflows_is_rolled_back_and_its_updates_are_rejected(cast):
    keys = {"task_optimizer": "sgd", "task_learning_rate": 1000, "task_grad_norm_max": 0}
    syn, ack = cast(Syn, task_scale=1e36, task_batch_size=1, **keys), cast(Ack, **keys)
    before = weights_of(syn.run.task)
    ack._next_batch = lambda: torch.full([1, 3], 2.0)
    rounds(3, ack, syn)
    assert (syn.version, newest(syn).counters.rejected) == (0, {"rolled back": 3})
    torch.testing.assert_close(newest(syn).weights, before, rtol=0, atol=0)


def test_syn_gives_up_only_when_no_ack_has_finite_updates(cast):
    syn, sound, broken = cast(Syn), cast(Ack), cast(Ack)
    rounds(2, sound, syn)
    broken._next_batch = lambda: torch.full([1, 3], torch.nan)
    rounds(60, broken, syn)
    assert syn.outcome() is None
    sound._next_batch = broken._next_batch
    rounds(60, sound, syn)
    with pytest.raises(NotFiniteError, match="updates for step 3 were not finite"):
        syn.outcome()
    assert syn.run.checkpoints.load("latest")[1].steps == 2


def test_a_replaced_syn_sets_nothing_aside(cast):
    replaced, ack = cast(Syn, task_iota_max_staleness=0), cast(Ack)
    crash(replaced)
    syn = cast(Syn)
    rounds(3, ack, syn)
    ack.step()
    with pytest.raises(ReplacedError):
        rounds(2, replaced)
    syn.step()
    assert (newest(syn).counters.applied, names_in(syn.run.directory.rejected)) == (4, [])


def test_a_syn_that_stumbles_after_its_claim_does_not_take_itself_for_a_rival(cast, monkeypatch):
    run, read_new = make_run(cast.folder), BroadcastReader.read_new

    def stale_once(reader):
        monkeypatch.setattr(BroadcastReader, "read_new", read_new)
        raise OSError(errno.ESTALE, "Stale file handle", str(run.directory.weights))

    monkeypatch.setattr(BroadcastReader, "read_new", stale_once)
    cast.roles.append(syn := retrying(lambda: Syn(run, Limits()), run))
    syn.step()
    assert run.directory.stamps() == [(2, 0)]


def test_an_update_whose_deletion_missed_is_not_applied_again(cast, monkeypatch):
    syn, ack = cast(Syn), cast(Ack)
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.unlink", lambda *_, **__: None)  # As while a mount is away.
        rounds(3, ack, syn)
    rounds(3, ack, syn)
    assert newest(syn).counters.applied == ack.made == 6


class Unscored(Line):
    def evaluate(self, split):
        raise NoDataError("no validation data")


def test_without_validation_data_tst_says_so_once(cast, caplog):
    roles = [cast(role, Unscored, task_iota_test_interval=1) for role in (Syn, Ack, Tst)]
    rounds(5, *roles)
    assert caplog.text.count("no validation data") == 1


def test_checkpoints_count_the_cpu_time_of_the_run(cast):
    seconds = []
    for _ in range(2):
        syn = cast(Syn)
        rounds(3, cast(Ack), syn)
        syn.close(State.STOPPED)
        seconds.append(syn.run.checkpoints.load("latest")[1].progress["cpu_seconds"])
    assert 0 < seconds[0] < seconds[1] <= time.process_time()


def test_a_file_system_without_links_is_refused_at_the_start(cast, monkeypatch):
    def unsupported(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr("os.link", unsupported)
    with pytest.raises(InputError, match="cannot write, link and rename here"):
        cast(Syn)


def test_tst_scores_as_the_learner_does(cast):
    class Drawing(Line):
        def evaluate(self, split):
            return Evaluation({"drawn": torch.rand(())}, "drawn")

    syn = cast(Syn, Drawing, task_iota_test_interval=1)
    rounds(4, cast(Ack, Drawing), syn, cast(Tst, Drawing))
    best = find_checkpoint(syn.run.folder)[1].progress["best"]
    assert best["step"] > 1
    assert best["score"] == evaluate(syn.run.task, "validation").value


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_the_learner_goes_on_from_a_crashed_syns_newest_weights(cast, has_checkpoint):
    syn = cast(Syn, task_checkpoint_seconds=3600)
    rounds(5, cast(Ack), syn)
    crash(syn)
    if not has_checkpoint:
        shutil.rmtree(syn.run.checkpoints.folder)
    results = fit(make_run(cast.folder), Limits(steps=5))
    assert results["resumed_from"] == syn.version == 5
    assert results["weights_sha256"] == weights_sha256(newest(syn).weights)
    fit(make_run(cast.folder), Limits(steps=7))
    assert cast(Syn).version == 7
