"""Runs each role as a Slurm job of its own, submitted through submitit."""

import contextlib
import io
import itertools
import os
import re
import shlex
import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import NamedTuple

from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError, FailedSubmissionError

from utils.cli import DONE
from utils.errors import DamagedFileError, InputError, describe
from utils.files import random_id, read_json, write_json
from utils.iota.launch.contract import (
    COULD_NOT_START,
    STOPPED,
    Cause,
    Ending,
    Job,
    JobOutput,
    RoleSpec,
)
from utils.iota.launch.slurm_job import RoleJob, ending_file
from utils.iota.launch.slurm_queue import FORGOTTEN, NO_REASON, SlurmQueue
from utils.log import log

_DEFAULT_MINUTES = 240
_SECONDS_BETWEEN_RENEWALS = 0.5
_OPTION = re.compile(r"(?:(?P<role>syn|ack|wrk|tst):)?(?P<key>[a-z][a-z_-]*)(?:=(?P<value>.+))?")
# What Slurm adds to the log of every job that is stopped or fails. The launcher tells that itself.
_CHATTER = re.compile(r"srun: (?!error)|.*error: (\*\*\* (JOB|STEP) |.*: task 0: )")
# What sbatch says when the controller is busy or away, and has not judged the job.
_NO_ANSWER = re.compile(
    "Socket timed out|Unable to contact slurm controller|Zero Bytes were transmitted"
    "|Communication .*failure|Connection (refused|reset|timed out)|Transport endpoint"
    "|temporarily unavailable|in standby mode|Unexpected message received"
)
_OWN_OPTIONS = "array", "error", "nodes", "ntasks", "ntasks_per_node", "output", "signal"
_WARNING_SIGNAL = "USR2"  # before a job's time limit; the role takes it as a request to stop
_WARNING_SECONDS = 90
# Inside a job, the other variables of Slurm describe that job.
_CLUSTER_VARIABLES = "SLURM_CLUSTERS", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"

# The states that a job does not leave.
_ENDINGS = {
    "COMPLETED": Ending.of(DONE),
    "CANCELLED": Ending.of(STOPPED),
    "PREEMPTED": Ending(Cause.EVICTED, "was pre-empted"),
    "TIMEOUT": Ending(Cause.EVICTED, "reached its job's time limit"),
    "NODE_FAIL": Ending(Cause.KILLED, "was lost with its node"),
    "BOOT_FAIL": Ending(Cause.KILLED, "was lost with its node"),
    "OUT_OF_MEMORY": Ending(Cause.CRASHED, "ran out of memory"),
    "DEADLINE": Ending(Cause.CRASHED, "missed its job's deadline"),
    "FAILED": Ending(Cause.CRASHED, "ended with its job"),
    FORGOTTEN: Ending(Cause.KILLED, "is no longer known to Slurm"),
}


class SlurmEngine:
    """Submits the roles' jobs, and keeps renewing the lease file that tells them to go on.

    `options` are sbatch's, as `[ROLE:]KEY[=VALUE]`. A job ends `patience` seconds after the last
    renewal, so none outlives a dead launcher for long.
    """

    def __init__(self, folder: Path, options: Sequence[str], patience: float) -> None:
        self._options = [_parse(option) for option in options]
        self._folder = folder.absolute()
        self._patience = patience
        if not str(self._folder).isprintable() or set("%\\") & set(str(self._folder)):
            raise InputError(f"{self._folder}: Slurm takes no %, \\ or control character in a path")
        if shutil.which("srun") is None:
            raise InputError("--engine slurm: there is no srun here; start it where Slurm is")
        self._lease = self._folder / f"lease-{random_id()}.json"
        self._specs: dict[str, Callable[[], RoleSpec]] = {}
        self._queues: dict[str, SlurmQueue] = {}
        self._closing = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renewer.start()

    def start(self, name: str, spec: Callable[[], RoleSpec]) -> Job:
        current = spec()
        self._specs[name] = spec
        variables = f"SUBMITIT_LOG_LEVEL=ERROR SUBMITIT_PREEMPT_SIGNAL={_WARNING_SIGNAL}"
        python = f"env {variables} {shlex.quote(sys.executable)} -P"
        executor = _Executor(self._folder, max_num_timeout=sys.maxsize, python=python)
        options = {
            option.key: option.value
            for option in self._options
            if option.role in (None, current.role)
        }
        cpus = options.get("cpus_per_task", current.threads)
        executor.update_parameters(
            job_name=f"iota-{current.role}",
            time=_DEFAULT_MINUTES,
            cpus_per_task=cpus,
            gres="gpu:1" if current.needs_gpu else None,
            wckey=None,
            stderr_to_stdout=True,
            srun_args=["--ntasks=1", f"--cpus-per-task={cpus}"],
            additional_parameters={
                "requeue": True,
                "signal": f"{_WARNING_SIGNAL}@{_WARNING_SECONDS}",
                **options,
            },
        )
        clusters = options.get("clusters") or os.environ.get("SBATCH_CLUSTERS", "")
        job = RoleJob(name, self._lease, self._patience)
        return _Submission(job, executor, str(clusters), self._queue_of)

    def _queue_of(self, clusters: str) -> SlurmQueue:
        return self._queues.setdefault(clusters, SlurmQueue(clusters))

    def close(self) -> None:
        self._closing.set()
        self._renewer.join()
        with contextlib.suppress(OSError):
            self._lease.unlink()
        for queue in self._queues.values():
            queue.close()

    def _keep_renewing(self) -> None:
        for count in itertools.count():
            if self._closing.wait(_SECONDS_BETWEEN_RENEWALS):
                return
            specs = {name: asdict(spec()) for name, spec in self._specs.copy().items()}
            if specs:
                with contextlib.suppress(OSError):  # The roles report errors of the disk.
                    write_json(self._lease, {"count": count, "orders": specs})


class _Executor(SlurmExecutor):
    """submitit's executor, with control over the command line of sbatch."""

    script: Path
    """The script of the last submission. Each has a name of its own."""
    cluster = ""
    """The cluster that took the last job, if sbatch was given `--clusters`."""

    def _get_job_id_from_submission_command(self, string: bytes | str) -> str:  # type: ignore[override]
        self.cluster = str(string).partition(" on cluster ")[2].partition("\n")[0]
        return super()._get_job_id_from_submission_command(string)

    def _make_submission_command(self, submission_file_path: Path) -> list[str]:
        """Put the options on the command line too: in a script, they yield to SBATCH_ variables.

        A launcher that runs in a job must not hand on its CPUs, its memory or its place in an
        array. submitit's `clean_env` would also hide the cluster, and the user's defaults.
        """
        self.script = submission_file_path
        inherited = [name for name in os.environ if name.startswith(("SLURM_", "SRUN_"))]
        is_in_job = "SLURM_JOB_ID" in inherited
        hidden = set(inherited).difference(_CLUSTER_VARIABLES) if is_in_job else set()
        flags = [
            f"--{key.replace('_', '-')}" + ("" if value is True else f"={value}")
            for key, value in self.parameters["additional_parameters"].items()
        ]
        sbatch = "sbatch", *flags, str(submission_file_path)
        return ["env", *(f"--unset={name}" for name in hidden), *sbatch]


class _SbatchOption(NamedTuple):
    role: str | None  # None for all roles
    key: str
    value: str | bool  # True for a flag


def _parse(option: str) -> _SbatchOption:
    parts = _OPTION.fullmatch(option)
    if parts is None or not option.isprintable():
        raise InputError(f"--slurm {option}: should be [ROLE:]KEY=VALUE, such as ack:partition=gpu")
    key = parts["key"].replace("-", "_")
    if key in _OWN_OPTIONS:
        raise InputError(f"--slurm {option}: the launcher needs this option for itself")
    return _SbatchOption(parts["role"], key, parts["value"] or True)


class _Submission:
    """A role's job, which is submitted again for as long as the controller does not answer."""

    def __init__(
        self,
        job: RoleJob,
        executor: _Executor,
        clusters: str,
        queue_of: Callable[[str], SlurmQueue],
    ) -> None:
        self._job = job
        self._executor = executor
        self._clusters = clusters
        self._queue_of = queue_of
        self._stopping = False
        self._submitted = self._submit()

    def poll(self) -> JobOutput:
        is_answering = self._queue_of(self._clusters).is_answering()
        if self._submitted:
            return self._submitted.poll()
        if self._stopping:
            return JobOutput([], Ending.of(STOPPED))
        if is_answering:
            try:
                self._submitted = self._submit()
            except (InputError, OSError) as error:
                return JobOutput([f"error: {describe(error)}"], COULD_NOT_START)
        return JobOutput([])

    def stop(self) -> None:
        self._stopping = True
        if self._submitted:
            self._submitted.stop()

    def kill(self) -> None:
        """Do nothing: Slurm itself kills a job a while after scancel."""

    def _submit(self) -> "_SlurmJob | None":
        """Return the queued job, or None if the controller did not answer."""
        name = self._job.name
        try:
            with contextlib.redirect_stderr(io.StringIO()):  # submitit prints what it raises.
                job = self._executor.submit(self._job)
        except (FailedJobError, FailedSubmissionError) as error:
            cause = "; ".join(re.findall(r"sbatch: (?:error: )?(.+)", str(error))) or str(error)
            if not _NO_ANSWER.search(cause):
                raise InputError(f"Slurm refuses {name}'s job: {cause}") from None
            log.warning(f"{name}'s job: {cause}; submitting it again when Slurm answers")
            # If the job was queued after all, it runs no role: submitit gave it no pickle.
            self._queue_of(self._clusters).abandon(self._executor.script)
            return None
        log.info(f"{name} is submitted as job {job.job_id}")
        queue = self._queue_of(self._executor.cluster or self._clusters)
        return _SlurmJob(name, job.job_id, job.paths.stdout, queue)


class _SlurmJob:
    """A job that Slurm has accepted, followed through squeue and through its log file."""

    def __init__(self, name: str, job_id: str, log_file: Path, queue: SlurmQueue) -> None:
        self._name = name
        self._id = job_id
        self._log_file = log_file
        self._queue = queue
        self._bytes_read = 0
        self._reason = NO_REASON
        self._stopping = False
        queue.add(job_id)

    def poll(self) -> JobOutput:
        ending = self._ending()
        return JobOutput(self._new_lines(), ending)

    def stop(self) -> None:
        self._stopping = True
        self._queue.cancel(self._id)

    def _ending(self) -> Ending | None:
        reported = None
        with contextlib.suppress(OSError, DamagedFileError):
            reported = Ending.from_json(read_json(ending_file(self._log_file.parent, self._id)))
        if reported and (self._stopping or reported.cause == Cause.DONE):
            return reported
        # Only Slurm knows why a role was stopped, and whether its job will be requeued.
        state, reason = self._queue.state_and_reason(self._id)
        if state == "PENDING" and reason not in (NO_REASON, self._reason):
            log.info(f"{self._name} waits in the queue ({reason})")
        self._reason = reason
        if reported and state in ("FAILED", FORGOTTEN):  # The launcher may have been suspended.
            was_stopped = reported.cause == Cause.STOPPED
            return replace(reported, cause=Cause.EVICTED) if was_stopped else reported
        ending = _ENDINGS.get(state)
        if ending and reported:
            return replace(ending, seconds=reported.seconds)
        return ending

    def _new_lines(self) -> list[str]:
        try:
            with self._log_file.open("rb") as file:
                file.seek(self._bytes_read)
                whole, newline, _ = file.read().rpartition(b"\n")
        except OSError:  # There is none until the job runs.
            return []
        self._bytes_read += len(whole + newline)
        lines = whole.decode(errors="replace").splitlines()
        if self._stopping:  # srun complains of a job that is cancelled as it starts.
            lines = [line for line in lines if not line.startswith("srun: ")]
        return [line for line in lines if not _CHATTER.match(line)]
