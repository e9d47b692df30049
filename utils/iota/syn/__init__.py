"""SYN owns the weights: it reduces updates, steps and broadcasts, and alone keeps the records.

An update goes through `_reduce`, `_fault_of`, `_apply` and `_publish`, in that order.
"""

import contextlib
import functools
import math
import time
from collections.abc import Callable
from typing import Any

from utils.clock import running_seconds
from utils.errors import DamagedFileError, NotFiniteError
from utils.iota.messages import MessageOrigin
from utils.iota.retry import retrying
from utils.iota.syn.cleanup import Sweeper
from utils.iota.syn.inbox import Inbox
from utils.iota.syn.live_config import LiveConfig
from utils.iota.syn.records import RunRecords
from utils.iota.syn.resuming import ResumeState, resume
from utils.iota.syn.status_writer import RateMeter, StatusWriter
from utils.iota.validation import validation_reports
from utils.log import Throttle, log
from utils.signals import StopSignals
from utils.sync.broadcast import Broadcast
from utils.sync.directory import Stamp
from utils.sync.liveness import DELAY_ADVICE, LivenessMonitor
from utils.sync.states import Activity, Awaited, Phase, State
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import Update
from utils.train.run import Limits, Run
from utils.train.task import NoDataError
from utils.train.weights import FixedState, weights_of, weights_sha256

_WEIGHTS_KEPT = 3
_NOT_FINITE_IN_A_ROW = 50
_SECONDS_BETWEEN_POLLS = 0.2  # of the config file, the heartbeats and the reports
_SECONDS_BETWEEN_STATUSES = 1.0
_SECONDS_TO_RETRY = 1.0  # when asked to stop


class Syn:
    """The parameter server of a run, driven by calls of `step`, `outcome` and at last `close`.

    Any file operation in `step` may fail; the next call then takes up from there. Under `--serial`,
    `cursors` tells how far each worker has come in its data, for the checkpoints to keep.
    """

    def __init__(
        self, run: Run, limits: Limits, cursors: Callable[[], list[Any]] | None = None
    ) -> None:
        self.run = run
        self._cursors = cursors
        self._limits = limits
        self._stepper = Stepper(run.task)
        self._state = FixedState(run.task)
        run.check_before_starting()  # Bad input is refused before anything is changed.
        run.directory.create()
        self._liveness = LivenessMonitor(run.directory, run.iota.heartbeat_timeout)
        self._ownership = run.claim("syn")
        self.heartbeat = self._ownership.heartbeat
        try:
            _, about_load_dir = run.check_before_starting()
            run.directory.establish(run.identity)
            resumed = resume(run, self._stepper)
            run.take_folder(is_new=resumed.is_new_run)
            self._records = RunRecords(run, self._ownership, self._stepper, resumed, limits)
            self._liveness.refresh()
        except BaseException:
            self._ownership.close()
            raise

        self._counters = resumed.counters
        self.resumed_cursors = resumed.cursors
        self._lineage = resumed.lineage
        self._inbox = Inbox(run.directory, self._counters, run.task.device)
        self._sweeper = Sweeper(run)
        self._is_poll_due = Throttle(_SECONDS_BETWEEN_POLLS)
        self._is_weights_check_due = Throttle(run.iota.heartbeat_timeout)
        self._started_at = time.monotonic()
        self._status_written_at = -math.inf
        self._ended_at: float | None = None
        self._is_published = False  # whether the last broadcast is up to date; `step` sees to it
        self._is_all_saved = False
        self._has_warned_of_delay = False
        self._warned_min_counts: set[int] = set()
        self.heartbeat.meter.restart_clocks()

        self._log_start(resumed, about_load_dir)
        self._live_config = LiveConfig(run, self._records.events, resumed, self.version)
        self._status = StatusWriter(
            run=run,
            ownership=self._ownership,
            counters=self._counters,
            inbox=self._inbox,
            records=self._records,
            live_config=self._live_config,
            liveness=self._liveness,
            step_rate=RateMeter(self.version),
            update_rate=RateMeter(self._counters.applied),
            env_step_rate=RateMeter(self._counters.env_steps),
        )
        self._records.update_results()

    @property
    def version(self) -> int:
        """The number of optimizer steps that the run has taken."""
        return self._stepper.steps

    def step(self) -> bool:
        """Do whatever is due without waiting, and return whether the optimizer took a step."""
        # Under `--serial` the Task is `repeatable`, and nothing that matters may depend on a clock.
        if self._is_poll_due() or self.run.task.repeatable:
            self._poll()
        if self._ended_at is None and self._limit_reached():
            self._ended_at = running_seconds()
            self._is_published = False
        stepped = self._is_published and self._ended_at is None and self._reduce()
        # Under `--serial` an edit holds for all updates of a step, so that a replay can repeat it.
        if not (self._cursors and self._inbox.pending):
            self._follow_edits()
        if self._is_published and not stepped and self._is_weights_check_due():
            self._is_published = self._are_weights_whole()
        if not self._is_published:
            self._publish()
        if time.monotonic() - self._status_written_at >= _SECONDS_BETWEEN_STATUSES:
            self._write_status()
            self._sweeper.sweep(self._liveness)
        if self._records.is_checkpoint_due():
            self._records.save_checkpoint()
        return stepped

    def outcome(self, signals: StopSignals | None = None) -> State | None:
        """Return how the run ended, once its last weights are scored and saved; until then None."""
        self._require_finite_updates()
        if self._ended_at is None or not self._is_published:
            return None
        if self._records.reports.scored_version < self.version:
            awaited = {self._liveness.beats[tst].waiting_for for tst in self._liveness.alive("tst")}
            can_tst_score = bool(awaited - {Awaited.VALIDATION_DATA})
            in_time = running_seconds() - self._ended_at < self.run.iota.final_test_seconds
            if can_tst_score and (in_time or self.run.task.repeatable):
                self.heartbeat.doing = Phase.WAITING_FOR_TST
                return None
            if Awaited.VALIDATION_DATA not in awaited:
                self._score_last_weights(signals)
        self._save_all()  # Here, unlike in `close`, a full disk can be waited out.
        self._is_all_saved = True
        return self._limit_reached()

    def close(self, state: State) -> None:
        """Stop cleanly, so that the next SYN goes on from exactly here."""
        self.heartbeat.doing = state
        try:
            if not self._is_all_saved:
                retrying(self._save_all, self.run, _SECONDS_TO_RETRY)
            digest = weights_sha256(weights_of(self.run.task))
            retrying(lambda: self._write_status(digest), self.run, _SECONDS_TO_RETRY)
            standing = {**self._records.standing(), "weights_sha256": digest}
            write_results = functools.partial(self._records.results.write, str(state), standing)
            retrying(write_results, self.run, _SECONDS_TO_RETRY)
            log.info(f"{state} at step {self.version}; saved in {self.run.checkpoints.folder}")
        finally:
            self._records.events.close()
            self.heartbeat.stop(state)

    def record_failure(self, error: Exception) -> None:
        self._records.results.fail(error, self._records.standing())

    # From updates to a broadcast.

    def _reduce(self) -> bool:
        """Collect new updates, and step on them if there are enough. Returns whether it did."""
        inbox = self._inbox
        iota = self.run.iota
        acks = self._liveness.alive("ack")
        inbox.collect(self._fault_of)
        self.heartbeat.doing = Phase.TRAINING if acks else Phase.WAITING_FOR_ACK
        max_wait = math.inf if self.run.task.repeatable else iota.max_wait_seconds
        is_ready = inbox.is_ready(iota.min_update_count, acks, iota.max_pending, max_wait)
        stepped = is_ready and self._apply()
        # Rejections are committed with the next step, if one is on its way.
        if stepped or (inbox.holds_rejected() and not inbox.pending):
            self._is_published = False
        return stepped

    def _fault_of(self, origin: MessageOrigin, update: Update) -> str | None:
        """Return the reason to reject an update, or None if it is good."""
        if origin.run_id != self.run.identity.run_id:
            return "wrong run"
        if origin.model_hash != self.run.identity.model_hash:
            return "wrong shape"
        if origin.source_hash not in (self.run.code.source_hash, ""):
            return "other code"
        # Weights that proved damaged may have been a version ahead of ours.
        if abs(self.version - origin.version) > self.run.iota.max_staleness:
            return "stale"
        return self._stepper.fault_of(update)

    def _apply(self) -> bool:
        """Take an optimizer step on the pending updates. Returns False if it was rolled back."""
        pending = list(self._inbox.pending.values())
        rate = self._stepper.learning_rate
        try:
            with self.heartbeat.meter.timing(Activity.WORKING):
                norms = self._stepper.step(self._inbox.updates())
        except NotFiniteError as error:
            self._inbox.roll_back(str(error))
            return False
        self._inbox.mark_applied(self.version)
        self._counters.env_steps = self._stepper.env_steps
        self._records.cursors = self._cursors() if self._cursors else None
        self.heartbeat.meter.count_one()
        min_count = self.run.iota.min_update_count
        if len(pending) < min_count and min_count not in self._warned_min_counts:
            log.warning(f"too few ACKs for {min_count} updates a step; going on with fewer")
            self._warned_min_counts.add(min_count)
        self._records.record_step(pending, rate, norms)
        return True

    def _publish(self) -> None:
        """Broadcast the weights. Until this commit, no update counts as applied or rejected."""
        run = self.run
        stamp = Stamp(self._ownership.generation, self.version)
        earlier = [other for other in self._lineage if other != stamp]
        parent = earlier[-1] if earlier else None
        self._counters.stated = self._live_config.stated_live_keys()
        self._ownership.require_sync_directory()
        Broadcast(
            identity=run.identity,
            stamp=stamp,
            parent=parent,
            counters=self._counters,
            live=run.config.of_kind("live"),
            is_last=self._ended_at is not None,
            weights=self._state.tensors(),
            code=run.code,
        ).write(run.directory, run.iota.durable_weights)
        self._lineage = [*earlier, stamp][-_WEIGHTS_KEPT:]
        self._ownership.require_sync_directory()
        self._inbox.clear_away(up_to=parent.version if parent else -1)
        self._sweeper.drop_weights_but(self._lineage)
        self._is_published = True

    def _are_weights_whole(self) -> bool:
        """Read the last broadcast back. If it is damaged, the ACKs would wait for it for ever."""
        try:
            Broadcast.read(self.run.directory, self._lineage[-1])
        except (DamagedFileError, FileNotFoundError):
            self._ownership.require_sync_directory()
            log.warning(f"the weights of step {self.version} are damaged; publishing them again")
            return False
        return True

    # Starting and ending.

    def _log_start(self, resumed: ResumeState, about_load_dir: str) -> None:
        if resumed.is_new_run:
            log.info("starting a new run")
        else:
            log.info(f"resuming the run at step {self.version}")
        if about_load_dir:
            log.info(about_load_dir)
        if self._limits.steps is not None and 0 < self._limits.steps <= self.version:
            log.info(f"the run has already taken {self.version} steps; raise --steps to go on")
        elif self.version and self._limit_reached() == State.FINISHED:
            log.info("the run has already reached --env_steps; raise it to go on")

    def _limit_reached(self) -> State | None:
        minutes = self._limits.minutes
        if self._limits.are_reached_at(self.version, self._counters.env_steps):
            return State.FINISHED
        if minutes is not None and time.monotonic() - self._started_at >= 60 * minutes:
            return State.OUT_OF_TIME
        return None

    def _share_done(self) -> float | None:
        """Return how far the run is towards its nearest limit, or None if it has no limit."""
        shares = []
        if self._limits.minutes:
            shares.append((time.monotonic() - self._started_at) / (60 * self._limits.minutes))
        if self._limits.steps:
            shares.append(self.version / self._limits.steps)
        if self._limits.env_steps:
            shares.append(self._counters.env_steps / self._limits.env_steps)
        return min(1.0, max(shares)) if shares else None

    def _require_finite_updates(self) -> None:
        """End a run that has diverged: its weights no longer change, so it would never recover."""
        streaks = self._inbox.not_finite
        if not streaks or self._inbox.pending or self._ended_at is not None:
            return
        shortest = min((streaks[ack] for ack in self._liveness.alive("ack")), default=0)
        if shortest >= _NOT_FINITE_IN_A_ROW:
            self._save_all()
            self._write_status()
            raise NotFiniteError(
                f"each ACK's last {_NOT_FINITE_IN_A_ROW} updates for step {self.version + 1} "
                "were not finite"
            )

    def _score_last_weights(self, signals: StopSignals | None) -> None:
        """Stand in for a TST that is absent or late, so that the last weights can be the best."""
        self._save_all()
        if self._records.reports.scored_version >= self.version:
            return
        self.heartbeat.doing = Phase.SCORING
        identity = self.run.identity
        origin = MessageOrigin(
            identity.run_id,
            identity.model_hash,
            self._ownership.generation,
            self.version,
            env_steps=self._counters.env_steps,
        )
        reports = []
        interruptible = signals.interruptible() if signals else contextlib.nullcontext()
        with interruptible, contextlib.suppress(NoDataError):
            reports = list(validation_reports(self.run, origin))
        for report in reports:
            self._records.reports.record_evaluation(report)

    # Upkeep between steps.

    def _poll(self) -> None:
        """Take in config edits, heartbeats and reports."""
        self._live_config.read_file()
        if self._records.config_warnings != self._live_config.warnings:
            self._records.config_warnings = self._live_config.warnings
            self._records.update_results()
        if not self._cursors:
            self._follow_edits()
        if self._liveness.is_due() or self.run.task.repeatable:
            self._liveness.refresh()
        if self._liveness.delay and not self._has_warned_of_delay:
            log.warning(f"heartbeats arrive in bursts. {DELAY_ADVICE}")
            self._has_warned_of_delay = True
        best = self._records.checkpoints.best
        self._records.reports.read_reports()
        if self._records.checkpoints.best != best:
            self._records.update_results()

    def _follow_edits(self) -> None:
        if self._live_config.follow(self.version, keep_weights=lambda: self._records.pin("edit")):
            self._is_published = False
            self._status_written_at = -math.inf
            self._records.update_results()

    def _save_all(self) -> None:
        self._ownership.require()
        self._records.reports.read_reports()
        self._records.flush_events()
        self._publish()
        self._records.save_checkpoint()
        self._records.refresh_bundle()

    def _write_status(self, digest: str | None = None) -> None:
        self._status_written_at = time.monotonic()
        self._records.flush_events()
        self._status.write(self.version, self._share_done(), weights_sha256=digest)
