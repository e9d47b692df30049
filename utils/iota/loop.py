"""The loop of a process: around one role, or around all of them for `--serial`."""

import contextlib
import shlex
import time
from collections.abc import Sequence

from utils.config import Config
from utils.errors import describe
from utils.files import random_id
from utils.iota.heartbeat import State
from utils.iota.ownership import ReplacedError
from utils.iota.run import Limits, Run
from utils.iota.status import progress_line
from utils.iota.syn import Syn
from utils.iota.workers import WORKERS, Worker
from utils.log import Every, Progress, also_log_to, log
from utils.signals import StopSignals
from utils.train.assembly import tune_process
from utils.train.task import AnyTask

_SHORTEST_PAUSE, _LONGEST_PAUSE, _PAUSE_AFTER_ERROR = 0.001, 0.02, 0.5


def run_role(role: str, run: Run, limits: Limits, signals: StopSignals, quiet: bool) -> None:
    tune_process(run.task.settings)
    also_log_to(run.task.folder / "logs" / f"{role}.log")
    only = Syn(run, limits) if role == "syn" else WORKERS[role](run)
    if not quiet:
        announce(run, tensorboard=role == "syn")
    _loop([only], signals, quiet)


def run_serially(run: Run, workers: Sequence[str], limits: Limits, signals: StopSignals) -> None:
    """The roles take turns, so a seed and a number of steps decide the weights."""
    tune_process(run.task.settings)
    also_log_to(run.task.folder / "logs" / "serial.log")
    run.task.repeatable = True
    roles: list[Syn | Worker] = []
    for number, role in enumerate(workers):
        # The number leads the id, so that files sort the same way in every run.
        own = _repeatable_run(type(run.task), run.config, f"{number:03}{random_id()}")
        roles.append(WORKERS[role](own, seed_from=f"{role} {number}"))
    roles.insert(0, Syn(run, limits))
    announce(run)
    _loop(roles, signals, quiet=False)


def _repeatable_run(task_class: type[AnyTask], config: Config, process_id: str) -> Run:
    run = Run(task_class, config, process_id)
    run.task.repeatable = True
    return run


def announce(run: Run, tensorboard: bool = True) -> None:
    log.info(f"the run is in {run.task.folder}")
    if tensorboard:
        log.info(f"see its curves with: tensorboard --logdir {shlex.quote(str(run.tensorboard))}")


def _loop(roles: Sequence[Syn | Worker], signals: StopSignals, quiet: bool) -> None:
    """The first role decides when to end. Only SYN has anything to finish before it stops."""
    leader, pause, due = roles[0], _SHORTEST_PAUSE, Every(0.5)
    trouble: int | None = None
    outcome: State | None = None
    with contextlib.suppress(KeyboardInterrupt), Progress(hidden=quiet) as progress:
        while outcome is None:
            signals.check()
            try:
                worked = [_step(role, signals) for role in roles]
                outcome, trouble = leader.outcome(), None
            except OSError as error:
                if not leader.run.holds(error.filename):
                    raise
                if error.errno != trouble:
                    log.warning(f"{describe(error)}; trying again")
                trouble = error.errno
                time.sleep(_PAUSE_AFTER_ERROR)
                continue
            except ReplacedError:
                leader.heartbeat.stop("stopped")
                raise
            if not quiet and due():
                is_syn = isinstance(leader, Syn)
                line = progress_line(leader.run.directory.status()) if is_syn else None
                progress.show(*(line or (leader.heartbeat.doing,)))
            if any(worked):
                pause = _SHORTEST_PAUSE
            else:
                time.sleep(pause)
                pause = min(1.5 * pause, _LONGEST_PAUSE)
    signals.ignore()
    if outcome and not quiet and isinstance(leader, Worker):
        log.info("SYN has ended the run; leaving")
    for role in reversed(roles):
        role.close(outcome or "stopped")


def _step(role: Syn | Worker, signals: StopSignals) -> bool:
    with signals.deferred() if isinstance(role, Syn) else contextlib.nullcontext():
        return role.step()
