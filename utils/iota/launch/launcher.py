"""One start of a run: where its roles go, what each is told, and how long it lasts."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from utils.config import Config
from utils.cores import usable_cores
from utils.iota.launch.contract import Engine, Order
from utils.iota.launch.local import LocalEngine
from utils.iota.launch.supervisor import Supervisor
from utils.iota.settings import IotaSettings
from utils.iota.status import progress_line
from utils.log import Progress, log
from utils.signals import StopSignals
from utils.sync.directory import SyncDirectory
from utils.sync.heartbeat import LivenessMonitor
from utils.train.assembly import usable_device
from utils.train.run import Limits, Run
from utils.train.run.announcing import announce
from utils.train.settings import RunSettings
from utils.train.task import AnyTask


@dataclass(frozen=True)
class Plan:
    """What the command line asks for."""

    task: str
    config: Config
    workers: Sequence[str]
    limits: Limits
    fresh: bool
    restarts: int
    engine: str
    slurm_options: Sequence[str]
    sets_threads: bool


def launch(task_class: type[AnyTask], plan: Plan) -> tuple[Run, int]:
    """Returns the run and the exit code."""
    for role in ("syn", *plan.workers) if plan.engine == "local" else ():
        usable_device(plan.config.section(RunSettings).device_of(role))
    with contextlib.closing(_open_engine(task_class, plan)) as engine:
        signals = StopSignals()  # Only now: Ray puts in a handler of its own.
        # The launcher computes nothing, and its machine may have no GPU.
        run = Run(
            task_class, plan.config.taking("local", {"device": "cpu"}), inherit=not plan.fresh
        )
        if plan.fresh:
            run.move_aside()
        run.require_no_writer()
        run.check_before_starting()
        announce(run)
        return run, _supervise(run, plan, engine, signals)


def threads_of(role: str, plan: Plan) -> int:
    """Unless `threads` is set, the roles on this machine share its cores. ACKs get what is left."""
    threads: int = plan.config.values["threads"]
    if plan.sets_threads or threads > 1 or plan.engine != "local":
        return threads
    processes = 1 + len(plan.workers)
    share, left = divmod(max(usable_cores(), processes), processes)
    return share + (left // plan.workers.count("ack") if role == "ack" else 0)


def _open_engine(task_class: type[AnyTask], plan: Plan) -> Engine:
    if plan.engine == "ray":
        from utils.iota.launch.ray import RayEngine

        return RayEngine()
    if plan.engine == "slurm":
        from utils.iota.launch.slurm import SlurmEngine

        folder = plan.config.section(task_class.settings_class).run_folder(task_class.name)
        patience = 6 * plan.config.section(IotaSettings).heartbeat_timeout
        return SlurmEngine(folder / "logs" / "slurm", plan.slurm_options, patience)
    return LocalEngine()


def _supervise(run: Run, plan: Plan, engine: Engine, signals: StopSignals) -> int:
    directory, clock = run.directory, _Clock(run.directory, plan.limits.minutes)
    earlier_syn, folder = directory.status().get("syn"), str(Path.cwd())
    census = LivenessMonitor(directory, run.iota.heartbeat_timeout)

    def order_of(role: str) -> Order:
        threads = threads_of(role, plan)
        config = plan.config.taking("local", {"threads": threads})
        return Order(
            role=role,
            task=plan.task,
            folder=folder,
            config=config.to_json(),
            threads=threads,
            needs_gpu=config.section(RunSettings).device_of(role) != "cpu",
            minutes=clock.minutes_left(),
            steps=plan.limits.steps,
        )

    supervisor = Supervisor(engine, order_of, ["syn", *plan.workers], directory, plan.restarts)
    try:
        with contextlib.suppress(KeyboardInterrupt), Progress("starting") as progress:
            while supervisor.code is None:
                with signals.deferred():
                    supervisor.step()
                with contextlib.suppress(OSError):  # The roles report a directory in trouble.
                    clock.refresh()
                    if supervisor.has_left("ack") and not _has_an_ack(census):
                        log.warning("the last ACK has been stopped, so the run stops too")
                        break
                if (status := directory.status()).get("syn") != earlier_syn:
                    text, share = progress_line(status)
                    progress.show(text, share and max(share, clock.share_spent()))
                time.sleep(0.1)
    finally:
        signals.ignore()
        code = supervisor.stop()
    return code


def _has_an_ack(census: LivenessMonitor) -> bool:
    """One that was started by hand will do."""
    census.refresh()
    return bool(census.alive("ack"))


class _Clock:
    """`--minutes` count from when this start's first SYN takes the run, through all restarts."""

    def __init__(self, directory: SyncDirectory, minutes: float | None) -> None:
        self._directory, self._minutes = directory, minutes
        self._earlier_epoch = directory.last_epoch()
        self._started: float | None = None

    def refresh(self) -> None:
        if self._started is None and self._directory.last_epoch() > self._earlier_epoch:
            self._started = time.monotonic()

    def share_spent(self) -> float:
        if self._started is None or not self._minutes:
            return 0.0
        return min(1.0, (time.monotonic() - self._started) / (60 * self._minutes))

    def minutes_left(self) -> float | None:
        return self._minutes and self._minutes * (1 - self.share_spent())
