"""The launcher: it checks a run, starts its roles on an engine, and shows their progress."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from utils.config import Config
from utils.cores import usable_cores
from utils.iota.launch.contract import Engine, RoleSpec
from utils.iota.launch.local import LocalEngine
from utils.iota.launch.supervisor import Supervisor
from utils.iota.settings import IotaSettings
from utils.iota.status import progress_text
from utils.log import Progress, log
from utils.signals import StopSignals
from utils.sync.directory import SyncDirectory
from utils.sync.liveness import LivenessMonitor
from utils.train.assembly import usable_device
from utils.train.run import Limits, Run
from utils.train.run.announcing import announce
from utils.train.run.lineage import begin_fork
from utils.train.settings import RunSettings
from utils.train.task import AnyTask

_POLL_SECONDS = 0.1
_LEASE_TIMEOUTS = 6
"""A Slurm job outlives a silent launcher by this many heartbeat time-outs."""


@dataclass(frozen=True)
class LaunchPlan:
    """What the command line asks for."""

    task: str
    config: Config
    workers: Sequence[str]
    limits: Limits
    fresh: bool
    restarts: int
    engine: str
    slurm_options: Sequence[str]
    sets_threads: bool  # whether the config states `threads`


def launch(task_class: type[AnyTask], plan: LaunchPlan) -> tuple[Run, int]:
    """Keep the roles going until the run ends, and return the run and the exit code."""
    if plan.engine == "local":
        for role in ("syn", *plan.workers):
            usable_device(plan.config.section(RunSettings).device_of(role))
    with contextlib.closing(_open_engine(task_class, plan)) as engine:
        signals = StopSignals()  # Only now: Ray puts in a handler of its own.
        # The launcher computes nothing, and its machine may have no GPU.
        on_cpu = plan.config.taking("local", {"device": "cpu"})
        run = Run(task_class, on_cpu, inherit=not plan.fresh)
        if plan.fresh:
            run.move_aside()
        run.require_no_writer()
        begin_fork(run)
        run.check_before_starting()
        announce(run)
        return run, _supervise(run, plan, engine, signals)


def threads_of(role: str, plan: LaunchPlan) -> int:
    """Return the number of threads for one process of a role.

    Unless `threads` is set, the roles on this machine share its cores, and ACKs get the remainder.
    """
    threads: int = plan.config.values["threads"]
    if plan.sets_threads or threads > 1 or plan.engine != "local":
        return threads
    processes = 1 + len(plan.workers)
    share, remainder = divmod(max(usable_cores(), processes), processes)
    return share + (remainder // plan.workers.count("ack") if role == "ack" else 0)


def _open_engine(task_class: type[AnyTask], plan: LaunchPlan) -> Engine:
    if plan.engine == "ray":
        from utils.iota.launch.ray import RayEngine

        return RayEngine()
    if plan.engine == "slurm":
        folder = plan.config.section(task_class.settings_class).run_folder(task_class.name)
        return slurm_engine(folder, plan.config, plan.slurm_options)
    return LocalEngine()


def slurm_engine(folder: Path, config: Config, options: Sequence[str]) -> Engine:
    """Open the engine for a run or a sweep, in whose folder Slurm's logs go."""
    from utils.iota.launch.slurm import SlurmEngine

    patience = _LEASE_TIMEOUTS * config.section(IotaSettings).heartbeat_timeout
    return SlurmEngine(folder / "logs" / "slurm", options, patience)


def _supervise(run: Run, plan: LaunchPlan, engine: Engine, signals: StopSignals) -> int:
    directory = run.directory
    budget = _TimeBudget(directory, plan.limits.minutes)
    earlier_syn = directory.status().process_id
    folder = str(Path.cwd())
    liveness = LivenessMonitor(directory, run.iota.heartbeat_timeout)

    def spec_of(role: str) -> RoleSpec:
        threads = threads_of(role, plan)
        config = plan.config.taking("local", {"threads": threads})
        return RoleSpec(
            role=role,
            task=plan.task,
            folder=folder,
            config=config.to_json(),
            threads=threads,
            needs_gpu=config.section(RunSettings).device_of(role) != "cpu",
            minutes=budget.minutes_left(),
            steps=plan.limits.steps,
            env_steps=plan.limits.env_steps,
        )

    supervisor = Supervisor(engine, spec_of, ["syn", *plan.workers], directory, plan.restarts)
    try:
        with contextlib.suppress(KeyboardInterrupt), Progress("starting") as progress:
            while supervisor.code is None:
                with signals.deferred():
                    supervisor.step()
                with contextlib.suppress(OSError):  # The roles report errors of the directory.
                    budget.refresh()
                    if supervisor.has_left("ack") and not _has_an_ack(liveness):
                        log.warning("the last ACK has been stopped, so the run stops too")
                        break
                status = directory.status()
                if status.process_id != earlier_syn:
                    # A restarted SYN knows only its share of the minutes that were left.
                    share = status.share_done and max(status.share_done, budget.share_spent())
                    progress.show(progress_text(status), share)
                time.sleep(_POLL_SECONDS)
    finally:
        signals.ignore()
        code = supervisor.stop()
    return code


def _has_an_ack(liveness: LivenessMonitor) -> bool:
    """Return whether any ACK is alive, including one that was started by hand."""
    liveness.refresh()
    return bool(liveness.alive("ack"))


class _TimeBudget:
    """Counts `--minutes` from when this launch's first SYN takes the run, through all restarts."""

    def __init__(self, directory: SyncDirectory, minutes: float | None) -> None:
        self._directory = directory
        self._minutes = minutes
        self._earlier_generation = directory.last_generation()
        self._started: float | None = None

    def refresh(self) -> None:
        if self._started is None and self._directory.last_generation() > self._earlier_generation:
            self._started = time.monotonic()

    def share_spent(self) -> float:
        if self._started is None or not self._minutes:
            return 0.0
        return min(1.0, (time.monotonic() - self._started) / (60 * self._minutes))

    def minutes_left(self) -> float | None:
        return self._minutes and self._minutes * (1 - self.share_spent())
