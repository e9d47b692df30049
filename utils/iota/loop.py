"""The main loop of a process, which steps one role, or all of them for `--serial`."""

import contextlib
import logging
import time
from collections import deque
from collections.abc import Sequence

from utils.files import names_in, random_id
from utils.iota.launch.watchdog import Watchdog
from utils.iota.retry import Retry, retrying
from utils.iota.status import progress_text
from utils.iota.syn import Syn
from utils.iota.workers import WORKERS, Cursor, Worker
from utils.log import Progress, Throttle, also_log_to, log
from utils.signals import StopSignals
from utils.sync.ownership import ReplacedError
from utils.sync.states import Activity, State
from utils.train.assembly import tune_process
from utils.train.run import Limits, Run
from utils.train.run.announcing import announce

_Role = Syn | Worker

_SHORTEST_PAUSE = 0.0001
_PAUSE_SHARE = 0.15  # of the wait so far
_FIRST_PAUSE_SHARE = 0.8  # of the shortest recent wait
_WAITS_KEPT = 8
_SECONDS_BETWEEN_PROGRESS = 0.5
_LONGEST_ERROR = 200  # characters, in a heartbeat


def run_role(name: str, run: Run, limits: Limits, signals: StopSignals, launched: bool) -> None:
    """Run one role until the run ends or a signal stops it.

    A `launched` role shows no progress, and reports to its launcher's watchdog.
    """
    _set_up(run, name)
    role = retrying(lambda: Syn(run, limits) if name == "syn" else WORKERS[name](run), run)
    if not launched:
        announce(run, with_commands=name == "syn")
        if name != "syn":
            log.info(f"waiting for SYN's weights in {run.directory.root}")
    _loop([role], signals, launched)


def run_serially(run: Run, workers: Sequence[str], limits: Limits, signals: StopSignals) -> None:
    """Run SYN and `workers` in turns, so that a seed and a number of steps decide the weights."""
    _set_up(run, "serial")
    run.task.repeatable = True
    roles: list[Worker] = []
    for index, name in enumerate(workers):
        # The index leads the id, so that files sort the same way in every run.
        own_run = Run(type(run.task), run.config, f"{index:03}{random_id()}", name)
        own_run.task.repeatable = True
        roles.append(WORKERS[name](own_run, seed_from=f"{name} {index}"))
    syn = Syn(run, limits, cursors=lambda: [[role.name, *role.cursor] for role in roles])
    for name in names_in(run.directory.orders):
        (run.directory.orders / name).unlink(missing_ok=True)
    cursors = syn.resumed_cursors or []
    if [name for name, *_ in cursors] == [role.name for role in roles]:
        # What the workers made after the last step, they will now make again.
        for role, (_, *cursor) in zip(roles, cursors, strict=True):
            role.go_on_from(Cursor(*cursor))
        for name in names_in(run.directory.updates):
            (run.directory.updates / name).unlink()
        run.task.store.clear_queue()
    announce(run)
    _loop([syn, *roles], signals, launched=False)


def _set_up(run: Run, name: str) -> None:
    tune_process(run.task.settings)
    also_log_to(run.task.folder / "logs" / f"{name}.log")
    if run.iota.log_updates:
        log.setLevel(logging.DEBUG)


def _loop(roles: Sequence[_Role], signals: StopSignals, launched: bool) -> None:
    """Step the roles until the first of them ends the run or a signal comes, and close them."""
    leader = roles[0]
    outcome = None
    watchdog = Watchdog(leader.run.iota.hang_seconds if launched else 0)
    try:
        with contextlib.suppress(KeyboardInterrupt), Progress(hidden=launched) as progress:
            outcome = _until_the_end(roles, signals, watchdog, None if launched else progress)
    except Exception as error:
        leader.heartbeat.error = f"{type(error).__name__}: {error}"[:_LONGEST_ERROR]
        state = State.STOPPED if isinstance(error, ReplacedError) else State.FAILED
        if isinstance(leader, Syn):
            leader.record_failure(error)
        for role in roles:
            role.heartbeat.stop(state)
        raise
    signals.ignore()
    if outcome and not launched and isinstance(leader, Worker):
        log.info("SYN has ended the run; leaving")
    for role in reversed(roles):
        role.close(outcome or State.STOPPED)


def _until_the_end(
    roles: Sequence[_Role], signals: StopSignals, watchdog: Watchdog, progress: Progress | None
) -> State:
    leader = roles[0]
    pauses = _Pauses()
    is_progress_due = Throttle(_SECONDS_BETWEEN_PROGRESS)
    retry = Retry(leader.run)
    while True:
        signals.check()
        watchdog.feed()
        began = time.monotonic()
        try:
            worked = [_step(role, signals) for role in roles]
            if outcome := _outcome(leader, signals):
                return outcome
        except OSError as error:
            retry.back_off(error)
            continue
        else:
            retry.reset()
        finally:
            leader.heartbeat.error = retry.description
        if progress and is_progress_due():
            _show_progress(leader, progress)
        if any(worked):
            pauses.end_wait(began)
        else:
            time.sleep(min(pauses.next(began), leader.run.iota.poll_seconds))


class _Pauses:
    """How long to sleep between two looks. ACK and SYN wait about as long for each step.

    So most of a wait is one sleep, and only its end costs many looks.
    """

    def __init__(self) -> None:
        self._waits: deque[float] = deque(maxlen=_WAITS_KEPT)
        self._waiting_since: float | None = None

    def next(self, now: float) -> float:
        if self._waiting_since is None:
            self._waiting_since = now
            return max(_SHORTEST_PAUSE, _FIRST_PAUSE_SHARE * min(self._waits, default=0))
        return max(_SHORTEST_PAUSE, _PAUSE_SHARE * (now - self._waiting_since))

    def end_wait(self, now: float) -> None:
        if self._waiting_since is not None:
            self._waits.append(now - self._waiting_since)
        self._waiting_since = None


def _step(role: _Role, signals: StopSignals) -> bool:
    # Only SYN has anything to finish before a signal may stop it.
    uninterrupted = signals.deferred() if isinstance(role, Syn) else contextlib.nullcontext()
    with uninterrupted, role.heartbeat.meter.timing(Activity.SYNCING):
        return role.step()


def _outcome(role: _Role, signals: StopSignals) -> State | None:
    if isinstance(role, Worker):
        return role.outcome()
    with signals.deferred():
        return role.outcome(signals)


def _show_progress(role: _Role, progress: Progress) -> None:
    if isinstance(role, Worker):
        progress.show(role.heartbeat.doing)
    else:
        status = role.run.directory.status()
        progress.show(progress_text(status), status.share_done)
