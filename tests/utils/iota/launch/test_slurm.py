"""`--engine slurm` against a real slurmctld, slurmd and munged."""

import os
import shutil
import signal

import pytest

from tests.support.launched import PACED, SWEEP, assert_swept, past, saved
from tests.support.machines import inside
from tests.support.processes import eventually
from utils.errors import InputError
from utils.iota.launch.slurm import SlurmEngine

CONFIG = """
ClusterName=test
SlurmctldHost=head(127.0.0.2)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
MailProg=/bin/true
MpiDefault=none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
NodeName=node NodeAddr=127.0.0.3 CPUs=3
PartitionName=DEFAULT Nodes=node
PartitionName=main Default=YES
PartitionName=gentle GraceTime=30
PartitionName=harsh PreemptMode=CANCEL
PartitionName=urgent PriorityTier=2
"""


class Cluster:
    def __init__(self, machines, folder):
        self.head, self.node = machines("head"), machines("node")
        self.env = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        (folder / "slurm.conf").write_text(CONFIG.format(folder=folder))
        (folder / "munge.key").write_bytes(os.urandom(64))
        (folder / "munge.key").chmod(0o600)
        own = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        self.head.start(
            "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *own
        )
        eventually((folder / "munge.socket").exists, "munged")
        self.head.start("slurmctld", "-D", env=self.env)
        self.node.start("slurmd", "-D", env=self.env)
        eventually(lambda: "idle" in self.ask("sinfo"), "the node")

    def ask(self, *command):
        asked = self.head.start(*command, env=self.env)
        asked.process.wait()
        return asked.stdout

    def launch(self, *arguments, **variables):
        return self.head.start(
            "iota_run", *PACED, "--engine=slurm", *arguments, env=self.env | variables
        )

    def jobs(self):
        return dict(map(str.split, self.ask("squeue", "--noheader", "--format=%j %i").splitlines()))


@pytest.fixture
def cluster(machines, tmp_path_factory):
    if not all(map(shutil.which, ("slurmctld", "slurmd", "munged"))):
        pytest.skip("needs slurm-wlm and munge")
    return Cluster(machines, tmp_path_factory.mktemp("slurm"))


@pytest.mark.slow
def test_each_trial_of_a_sweep_is_a_job(cluster):
    swept = cluster.head.start("iota_sweep", *PACED, *SWEEP, "--engine=slurm", env=cluster.env)
    assert_swept(swept, "runs on node, as job")


@pytest.mark.slow
def test_preempted_roles_save_and_come_back(cluster):
    launcher = cluster.launch(
        *("--slurm=ack:partition=gentle", "--slurm=tst:partition=harsh", "--json"),
        SBATCH_PARTITION="main",  # The options overrule a user's defaults.
        SUBMITIT_PREEMPT_SIGNAL="USR1",
    )
    directory = past(launcher, 10)
    eventually(lambda: len(cluster.node.roles()) == 3, "every role")
    before = cluster.jobs()

    # A job that needs the whole node; SYN's partition sends SIGTERM and requeues.
    cluster.ask("sbatch", "--partition=urgent", "--cpus-per-task=3", "--wrap=true")
    launcher.says("SYN: stopped at step")
    step = saved(directory)
    assert step > 10
    launcher.says(f"resuming the run at step {step}")
    past(launcher, step + 10, generation=2)
    launcher.says("TST was pre-empted; starting it again")
    assert cluster.jobs()["iota-syn"] == before["iota-syn"]

    # What Slurm sends ahead of a time limit; the job requeues itself.
    cluster.ask("scancel", "--signal=USR2", before["iota-syn"])
    launcher.says(f"requeuing job {before['iota-syn']}")
    step = saved(directory)
    launcher.says(f"resuming the run at step {step}")
    past(launcher, step + 10, generation=3)

    inside(launcher).send_signal(signal.SIGINT)
    assert launcher.wait().json["version"] == saved(directory) > step + 10
    eventually(lambda: not cluster.jobs(), "the jobs to end")


@pytest.mark.slow
def test_jobs_follow_their_launcher(cluster, tmp_path):
    awkward = "Zoë's $(runs) #1"
    (tmp_path / "runs").symlink_to(awkward)
    in_a_job = {"SLURM_JOB_ID": "77", "SLURM_ARRAY_JOB_ID": "70", "SLURM_ARRAY_TASK_ID": "7"}
    launcher = cluster.launch("--acks=2", f"--run_dir={awkward}", **in_a_job)
    directory = past(launcher, 10)
    launcher.says("TST waits in the queue (Resources)")
    cluster.node.roles()["syn"].kill()
    launcher.says("SYN ended with signal 9")
    cluster.ask("scancel", cluster.jobs()["iota-tst"])
    launcher.says("TST was stopped, and is not started again")
    past(launcher, directory.stamps()[0].version + 10, generation=2)

    inside(launcher).kill()
    eventually(lambda: not cluster.jobs(), "the jobs to end")
    assert not cluster.node.roles()
    assert saved(directory) == directory.stamps()[0].version


@pytest.mark.slow
def test_a_submission_that_timed_out_is_repeated_and_leaves_no_second_job(cluster, tmp_path):
    (wrapper := tmp_path / "bin/sbatch").parent.mkdir()
    wrapper.write_text(
        f'#!/bin/sh\n{shutil.which("sbatch")} "$@" || exit\nmkdir once 2>/dev/null || exit 0\n'
        "echo 'sbatch: error: Socket timed out on send/recv operation' >&2; exit 1\n"
    )
    wrapper.chmod(0o755)
    launcher = cluster.launch("--steps=5", PATH=f"{wrapper.parent}:{os.environ['PATH']}")
    assert "SYN: finished at step 5" in launcher.wait().stderr
    assert "SYN's job: Socket timed out" in launcher.stderr
    assert "starting it again" not in launcher.stderr
    assert cluster.ask("squeue", "--noheader", "--states=all", "-j1", "-o%T") == "CANCELLED\n"


@pytest.mark.slow
def test_a_cuda_role_asks_for_a_gpu(cluster):
    refused = cluster.launch("--set=ack_device=cuda").wait(2)
    assert "Slurm refuses ACK's job: Invalid generic resource" in refused.stderr
    eventually(lambda: not cluster.jobs(), "SYN's job to end")


@pytest.mark.parametrize(
    ("folder", "option", "message"),
    [
        ("run", "time=5", "there is no srun here"),
        ("run", "gpu:time=5", "should be .ROLE:.KEY=VALUE"),
        ("run", "comment=a\rrm x", "should be .ROLE:.KEY=VALUE"),
        ("run", "ack:ntasks-per-node=2", "needs this option for itself"),
        ("100%j", "time=5", "takes no %"),
    ],
)
def test_what_slurm_could_not_run_is_refused(tmp_path, monkeypatch, folder, option, message):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=message):
        SlurmEngine(tmp_path / folder, [option], 60)
