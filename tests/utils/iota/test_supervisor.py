"""When a role is started again. The engine and the clock are scripted; nothing runs."""

import signal
from types import SimpleNamespace

import pytest

from utils.errors import InputError
from utils.iota.launch import supervisor as module
from utils.iota.launch.contract import STOPPED, Cause, Ending
from utils.iota.settings import IotaSettings
from utils.sync.directory import Stamp, SyncDirectory
from utils.sync.heartbeat import Heartbeat
from utils.sync.states import State

KILLED, CRASHED, REFUSED = (Ending.of(code, 1) for code in (-signal.SIGKILL, 1, 2))


class Job:
    def __init__(self):
        self.lines, self.ending, self.is_deaf = [], None, False

    def poll(self):
        lines, self.lines = self.lines, []
        return lines, self.ending

    def stop(self):
        self.ending = None if self.is_deaf else self.ending or Ending.of(STOPPED, 1)

    def kill(self):
        self.ending = KILLED


class Rig:
    def __init__(self, folder, restarts=3):
        self.now, self.jobs, self.refusal = 0.0, {}, None
        self.directory = SyncDirectory(folder)
        self.directory.create()
        roles = ["syn", "ack", "ack", "tst"]
        self.supervisor = module.Supervisor(self, str, roles, self.directory, restarts)

    def start(self, name, spec):
        if self.refusal:
            raise self.refusal
        self.jobs[name] = Job()
        return self.jobs[name]

    def sleep(self, seconds):
        self.now += seconds

    def advance_the_run(self):
        version = len(self.directory.stamps()) + 1
        (self.directory.weights / Stamp(1, version).file_name).touch()

    def pause_after(self, name, ending, *lines):
        """The seconds until the role is started again, or None if it is not."""
        job, ended = self.jobs[name], self.now
        job.lines, job.ending = list(lines), ending
        while self.now - ended < 100:
            self.supervisor.step()
            if self.jobs[name] is not job:
                return self.now - ended
            self.sleep(0.5)
        return None


@pytest.fixture
def rig(tmp_path, monkeypatch, request):
    rig = Rig(tmp_path, getattr(request, "param", 3))
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: rig.now, sleep=rig.sleep))
    monkeypatch.setattr(module, "running_seconds", lambda: rig.now)
    rig.supervisor.step()
    return rig


@pytest.mark.parametrize("rig", [8], indirect=True)
def test_pauses_double_up_to_a_limit_and_a_crash_loop_ends_the_run(rig, capsys):
    pauses = [rig.pause_after("ACK 2", CRASHED, "Traceback:", "KeyError: 7", "") for _ in range(9)]
    assert pauses == [0.5, 1, 2, 4, 8, 16, 30, 30, None]
    assert rig.supervisor.stop() == 1
    assert rig.jobs["SYN"].ending.cause == Cause.STOPPED
    last = capsys.readouterr().err.splitlines()[-1]
    assert last.startswith("error: ACK 2 ended with exit code 1 (9 deaths in a row): KeyError: 7;")


@pytest.mark.parametrize(
    ("ending", "advances", "is_a_loop"),
    [
        (KILLED, True, False),
        (KILLED, False, True),
        (CRASHED, True, True),
        (Ending.of(-signal.SIGSEGV, 1), True, True),
        (Ending.of(1, 3600), True, False),
        (Ending.of(1, 3600), False, True),
        (Ending.of(2, 3600), True, False),
        (Ending(Cause.EVICTED, "was pre-empted"), False, False),
    ],
)
def test_which_deaths_make_a_loop(rig, ending, advances, is_a_loop):
    for _ in range(4):
        if advances:
            rig.advance_the_run()
        pause = rig.pause_after("TST", ending)
    assert (pause, rig.supervisor.code) == ((None, 1) if is_a_loop else (0.5, None))


def test_bad_input_ends_the_run_at_once_and_is_told_once(rig, capsys):
    rig.jobs["TST"].lines = ["error: no data"]
    assert rig.pause_after("ACK 1", REFUSED, "error: no data") is None
    assert rig.supervisor.stop() == 2
    assert capsys.readouterr().err == "error: no data\n"


def test_a_restart_that_is_refused_is_tried_again(rig, capsys):
    rig.refusal = InputError("the controller is down")
    assert rig.pause_after("SYN", KILLED) is None
    assert rig.supervisor.stop() == 2
    assert "SYN could not start (4 deaths in a row): the controller" in capsys.readouterr().err


def test_a_stopped_worker_stays_away_and_a_stopped_syn_ends_the_run(rig):
    assert rig.pause_after("ACK 1", Ending.of(STOPPED, 1)) is None
    assert not rig.supervisor.has_left("ack")
    assert rig.pause_after("ACK 2", Ending.of(-signal.SIGTERM, 1)) is None
    assert (rig.supervisor.has_left("ack"), rig.supervisor.code) == (True, None)
    assert rig.pause_after("SYN", Ending.of(STOPPED, 1)) is None
    assert rig.supervisor.code == 0


def test_a_worker_that_left_while_syn_was_queued_comes_back_with_it(rig):
    assert rig.pause_after("TST", Ending.of(0, 30)) is None
    left, heartbeat = rig.jobs["TST"], Heartbeat([rig.directory], "syn", "late", IotaSettings())
    rig.directory.claim(1, "late")
    rig.supervisor.step()
    heartbeat.stop(State.STOPPED)
    assert rig.jobs["TST"] is not left


@pytest.mark.parametrize(("name", "code"), [("TST", 0), ("SYN", 1)])
def test_a_role_that_will_not_stop_is_killed(rig, name, code):
    rig.jobs[name].is_deaf = True
    assert (rig.supervisor.stop(), rig.jobs[name].ending) == (code, KILLED)
