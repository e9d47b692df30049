"""The roles as real processes, on a user's own Task."""

import signal

import psutil
import pytest

from tests.support import toy
from tests.support.processes import eventually, is_running
from utils.iota.directory import SyncDirectory
from utils.train.checkpoint import Checkpoints

LINE = ("config.json", "--task", f"{toy.__file__}:Line")
ACTING = ("config.json", "--task", f"{toy.__file__}:Acting")


@pytest.fixture(autouse=True)
def _config(tmp_path):
    (tmp_path / "config.json").write_text('{"task_iota_test_interval": 10}')
    (tmp_path / "utils.py").write_text("raise SystemExit('the user has a utils.py too')")


def past(folder, task, version):
    directory = SyncDirectory(folder / "runs" / task / "sync")
    eventually(lambda: directory.status().get("version", 0) > version, f"step {version}")
    return directory


def test_a_run_ends_at_its_steps_resumes_and_is_then_spent(processes):
    first = processes.run("iota_run", *ACTING, "--steps=40", "--acks=2", "--json").json
    assert (first["version"], first["best"]["name"]) == (40, "loss")
    resumed = processes.run("iota_run", *ACTING, "--steps=150", "--set=task_scale=2", "--json")
    assert "resuming the run at step 40" in resumed.stderr
    assert "task_scale: 1.0 -> 2.0" in resumed.stderr
    assert resumed.json["best"]["score"] < min(0.1, first["best"]["score"])
    spent = processes.run("iota_run", *ACTING, "--steps=100", "--json")
    assert "already taken 150 steps" in spent.stderr
    assert spent.json["weights_sha256"] == resumed.json["weights_sha256"]
    assert "task_width: 3 -> 5" in processes.refuses("iota_run", *ACTING, "--set=task_width=5")


def test_minutes_end_a_run(processes):
    assert "out of time" in processes.run("iota_run", *LINE, "--minutes=0.01").stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_however_the_launcher_ends_the_run_is_saved_and_no_process_stays(processes, number):
    launcher = processes.start("iota_run", *ACTING)
    directory = past(processes.folder, "acting", 10)
    children = launcher.children()
    assert len(children) == 4
    launcher.process.send_signal(number)
    if number == signal.SIGINT:
        launcher.wait()
        assert not any(map(is_running, children))
    eventually(lambda: not any(map(is_running, children)), "the roles to end")
    _, checkpoint = Checkpoints(directory.root.parent / "checkpoints").load("latest")
    assert checkpoint.steps == directory.stamps()[0].version > 10


def test_a_role_that_fails_ends_the_run_and_shows_its_error(processes):
    launcher = processes.start("iota_run", "config.json", "--task", f"{toy.__file__}:Failing")
    assert launcher.process.wait(120) == 1
    assert "a bug in the user's loss" in launcher.stderr
    assert "ACK ended with exit code 1" in launcher.stderr


def test_a_killed_syn_is_replaced_and_every_update_is_applied_once(processes):
    quick = ("--set", "task_iota_heartbeat_timeout=2", "--set", "task_iota_max_staleness=100")
    ack, syn = processes.start("iota_ack", *LINE), processes.start("iota_syn", *LINE, *quick)
    directory = past(processes.folder, "line", 20)
    assert "another SYN is running" in processes.refuses("iota_syn", *LINE)
    syn.process.kill()
    syn.process.wait()
    reached = directory.stamps()[0].version
    roles = processes.run("iota_status", "--sync_dir", directory.root, "--json").json["roles"]
    assert [(role["role"], role["pid"]) for role in roles if role["alive"]] == [
        ("ack", ack.process.pid)
    ]

    second = processes.start("iota_syn", *LINE, *quick, "--json")
    second.says(f"resuming the run at step {reached}")
    past(processes.folder, "line", reached + 20)
    ack.process.terminate()
    ack.wait()
    # Sequence numbers count what the ACK pushed, and its last update is never deleted.
    pushed = max(int(path.stem.split("-")[1]) for path in directory.updates.glob("[!.]*"))
    eventually(lambda: directory.status()["updates_applied"] >= pushed, "the last updates")
    second.process.terminate()
    assert (second.wait().json["updates_applied"], second.json["updates_rejected"]) == (pushed, 0)


def test_a_frozen_syn_that_was_replaced_exits_when_it_wakes(processes):
    processes.start("iota_ack", *LINE)
    frozen = processes.start("iota_syn", *LINE)
    directory = past(processes.folder, "line", 5)
    psutil.Process(frozen.process.pid).suspend()
    second = processes.start("iota_syn", *LINE, "--set", "task_iota_heartbeat_timeout=2")
    eventually(lambda: directory.stamps()[0].epoch == 2, "the takeover")
    psutil.Process(frozen.process.pid).resume()
    assert "another SYN has taken this run over" in frozen.wait(2).stderr
    past(processes.folder, "line", directory.stamps()[0].version)
    assert second.process.poll() is None


def test_a_stop_while_the_roles_are_starting_is_clean(processes):
    launcher = processes.start("iota_run", *ACTING, "--json")
    children = eventually(lambda: len(found := launcher.children()) == 4 and found, "the roles")
    launcher.process.send_signal(signal.SIGINT)
    assert "error" not in launcher.wait().stderr
    assert not any(map(is_running, children))


def test_the_run_stops_when_its_last_ack_is_stopped(processes):
    launcher = processes.start("iota_run", *LINE)
    past(processes.folder, "line", 5)
    next(child for child in launcher.children() if "ack" in child.cmdline()).terminate()
    assert "the last ACK has been stopped" in launcher.wait().stderr


def test_what_no_retry_can_mend_is_refused(processes):
    task = ("config.json", "--serial", "--task")
    assert "utils.py: cannot make" in processes.refuses("iota_run", *LINE, "--save_dir=utils.py")
    lacking = processes.refuses("iota_run", *task, f"{toy.__file__}:Incomplete")
    assert "must define batches, loss, name" in lacking
    assert "gzip" in processes.run("iota_run", *task, f"{toy.__file__}:Unreadable", code=2).stderr
