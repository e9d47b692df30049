"""The launcher and its roles as real processes, on a user's own Task."""

import signal
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.support import toy
from tests.support.launched import PACED, forking_roles, past, saved, task, write_project
from tests.support.processes import eventually, is_running
from utils.commands.entry import iota_run
from utils.config import Config
from utils.iota.launch import launcher
from utils.iota.status import StatusReader
from utils.sync.directory import SyncDirectory
from utils.sync.liveness import LivenessMonitor
from utils.sync.states import State
from utils.train.run import Limits, schema_of

LINE = task("Line")
ACTING = task("Acting")

STUBBORN = """
import os, subprocess, sys, time

class Stubborn(Line):
    def evaluate(self, split):
        subprocess.Popen(["sleep", "600"])
        print("threads:", torch.get_num_threads(), os.environ["OMP_NUM_THREADS"], file=sys.stderr)
        while True:
            try:
                time.sleep(600)
            except KeyboardInterrupt:
                pass
"""

SICKLY = """
import pathlib, time

class Sickly(Line):
    def loss(self, batch):
        if not (mark := pathlib.Path("has hung")).exists():
            mark.touch()
            time.sleep(600)
        return super().loss(batch * torch.nan)
"""


@pytest.fixture(autouse=True)
def _project(tmp_path):
    write_project(tmp_path, '{"task_iota_test_interval": 10}')


def child(directory, role):
    """Return the process of the one live role of this name."""

    def find():
        liveness = LivenessMonitor(directory, timeout=60)
        liveness.refresh()
        return [liveness.beats[process_id].pid for process_id in liveness.alive(role)]

    (pid,) = eventually(find, f"a heartbeat of {role}")
    return psutil.Process(pid)


def test_the_launcher_trains_with_four_roles_in_processes_of_their_own(processes):
    run = processes.run("iota_run", *ACTING, "--steps=40", "--json")
    assert (run.json["version"], run.json["best"]["name"]) == (40, "loss")
    status = StatusReader(SyncDirectory(processes.folder / "runs/acting/sync")).look()
    beats = {role.beat.role: role.beat for role in status.roles}
    assert beats.keys() == {"syn", "ack", "wrk", "tst"}
    assert len({run.process.pid, *(beat.pid for beat in beats.values())}) == 5
    assert (beats["syn"].state, beats["syn"].made) == (State.FINISHED, 40)
    assert status.rollouts_used >= 40


@pytest.mark.slow
def test_a_run_ends_at_its_steps_resumes_and_is_then_spent(processes):
    launch = partial(processes.run, "iota_run", *ACTING, "--json", prelude=forking_roles)
    first = launch("--steps=40", "--acks=2").json
    assert (first["version"], first["best"]["name"]) == (40, "loss")
    resumed = launch("--steps=150", "--set=task_scale=2")
    assert "resuming the run at step 40" in resumed.stderr
    assert "task_scale: 1.0 -> 2.0" in resumed.stderr
    assert resumed.json["best"]["score"] < min(0.1, first["best"]["score"])
    spent = launch("--steps=100")
    assert "already taken 150 steps" in spent.stderr
    assert spent.json["weights_sha256"] == resumed.json["weights_sha256"]
    assert "task_width: 3 -> 5" in processes.refuses("iota_run", *ACTING, "--set=task_width=5")


@pytest.mark.slow
def test_killed_roles_come_back_with_the_config_in_force(processes):
    sets = "--set=task_scale=2", "--set=task_batch_size=5"
    run = processes.start("iota_run", *PACED, *sets, "--json", prelude=forking_roles)
    directory = past(run, 10)
    config = processes.folder / "config.json"
    config.write_text('{"task_iota_test_interval": 10, "task_scale": 3}')
    run.says("ACK: config at step")
    config.write_text('{"task_iota_test_interval": 10, "task_sc')
    for role in ("syn", "ack"):
        child(directory, role).kill()
        run.says(f"{role.upper()} ended with signal 9 (Killed); starting it again in 0.5 s")
    past(run, directory.stamps()[0].version + 10, generation=2)

    children = run.children()
    run.process.send_signal(signal.SIGINT)
    assert run.wait().json["version"] == saved(directory)
    assert not any(map(is_running, children))
    in_force = directory.status().config
    assert (in_force["task_scale"], in_force["task_batch_size"]) == (3, 5)


@pytest.mark.slow
def test_minutes_go_on_counting_while_syn_is_dead(processes):
    run = processes.start("iota_run", *PACED, "--minutes=0.05", prelude=forking_roles)
    directory = past(run, -1)
    syn = child(directory, "syn")
    syn.suspend()
    time.sleep(3)
    syn.kill()
    reached = directory.stamps()[0].version
    assert f"out of time at step {reached}" in run.wait().stderr
    assert directory.stamps()[0] == (2, reached)


@pytest.mark.slow
def test_a_killed_launcher_leaves_the_run_saved_and_no_orphan(processes, monkeypatch):
    for pool in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(pool, raising=False)  # The user's own would win.
    (processes.folder / "stubborn.py").write_text(Path(toy.__file__).read_text() + STUBBORN)
    run = processes.start("iota_run", *task("Stubborn", "stubborn.py"), "--set=threads=2")
    directory = past(run, 10)
    run.says("threads: 2 2")
    descendants = run.children()
    assert len(descendants) == 4
    run.process.kill()
    eventually(lambda: not any(map(is_running, descendants)), "the roles to end")
    assert saved(directory) == directory.stamps()[0].version > 10


@pytest.mark.slow
def test_ctrl_z_suspends_the_roles_and_none_is_taken_for_hung_or_dead(processes):
    patience = "--set=task_iota_hang_seconds=3", "--set=task_iota_heartbeat_timeout=1"
    run = processes.start("iota_run", *PACED, *patience, process_group=0)  # As a shell's job.
    directory = past(run, 10)
    roles = run.children()
    everyone = [psutil.Process(run.process.pid), *roles]

    def suspend():
        run.process.send_signal(signal.SIGTSTP)
        eventually(lambda: {p.status() for p in everyone} == {psutil.STATUS_STOPPED}, "a stop")

    suspend()
    reached = directory.stamps()[0]
    time.sleep(5)
    assert directory.stamps()[0] == reached
    run.process.send_signal(signal.SIGCONT)
    past(run, reached.version + 50)
    assert run.children() == roles

    suspend()
    run.process.terminate()  # `kill %1` sends both.
    run.process.send_signal(signal.SIGCONT)
    assert "again" not in run.wait().stderr


@pytest.mark.slow
def test_roles_that_are_still_suspended_stop_cleanly_with_the_run(processes):
    run = processes.start("iota_run", *PACED)
    directory = past(run, 10)
    for role in run.children():
        role.suspend()
    run.process.terminate()
    assert "error" not in run.wait().stderr
    assert saved(directory) == directory.stamps()[0].version


@pytest.mark.slow
def test_a_crash_loop_ends_the_run_and_shows_the_error(processes):
    run = processes.start("iota_run", *task("Failing"), "--restarts=1", prelude=forking_roles)
    assert run.process.wait(240) == 1
    assert run.stderr.count("Traceback") == 2
    assert run.stderr.splitlines()[-1] == (
        "error: ACK ended with exit code 1 (2 deaths in a row): "
        "RuntimeError: a bug in the user's loss; start the run again to resume it"
    )


@pytest.mark.slow
def test_a_hung_role_is_restarted_and_a_run_that_has_diverged_ends(processes):
    (processes.folder / "sickly.py").write_text(Path(toy.__file__).read_text() + SICKLY)
    sickly = "iota_run", *task("Sickly", "sickly.py")
    impatient = "--set=task_iota_hang_seconds=3"
    launched = processes.run(*sickly, impatient, code=1, prelude=forking_roles).stderr
    assert "ACK hung for longer than *_iota_hang_seconds; starting it again" in launched
    assert " in loss\n" in launched
    for said in launched, processes.run(*sickly, "--serial", code=1).stderr:
        assert said.count("error: each ACK's last 50 updates for step 1 were not finite") == 1


def test_a_stop_while_the_roles_are_starting_is_clean(processes):
    run = processes.start("iota_run", *ACTING, "--json")
    children = eventually(lambda: len(found := run.children()) == 4 and found, "the roles")
    run.process.send_signal(signal.SIGINT)
    assert "error" not in run.wait().stderr
    assert not any(map(is_running, children))


@pytest.mark.slow
def test_the_run_stops_when_its_last_ack_is_stopped(processes):
    run = processes.start("iota_run", *PACED, prelude=forking_roles)
    directory = past(run, 5)
    child(directory, "ack").terminate()
    assert "the last ACK has been stopped" in run.wait().stderr


@pytest.mark.slow
def test_serial_weights_depend_on_the_seed_alone(processes):
    serial = "iota_run", *ACTING, "--serial", "--steps=30", "--acks=2", "--wrks=2", "--json"
    runs = [
        processes.start(
            *serial,
            "--set=task_iota_min_update_count=3",
            f"--run_dir={index}",
            seed,
            cold=index == 0,
        )
        for index, seed in enumerate(["--set=seed=1", "--set=seed=1", "--set=seed=2"])
    ]
    first, second, other = (run.wait().json["weights_sha256"] for run in runs)
    assert first == second != other


def test_what_no_retry_can_mend_is_refused(processes):
    assert "utils.py: cannot make" in processes.refuses("iota_run", *LINE, "--save_dir=utils.py")
    lacking = processes.refuses("iota_run", *task("Incomplete"))
    assert "must define batches, loss, name" in lacking
    assert "gzip" in processes.run("iota_run", *task("Unreadable"), "--serial", code=2).stderr


@pytest.mark.parametrize(
    ("cores", "sets_threads", "engine", "expected"),
    [
        (2, False, "local", [1, 1, 1]),
        (12, False, "local", [2, 3, 2]),
        (15, False, "local", [3, 3, 3]),
        (15, True, "local", [1, 1, 1]),
        (15, False, "slurm", [1, 1, 1]),
    ],
)
def test_the_roles_share_the_cores(monkeypatch, cores, sets_threads, engine, expected):
    monkeypatch.setattr(launcher, "usable_cores", lambda: cores)
    config, workers = Config.load(schema_of(toy.Line), None), ["wrk", "ack", "ack", "tst"]
    plan = launcher.LaunchPlan("", config, workers, Limits(), False, 0, engine, [], sets_threads)
    assert [launcher.threads_of(role, plan) for role in ("syn", "ack", "wrk")] == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--engine=ray"], "--engine ray needs ray: pip install 'prooftrace[ray]'"),
        (["--engine=slurm"], "--engine slurm needs submitit: pip install 'prooftrace[slurm]'"),
        (["--engine=ray", "--serial"], "not allowed with argument --engine"),
        (["--slurm=time=5"], "--slurm is for --engine slurm"),
    ],
)
def test_an_engine_that_cannot_be_used_is_refused(monkeypatch, capsys, arguments, message):
    for package in ("ray", "submitit"):
        monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.setattr(sys, "argv", ["iota_run", *LINE, *arguments])
    assert iota_run() == 2
    assert message in capsys.readouterr().err
