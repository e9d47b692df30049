"""Each fault that a run must survive, with real processes and signals.

Most end in an audit of the weights against the workers' own logs. A killed launcher is in
test_processes.py, and faults of the config are in test_live_config.py.
"""

import contextlib
import itertools
import shutil
import signal
import subprocess
from dataclasses import replace
from functools import partial
from pathlib import Path

import iota_soak
import pytest
from rig.marking import audit, batches_taken, finish_and_audit, marking_stage
from rig.stage import wait_for

from tests.support import faults
from tests.support.cast import flip_a_bit, flipped
from utils.iota.status import StatusReader
from utils.sync.broadcast import Broadcast
from utils.sync.directory import Stamp
from utils.train.checkpoint import Checkpoints

pytestmark = pytest.mark.slow

ROLES = "syn", "ack", "wrk", "tst"


def start_all(stage, prelude=None):
    children = [stage.start(role, prelude=prelude) for role in ROLES]
    stage.advances()
    alive = stage.directory.alive

    def have_weights():
        return sum("weights of step" in path.read_text() for path in alive.glob("*.json"))

    wait_for(lambda: have_weights() == 3, "the workers to start")
    return children


def passes_audit(stage):
    result = finish_and_audit(stage)
    assert result.is_clean, result
    assert result.applied > 0
    assert not any("Traceback" in child.output for child in stage.children)
    return result


def stall_ack(stage, syn, ack):
    """Freezes both, with two updates that SYN has not seen."""
    syn.send(signal.SIGSTOP)
    wait_for(lambda: len(stage.pending()) == 2, "the ACK's cap")
    ack.send(signal.SIGSTOP)


def test_syn_killed_before_each_of_its_changes_to_the_disk(stage):
    """From one saved state: with applied, pending and bad updates, a score and a checkpoint."""
    first, *workers = (stage.start(role) for role in ("syn", "ack", "ack", "tst"))
    first.says("the best so far")
    first.stop()
    wait_for(lambda: len(stage.pending()) >= 2, "updates")
    for worker in workers:
        worker.stop()
    stage.edit(task_iota_max_staleness=1000)
    (stage.directory.updates / "junk").write_text("junk")
    logs, saved = [child.output for child in stage.children], stage.folder / "saved"
    shutil.copytree(stage.run_folder, saved)
    one_more_step, places = f"--steps={stage.version() + 1}", set()
    for count in itertools.count(1):
        shutil.rmtree(stage.run_folder)
        shutil.copytree(saved, stage.run_folder)
        kill = partial(
            faults.signal_before_change, count, signal.SIGKILL, "/sync/", "/checkpoints/"
        )
        victim = stage.start("syn", one_more_step, prelude=kill)
        if victim.wait() == 0:
            break
        assert victim.code == -signal.SIGKILL, victim.output
        places.add(Path(victim.output.rpartition(" /")[2]).parent.name)
        successor = stage.start("syn", one_more_step)
        assert successor.wait() == 0, successor.output
        newest = stage.newest()
        result = audit([*logs, victim.output, successor.output], newest)
        assert result.is_clean, (victim.output, result)
        assert newest.counters.rejected["unreadable"] == 1
        assert not stage.pending()
    assert places >= {"epochs", "weights", "updates", "rejected", "checkpoints", "alive"}


def test_each_worker_killed_before_each_of_its_changes_to_the_disk(stage):
    stage.start("syn")
    stage.start("ack")
    for role, count in itertools.product(("ack", "wrk", "tst"), range(1, 6)):
        places = "/updates/", "/rollouts/", "/reports/"
        kill = partial(faults.signal_before_change, count, signal.SIGKILL, *places)
        assert stage.start(role, prelude=kill).wait() == -signal.SIGKILL
    wait_for(lambda: not list(stage.directory.root.glob("[ur]*/.*")), "SYN to sweep up")
    passes_audit(stage)


def test_a_short_soak(tmp_path):
    result = iota_soak.soak(tmp_path, seed=0, kills=20, updates=600, calm=50)
    assert result.audit.is_clean, result.audit
    assert result.audit.applied > 500
    assert result.crashes == []
    assert max(files for _, files in result.disk) < 150


def test_the_audit_notices_an_update_that_is_lost_or_applied_twice(stage):
    start_all(stage)
    passes_audit(stage)
    logs, newest = [child.output for child in stage.children], stage.newest()
    marks = newest.weights["slots.marks"]
    first, second = marks.nonzero()[:2, 0].tolist()
    marks[first], marks[second] = 0, 2
    result = audit(logs, newest)
    assert (len(result.lost), result.twice) == (1, [second])


def test_of_syns_that_start_together_one_owns_the_run(stage):
    stage.edit(task_iota_heartbeat_timeout=60)
    syns = [stage.start("syn") for _ in range(3)]
    stage.start("ack")
    wait_for(lambda: [syn.code for syn in syns].count(2) == 2, "two to leave")
    stage.advances()
    assert sum("another SYN is running" in syn.output for syn in syns) == 2
    assert stage.directory.last_generation() == 1
    passes_audit(stage)


@pytest.mark.parametrize(
    ("place", "count"),
    [
        ("/weights/.0001-000000009", 1),
        ("/weights/.0001-000000009", 2),
        ("/updates/", 9),
        ("/.latest", 3),
    ],
    ids=["before weights", "before the commit", "before a deletion", "before a checkpoint"],
)
def test_a_syn_frozen_replaced_and_woken_leaves_and_spoils_nothing(stage, place, count):
    stage.start("ack")
    freeze = partial(faults.signal_before_change, count, signal.SIGSTOP, place)
    frozen = stage.start("syn", prelude=freeze)
    frozen.says("signalled before")
    second = stage.start("syn")
    second.says("resuming the run")
    stage.advances()
    assert frozen.stop(signal.SIGCONT) == 2
    assert "another writer has taken this run over" in frozen.output
    stage.advances()
    passes_audit(stage)
    assert {stamp.generation for stamp in stage.directory.stamps()} == {2}
    assert (
        Checkpoints(stage.run_folder / "checkpoints").paths("latest")[0].name[:11] == "latest-0002"
    )


def test_workers_wait_for_a_late_syn_and_leave_when_it_has_finished(stage):
    workers = [stage.start(role) for role in ROLES[1:]]
    for worker in workers:
        worker.says(f"waiting for SYN's weights in {stage.directory.root}")
    syn = stage.start("syn", "--steps=20", "--set=task_iota_min_update_count=5")
    assert [child.wait() for child in (syn, *workers)] == [0] * 4
    assert "too few ACKs for 5 updates a step" in syn.output
    assert (stage.version(), stage.newest().counters.applied >= 20) == (20, True)


def test_a_frozen_ack_slows_a_run_and_does_not_stall_it(stage):
    stage.edit(task_iota_min_update_count=4, task_iota_max_wait_seconds=0.05)
    stage.edit(task_iota_heartbeat_timeout=1000)
    _, _, frozen = (stage.start(role) for role in ("syn", "ack", "ack"))
    frozen.says("pushed")
    frozen.send(signal.SIGSTOP)
    stage.advances()
    frozen.send(signal.SIGCONT)
    passes_audit(stage)


def test_workers_that_come_and_go_without_a_syn_write_nothing(stage):
    syn = stage.start("syn", prelude=faults.on_another_machine)
    stage.newest()
    syn.stop(signal.SIGKILL)
    ack = stage.start("ack")
    ack.says("waiting for SYN's weights")
    assert "no SYN is running" in StatusReader(stage.directory).look().not_advancing
    assert batches_taken(stage) == 0


def test_bad_files_and_nan_gradients_are_rejected_once(stage):
    syn, ack = stage.start("syn"), stage.start("ack")
    stage.advances()
    stall_ack(stage, syn, ack)
    directory, newest = stage.directory, stage.newest()
    good = max(directory.updates.glob("[!.]*")).read_bytes()
    weights = (directory.weights / newest.stamp.file_name).read_bytes()
    bad = {
        "cut": good[:-9],
        "empty": b"",
        "text": b"{}",
        "flipped": flipped(good),
        "other": weights,
    }
    for name, content in bad.items():
        (directory.updates / name).write_bytes(content)
    (directory.updates / "folder").mkdir()
    for path in (
        "reports/cut",
        "alive/cut.json",
        "rollouts/0.rollout",
        "weights/0009-1.safetensors",
        f"weights/{Stamp(9, 1).file_name}",
    ):
        (directory.root / path).write_bytes(bad["cut"])
    other_run = replace(newest.identity, run_id="other")
    replace(newest, identity=other_run, stamp=Stamp(8, 1)).write(directory)
    syn.send(signal.SIGCONT)
    ack.send(signal.SIGCONT)
    ack.says("holds the weights of another run")
    diverged = stage.start("ack", prelude=faults.diverging)
    syn.says("10 so far as not finite")
    syn.says("reports/cut: not a readable report")
    diverged.stop()
    syn.stop(signal.SIGKILL)
    stage.start("syn").says("resuming")
    taken = batches_taken(stage)
    wait_for(lambda: batches_taken(stage) > taken + 20, "more updates")
    assert ack.code is None
    passes_audit(stage)
    newest = stage.newest()
    assert newest.counters.rejected["unreadable"] == 6
    assert all(weight.isfinite().all() for weight in newest.weights.values())
    assert len(list(directory.rejected.glob("*.reason"))) == 8


def test_damaged_newest_weights_and_checkpoint_fall_back_to_the_ones_before(stage):
    stage.edit(task_checkpoint_seconds=0.01, task_iota_max_staleness=1000)
    syn, ack = stage.start("syn"), stage.start("ack")
    checkpoints = Checkpoints(stage.run_folder / "checkpoints")
    stage.advances()
    wait_for(lambda: len(checkpoints.paths("latest")) > 1, "two checkpoints")
    syn.stop(signal.SIGKILL)
    ack.stop()
    newest = stage.newest()
    flip_a_bit(stage.directory.weights / newest.stamp.file_name)
    flip_a_bit(checkpoints.paths("latest")[0])
    second = stage.start("syn")
    second.says(f"resuming the run at step {newest.parent.version}")
    assert "falling back to the weights before" in second.output
    assert "falling back to latest-" in second.output
    passes_audit(stage)


def test_weights_damaged_under_a_running_syn_are_published_again(stage):
    syn, ack = stage.start("syn"), stage.start("ack")
    stage.advances()
    stall_ack(stage, syn, ack)
    syn.send(signal.SIGCONT)
    wait_for(lambda: not stage.pending(), "a step")
    stamp = stage.directory.stamps()[0]
    flip_a_bit(stage.directory.weights / stamp.file_name)
    syn.says("publishing them again")
    ack.send(signal.SIGCONT)
    stage.advances()
    passes_audit(stage)


@pytest.fixture
def small_disk(tmp_path):
    """A tmpfs in a namespace of its own, which we reach through its holder's root."""
    script = 'mount -t tmpfs -o size=8m small "$0" && echo mounted && read -r _'
    (mount := tmp_path / "disk").mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, mount]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("cannot make a mount namespace")
        yield Path(f"/proc/{holder.pid}/root{mount}")


@contextlib.contextmanager
def filled(disk):
    """Yields a condition that takes whatever room has come free since."""
    with (disk / "ballast").open("wb", buffering=0) as ballast:

        def is_full():
            with contextlib.suppress(OSError):
                while ballast.write(bytes(2**16)):
                    pass
            return True

        yield is_full
    (disk / "ballast").unlink()


def test_a_full_disk_is_waited_out(tmp_path, small_disk):
    with marking_stage(tmp_path, run_dir=str(small_disk)) as stage:
        children = start_all(stage)
        with filled(small_disk) as is_full:
            wait_for(lambda: is_full() and "no space left" in children[0].output, "SYN's warning")
            late = stage.start("ack")
            wait_for(lambda: is_full() and "no space left" in late.output, "a late ACK's warning")
            reader = StatusReader(stage.directory)
            wait_for(lambda: is_full() and "is full" in str(reader.look().not_advancing), "why")
        stage.advances()
        late.says("pushed")
        assert [child.code for child in children] == [None] * 4
        passes_audit(stage)
        for stamp in stage.directory.stamps():
            Broadcast.read(stage.directory, stamp)


def test_a_directory_that_is_briefly_unreadable_or_away_is_waited_for(stage):
    children, root = start_all(stage, faults.bound_by_permissions), stage.directory.root
    root.chmod(0)
    for child in children:
        child.says("permission denied; trying again")
    root.chmod(0o755)
    stage.advances()
    away = root.rename(root.with_name("away"))
    for child in children:
        child.says("no such file or directory; trying again")
    assert not root.exists()
    away.rename(root)
    stage.advances()
    passes_audit(stage)
    assert "unreadable" not in stage.newest().counters.rejected
    assert [child.code for child in children] == [0] * 4


def test_stale_file_handles_are_tried_again(stage):
    children = [stage.start(role, prelude=partial(faults.stale_handles, role)) for role in ROLES]
    stage.advances(150)
    for child in children:
        child.says("ESTALE")
    passes_audit(stage)
    assert [child.code for child in children] == [0] * 4


def test_clocks_hours_apart_and_an_awkward_path_have_no_effect(tmp_path):
    with marking_stage(tmp_path / "mes données [1] update_0001-5") as stage:
        first, *_ = (
            stage.start(role, prelude=partial(faults.on_another_machine, hours))
            for role, hours in [("syn", 7), ("ack", -5), ("ack", 30), ("wrk", -48)]
        )
        stage.advances()
        first.stop(signal.SIGKILL)
        reached = stage.version()
        second = stage.start("syn", prelude=partial(faults.on_another_machine, -9))
        second.says(f"resuming the run at step {reached}")
        stage.advances()
        reader = StatusReader(stage.directory)
        wait_for(lambda: sum(role.is_alive for role in reader.look().roles) == 4, "4 alive")
        passes_audit(stage)


def test_a_directory_of_another_model_or_run_is_refused_by_name_and_left_alone(stage):
    def contents():
        files = (path for path in stage.directory.root.rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in files}

    other_saves = f"--save_dir={stage.folder / 'other' / 'marking' / 'checkpoints'}"
    for flags in ((), ("--run_dir=other",)):
        assert stage.start("syn", "--steps=0", *flags).wait() == 0
    before = contents()
    other_task = f"--task={Path(faults.__file__).with_name('toy.py')}:Line"
    for role, flags, difference in [
        *((role, ["--set=task_slots=9"], "task_slots: 65536 -> 9") for role in ROLES),
        ("syn", [other_saves], "belong to different runs"),
        ("ack", [other_task, f"--sync_dir={stage.directory.root}"], "Task marking, not line"),
    ]:
        if other_task in flags:
            stage.config_file.write_text("{}")
        refused = stage.start(role, *flags)
        assert refused.wait() == 2
        (line,) = refused.output.splitlines()
        assert difference in line
    assert contents() == before
