"""Slurm's commands as scripts, for what the test cluster lacks: `--clusters` needs slurmdbd."""

import pytest

from tests.support.processes import eventually
from utils.iota.launch import slurm_queue
from utils.iota.launch.contract import Cause, RoleSpec
from utils.iota.launch.slurm import SlurmEngine

TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
SPEC = RoleSpec("ack", "", "", "", threads=1, needs_gpu=False, minutes=None, steps=None)


class Commands:
    def __init__(self, folder):
        self._folder = folder
        for name in "srun", "scancel", "squeue":
            self.define(name, "")

    def define(self, name, body):
        path = self._folder / name
        path.write_text(f'#!/bin/bash\ncd {self._folder}\necho "$@" >> {name}.calls\n{body}\n')
        path.chmod(0o755)
        path.with_suffix(".calls").touch()

    def calls(self, name):
        return (self._folder / f"{name}.calls").read_text().splitlines()


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(slurm_queue, "_SECONDS_BETWEEN_LISTINGS", 0)
    return Commands(tmp_path)


@pytest.fixture
def engine(slurm, tmp_path):
    engine = SlurmEngine(tmp_path / "jobs", ["ack:clusters=east,west"], 60)
    yield engine
    engine.close()


def test_a_job_is_followed_and_cancelled_on_the_cluster_that_took_it(slurm, engine):
    slurm.define("sbatch", "echo Submitted batch job 7 on cluster west")
    slurm.define("squeue", r"[ $1 = --clusters=west ] && printf 'CLUSTER: west\n7|RUNNING|None|\n'")
    job = engine.start("ACK", lambda: SPEC)
    assert job.poll() == ([], None)
    job.stop()
    assert [call.split()[0] for call in slurm.calls("squeue")] == ["--clusters=west"]
    assert slurm.calls("scancel") == ["--clusters=west 7"]


def test_a_submission_with_no_answer_waits_for_slurm_and_cancels_its_job(slurm, engine):
    slurm.define("sbatch", f'echo "${{@: -1}}" > script; echo "{TIMED_OUT}" >&2; exit 1')
    slurm.define("squeue", "exit 1")
    job = engine.start("ACK", lambda: SPEC)
    assert (job.poll(), len(slurm.calls("sbatch"))) == (([], None), 1)

    rows = r"CLUSTER: east\n7|RUNNING|None|other.sh\n\nCLUSTER: west\n7|PENDING|None|$(cat script)"
    slurm.define("squeue", f'printf "{rows}"')
    slurm.define("sbatch", "echo 'sbatch: error: Invalid account' >&2; exit 1")
    lines, ending = job.poll()
    assert slurm.calls("scancel") == ["--clusters=west 7"]
    assert (lines, ending.cause) == (
        ["error: Slurm refuses ACK's job: Invalid account"],
        Cause.REFUSED,
    )


def test_a_role_that_left_while_the_launcher_was_suspended_has_not_died(slurm, engine, tmp_path):
    slurm.define("sbatch", "echo Submitted batch job 7 on cluster west")
    job = engine.start("ACK", lambda: SPEC)
    (tmp_path / "jobs/7_ending.json").write_text('{"cause": "stopped", "how": "was stopped"}')
    assert eventually(lambda: job.poll()[1], "its ending").cause == Cause.EVICTED
