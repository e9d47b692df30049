"""Running a sweep's trials on an engine, a few at a time, whatever becomes of each."""

import contextlib
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence

from utils.clock import running_seconds
from utils.errors import DamagedFileError
from utils.iota.launch.contract import TRIAL, Cause, Ending, Engine, Job, RoleSpec, seconds_to_stop
from utils.log import Progress, log, say
from utils.results.comparison import score_of
from utils.results.runs import FAILED, Results, read_run
from utils.signals import StopSignals
from utils.sweep.grid import LOG_FILE, PlannedTrial
from utils.sync.states import State
from utils.train.run import Limits

_POLL_SECONDS = 0.01
_TRIES = {Cause.KILLED: 3, Cause.EVICTED: 10}
"""How often a trial may end in these ways without having saved a later step."""


def results_of(planned: PlannedTrial) -> Results | None:
    with contextlib.suppress(FileNotFoundError, DamagedFileError):
        return read_run(planned.run_folder).results
    return None


def is_done(results: Results | None, limits: Limits) -> bool:
    """Whether a trial has reached one of these limits, or has ended itself before them."""
    if results is None or not results.has_ended:
        return False
    if results.outcome not in (State.FINISHED, State.OUT_OF_TIME):
        return True
    done_and_limit = [
        (results.steps, limits.steps),
        (results.epochs, limits.epochs),
        (results.env_steps, limits.env_steps),
        (results.seconds_trained / 60, limits.minutes),
    ]
    return any(limit is not None and done >= limit for done, limit in done_and_limit)


class Scheduler:
    """Runs the trials that are not done. One that a cluster evicts or loses is started again."""

    def __init__(
        self,
        engine: Engine,
        spec_of: Callable[[PlannedTrial], RoleSpec],
        trials: Sequence[PlannedTrial],
        limits: Limits,
        jobs: int,
    ) -> None:
        self.errors: dict[str, str] = {}
        """Why each failed trial has failed, by its folder."""
        self._engine = engine
        self._spec_of = spec_of
        self._limits = limits
        self._jobs = jobs
        self._count = len(trials)
        self._waiting = deque(each for each in trials if not is_done(results_of(each), limits))
        self._running: list[tuple[PlannedTrial, Job]] = []
        self._losses: Counter[tuple[str, int]] = Counter()  # by trial and step

    def run(self, signals: StopSignals) -> None:
        """Return once every trial has ended, or a signal has come and each has saved."""
        if done := self._count - len(self._waiting):
            log.info(f"{done} of {self._count} trials are done already")
        signals.ignore()
        try:
            with Progress("starting") as progress:
                while (self._waiting or self._running) and not signals.requested:
                    self._start_those_with_room()
                    self._show(progress)
                    time.sleep(_POLL_SECONDS)
                    for planned, ending in self._endings():
                        if not signals.requested:  # Ctrl-C reaches the trials too.
                            self._judge(planned, ending)
        finally:
            self._stop()

    def _start_those_with_room(self) -> None:
        while self._waiting and len(self._running) < self._jobs:
            planned = self._waiting.popleft()
            planned.write_config()
            self._running.append((planned, self._start(planned)))

    def _start(self, planned: PlannedTrial) -> Job:
        spec = self._spec_of(planned)
        return self._engine.start(planned.trial.folder, lambda: spec)

    def _endings(self) -> list[tuple[PlannedTrial, Ending]]:
        """Poll the jobs, and take out those that have ended."""
        ended = []
        running = []
        for planned, job in self._running:
            lines, ending = job.poll()
            for line in lines:
                say(line)
            if ending:
                ended.append((planned, ending))
            else:
                running.append((planned, job))
        self._running = running
        return ended

    def _judge(self, planned: PlannedTrial, ending: Ending) -> None:
        name = planned.trial.folder
        results = results_of(planned)
        place = name, results.steps if results else 0
        self._losses[place] += 1
        if results and is_done(results, self._limits):
            score = score_of(results)
            scored = "" if score is None else f", {results.best['name']} {score:.4g}"
            log.info(f"{name}: {results.outcome} at step {results.steps}{scored} ({self._tally()})")
        elif self._losses[place] < _TRIES.get(ending.cause, 1):
            log.warning(f"{name} {ending.how}; starting it again")
            self._waiting.append(planned)
        else:
            has_failed = results and results.outcome == FAILED
            self.errors[name] = (results.error if results and has_failed else "") or ending.how
            log.warning(f"{name} failed: {self.errors[name]}; see {planned.folder / LOG_FILE}")

    def _ended_count(self) -> int:
        return self._count - len(self._waiting) - len(self._running)

    def _tally(self) -> str:
        failed = f", {len(self.errors)} failed" if self.errors else ""
        return f"{self._ended_count()} of {self._count} trials{failed}"

    def _show(self, progress: Progress) -> None:
        text = f"{self._tally()}, {len(self._running)} running"
        progress.show(text, self._ended_count() / self._count)

    def _stop(self) -> None:
        for _, job in self._running:
            job.stop()
        asked = running_seconds()
        while self._running and running_seconds() - asked < seconds_to_stop(TRIAL):
            time.sleep(_POLL_SECONDS)
            self._endings()
        for _, job in self._running:
            job.kill()
