"""The loop of a process: around one role, or around all of them for `--serial`."""

import contextlib
import logging
import time
from collections.abc import Sequence

from utils.config import Config
from utils.files import random_id
from utils.iota.launch.watchdog import Watchdog
from utils.iota.retry import Retry, retrying
from utils.iota.status import progress_line
from utils.iota.syn import Syn
from utils.iota.workers import WORKERS, Worker
from utils.log import Progress, Throttle, also_log_to, log
from utils.signals import StopSignals
from utils.sync.heartbeat import State
from utils.sync.ownership import ReplacedError
from utils.train.assembly import tune_process
from utils.train.run import Limits, Run
from utils.train.run.announcing import announce
from utils.train.task import AnyTask

_Role = Syn | Worker

_SHORTEST_PAUSE = 0.001


def run_role(role: str, run: Run, limits: Limits, signals: StopSignals, launched: bool) -> None:
    """A launcher shows the progress itself, and starts a role again that has hung."""
    _set_up(run, role)
    only = retrying(lambda: Syn(run, limits) if role == "syn" else WORKERS[role](run), run)
    if not launched:
        announce(run, with_commands=role == "syn")
        if role != "syn":
            log.info(f"waiting for SYN's weights in {run.directory.root}")
    _loop([only], signals, launched)


def run_serially(run: Run, workers: Sequence[str], limits: Limits, signals: StopSignals) -> None:
    """The roles take turns, so a seed and a number of steps decide the weights."""
    _set_up(run, "serial")
    run.task.repeatable = True
    roles: list[_Role] = []
    for number, role in enumerate(workers):
        # The number leads the id, so that files sort the same way in every run.
        own = _repeatable_run(type(run.task), run.config, f"{number:03}{random_id()}", role)
        roles.append(WORKERS[role](own, seed_from=f"{role} {number}"))
    roles.insert(0, Syn(run, limits))
    announce(run)
    _loop(roles, signals, launched=False)


def _set_up(run: Run, name: str) -> None:
    tune_process(run.task.settings)
    also_log_to(run.task.folder / "logs" / f"{name}.log")
    if run.iota.log_updates:
        log.setLevel(logging.DEBUG)


def _repeatable_run(task_class: type[AnyTask], config: Config, process_id: str, role: str) -> Run:
    run = Run(task_class, config, process_id, role)
    run.task.repeatable = True
    return run


def _loop(roles: Sequence[_Role], signals: StopSignals, launched: bool) -> None:
    """The first role decides when to end. Only SYN has anything to finish before it stops."""
    leader, outcome = roles[0], None
    watchdog = Watchdog(leader.run.iota.hang_seconds if launched else 0)
    try:
        with contextlib.suppress(KeyboardInterrupt), Progress(hidden=launched) as progress:
            outcome = _until_the_end(roles, signals, watchdog, None if launched else progress)
    except Exception as error:
        leader.heartbeat.trouble = f"{type(error).__name__}: {error}"[:200]
        for role in roles:
            role.heartbeat.stop("stopped" if isinstance(error, ReplacedError) else "failed")
        raise
    signals.ignore()
    if outcome and not launched and isinstance(leader, Worker):
        log.info("SYN has ended the run; leaving")
    for role in reversed(roles):
        role.close(outcome or "stopped")


def _until_the_end(
    roles: Sequence[_Role], signals: StopSignals, watchdog: Watchdog, progress: Progress | None
) -> State:
    leader, pause, due = roles[0], _SHORTEST_PAUSE, Throttle(0.5)
    trouble = Retry(leader.run)
    while True:
        signals.check()
        watchdog.feed()
        try:
            worked = [_step(role, signals) for role in roles]
            with _uninterrupted(leader, signals):
                if (
                    outcome := leader.outcome(signals)
                    if isinstance(leader, Syn)
                    else leader.outcome()
                ):
                    return outcome
        except OSError as error:
            trouble.sit_out(error)
            continue
        else:
            trouble.clear()
        finally:
            leader.heartbeat.trouble = trouble.description
        if progress and due():
            is_syn = isinstance(leader, Syn)
            line = progress_line(leader.run.directory.status()) if is_syn else None
            progress.show(*(line or (leader.heartbeat.doing,)))
        if any(worked):
            pause = _SHORTEST_PAUSE
        else:
            time.sleep(pause)
            pause = min(1.5 * pause, leader.run.iota.poll_seconds)


def _step(role: _Role, signals: StopSignals) -> bool:
    with _uninterrupted(role, signals), role.heartbeat.effort.spent("syncing"):
        return role.step()


def _uninterrupted(role: _Role, signals: StopSignals) -> contextlib.AbstractContextManager[None]:
    return signals.deferred() if isinstance(role, Syn) else contextlib.nullcontext()
