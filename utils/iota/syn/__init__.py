"""SYN owns the weights: it reduces updates, steps and broadcasts, and alone keeps the records."""

import contextlib
import math
import time
from dataclasses import asdict
from typing import Any

from utils.clock import running_seconds
from utils.config.watcher import ConfigWatcher
from utils.errors import DamagedFileError, NotFiniteError
from utils.files import write_json
from utils.iota.messages import CPU_SECONDS, Origin
from utils.iota.pace import Pace
from utils.iota.retry import retrying
from utils.iota.syn.cleanup import Sweeper
from utils.iota.syn.inbox import Inbox
from utils.iota.syn.reports import ReportReader, add_metrics
from utils.iota.syn.resuming import ResumeState, resume
from utils.iota.validation import validation_reports
from utils.log import Throttle, log
from utils.metrics import Metric
from utils.signals import StopSignals
from utils.sync.broadcast import Broadcast
from utils.sync.directory import DELAY_ADVICE, Stamp
from utils.sync.effort import new_cpu_seconds
from utils.sync.heartbeat import NO_VALIDATION_DATA, LivenessMonitor, State
from utils.train.checkpoint import Checkpoint
from utils.train.checkpoint.writer import CheckpointWriter
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import Update
from utils.train.run import Limits, Run, edit_heading
from utils.train.run.folder import BUNDLE_FILE
from utils.train.summaries.event_writer import EventWriter
from utils.train.task import NoDataError
from utils.train.weights import Weights, state_of, weights_of, weights_sha256

_WEIGHTS_KEPT = 3
_EDITS_KEPT = 100
_NOT_FINITE_IN_A_ROW = 50
_SECONDS_TO_RETRY = 1.0  # when asked to stop


class Syn:
    """Any file operation in `step` may fail; the next call then takes up from there."""

    def __init__(self, run: Run, limits: Limits) -> None:
        self.run, self._limits = run, limits
        self._stepper = Stepper(run.task)
        run.check_before_starting()  # Bad input is refused before anything is changed.
        run.directory.create()
        timeout = run.iota.heartbeat_timeout
        self._census = LivenessMonitor(run.directory, timeout)
        self._ownership = run.claim("syn")
        self._epoch = self._ownership.epoch
        self.heartbeat = self._ownership.heartbeat
        try:
            about_load_dir = run.check_before_starting()[1]
            run.directory.establish(run.identity)
            past = resume(run, self._stepper)
            run.take_folder(is_new=not past.config)
            self._tally, self._lineage = past.tally, past.lineage
            self._writer = CheckpointWriter(run, self._ownership, past.checkpoint)
            self._curves = EventWriter(
                run.tensorboard, run.task.name, self.version, self._tally.totals
            )
            scored = past.checkpoint.progress.get("scored_version", 0) if past.checkpoint else 0
            self._referee = ReportReader(run, self._curves, self._writer, self._checkpoint, scored)
            self._referee.publish_best(self._writer.adopt_best())
            if past.config:
                self._writer.pin("start", self.version, self._current_checkpoint)
            self._census.refresh()
        except BaseException:
            self._ownership.close()
            raise

        self._inbox = Inbox(run.directory, self._tally, run.task.device)
        self._sweeper = Sweeper(run)
        self._steps, self._updates = Pace(self.version), Pace(self._tally.applied)
        self._often, self._rarely = Throttle(0.2), Throttle(timeout)
        self._started = time.monotonic()
        self._saved_at = self._summarised_at = -math.inf
        self._ended_at: float | None = None
        self._is_published = self._is_settled = False
        self._said: set[str] = set()
        self.heartbeat.effort.begin()

        log.info(
            f"resuming the run at step {self.version}" if past.config else "starting a new run"
        )
        if about_load_dir:
            log.info(about_load_dir)
        if limits.steps is not None and 0 < limits.steps <= self.version:
            log.info(f"the run has already taken {self.version} steps; raise --steps to go on")
        self._watcher = ConfigWatcher(run.config)
        self._waiting_edit: dict[str, Any] = {}
        self._resume_config(past)

    @property
    def version(self) -> int:
        return self._stepper.steps

    def step(self) -> bool:
        """Returns whether there was anything to do."""
        if self._often() or self.run.task.repeatable:
            if self._follow_config():
                self._is_published, self._summarised_at = False, -math.inf
            self._take_census()
            self._referee.read_reports()
        if self._ended_at is None and self._limit_reached():
            self._ended_at, self._is_published = running_seconds(), False
        stepped = self._is_published and self._ended_at is None and self._reduce()
        if self._is_published and not stepped and self._rarely():
            self._is_published = self._are_weights_whole()
        if not self._is_published:
            self._publish()
        if time.monotonic() - self._summarised_at >= 1:
            self._write_status()
            self._sweeper.sweep(self._census)
        if time.monotonic() - self._saved_at >= self.run.task.settings.train.checkpoint_seconds:
            self._save()
        return stepped

    def outcome(self, signals: StopSignals | None = None) -> State | None:
        """How the run ended, once it has, its last weights are scored, and all is saved."""
        self._require_finite_updates()
        if self._ended_at is None or not self._is_published:
            return None
        if self._referee.scored_version < self.version:
            awaited = {self._census.beats[tst]["waiting_for"] for tst in self._census.alive("tst")}
            in_time = running_seconds() - self._ended_at < self.run.iota.final_test_seconds
            if awaited - {NO_VALIDATION_DATA} and (in_time or self.run.task.repeatable):
                self.heartbeat.doing = "waiting for TST to score the last weights"
                return None
            if NO_VALIDATION_DATA not in awaited:
                self._score_last_weights(signals)
        self._settle()  # Here, unlike in `close`, a full disk can be waited out.
        self._is_settled = True
        return self._limit_reached()

    def close(self, state: State) -> None:
        """A clean stop, from which the next SYN goes on exactly."""
        self.heartbeat.doing = state
        try:
            if not self._is_settled:
                retrying(self._settle, self.run, _SECONDS_TO_RETRY)
            digest = weights_sha256(weights_of(self.run.task))
            retrying(lambda: self._write_status(weights_sha256=digest), self.run, _SECONDS_TO_RETRY)
            log.info(f"{state} at step {self.version}; saved in {self.run.checkpoints.folder}")
        finally:
            self._curves.close()
            self.heartbeat.stop(state)

    def _require_finite_updates(self) -> None:
        """The weights stand still while updates are rejected, so it would go on for ever."""
        streaks = self._inbox.not_finite
        if not streaks or self._inbox.pending or self._ended_at is not None:
            return
        shortest = min((streaks[ack] for ack in self._census.alive("ack")), default=0)
        if shortest >= _NOT_FINITE_IN_A_ROW:
            self._settle()
            self._write_status()
            raise NotFiniteError(
                f"each ACK's last {_NOT_FINITE_IN_A_ROW} updates for step {self.version + 1} "
                "were not finite"
            )

    def _settle(self) -> None:
        self._ownership.require()
        self._referee.read_reports()
        self._flush_curves()
        self._publish()
        self._save()
        if (self.run.folder / BUNDLE_FILE).exists():  # The Learner's would be out of date.
            self._writer.write_bundle(self._current_checkpoint())

    def _score_last_weights(self, signals: StopSignals | None) -> None:
        """Stand in for a TST that is absent or late, so that they can become the best."""
        self._settle()
        if self._referee.scored_version >= self.version:
            return
        self.heartbeat.doing = "scoring the last weights"
        identity = self.run.identity
        origin = Origin(identity.run_id, identity.model_hash, self._epoch, self.version)
        reports = []
        interruptible = signals.interruptible() if signals else contextlib.nullcontext()
        with interruptible, contextlib.suppress(NoDataError):
            reports = list(validation_reports(self.run, origin))
        for report in reports:
            self._referee.judge(report)

    def _limit_reached(self) -> State | None:
        minutes, steps = self._limits.minutes, self._limits.steps
        if steps is not None and self.version >= steps:
            return "finished"
        if minutes is not None and time.monotonic() - self._started >= 60 * minutes:
            return "out of time"
        return None

    def _take_census(self) -> None:
        if self._census.is_due() or self.run.task.repeatable:
            self._census.refresh()
        if self._census.delay:
            self._say_once(f"heartbeats arrive in bursts. {DELAY_ADVICE}")

    def _reduce(self) -> bool:
        inbox, iota, acks = self._inbox, self.run.iota, self._census.alive("ack")
        inbox.collect(self._fault_of)
        self.heartbeat.doing = "training" if acks else "waiting for an ACK"
        max_wait = math.inf if self.run.task.repeatable else iota.max_wait_seconds
        stepped = inbox.is_ready(iota.min_update_count, acks, max_wait) and self._apply()
        # Rejections are committed with the next step, if one is on its way.
        if stepped or (inbox.holds_rejected() and not inbox.pending):
            self._is_published = False
        return stepped

    def _apply(self) -> bool:
        inbox, pending = self._inbox, list(self._inbox.pending.values())
        version, rate = self.version, self._stepper.learning_rate
        try:
            with self.heartbeat.effort.spent("working"):
                norms = self._stepper.step(inbox.updates())
        except NotFiniteError as error:
            inbox.roll_back(str(error))
            return False
        inbox.mark_applied(self.version)
        self.heartbeat.effort.count_one()
        if len(pending) < (count := self.run.iota.min_update_count):
            self._say_once(f"too few ACKs for {count} updates a step; going on with fewer")
        for origin, update in pending:
            add_metrics(self._curves, "train", update.metrics)
            self._curves.add("iota", {"staleness": Metric(version - origin.version, 1)})
        self._curves.add("iota", {"updates_per_step": Metric(len(pending), 1)})
        self._curves.add("optimizer", {"learning_rate": Metric(rate, 1)})
        self._curves.add("optimizer/grad_norm", {k: Metric(norm, 1) for k, norm in norms.items()})
        return True

    def _fault_of(self, origin: Origin, update: Update) -> str | None:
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

    def _publish(self) -> None:
        """The commit: until this is on the disk, no update counts as applied or rejected."""
        run, stamp = self.run, Stamp(self._epoch, self.version)
        earlier, live = (
            [other for other in self._lineage if other != stamp],
            run.config.of_kind("live"),
        )
        self._tally.stated = {k: v for k, v in self._watcher.stated.items() if k in live}
        self._ownership.require_sync_directory()
        Broadcast(
            run.identity,
            stamp,
            earlier[-1] if earlier else None,
            self._tally,
            live,
            self._ended_at is not None,
            state_of(run.task),
            run.code,
        ).write(run.directory)
        self._lineage = [*earlier, stamp][-_WEIGHTS_KEPT:]
        self._ownership.require_sync_directory()
        self._inbox.clear_away(up_to=earlier[-1].version if earlier else -1)
        self._sweeper.drop_weights_but(self._lineage)
        self._is_published = True

    def _are_weights_whole(self) -> bool:
        """If not, the ACKs never learn that their updates were applied, and wait for ever."""
        try:
            Broadcast.read(self.run.directory, self._lineage[-1])
        except (DamagedFileError, FileNotFoundError):
            self._ownership.require_sync_directory()
            log.warning(f"the weights of step {self.version} are damaged; publishing them again")
            return False
        return True

    def _checkpoint(self, steps: int, weights: Weights) -> Checkpoint:
        progress = {
            "tally": asdict(self._tally),
            "cpu_seconds": self._tally.totals.get(CPU_SECONDS, 0.0),
            "scored_version": self._referee.scored_version,
        }
        return self.run.checkpoint(steps, weights, progress)

    def _current_checkpoint(self) -> Checkpoint:
        checkpoint = self._checkpoint(self.version, weights_of(self.run.task))
        checkpoint.optimizer = self._stepper.optimizer_state()
        return checkpoint

    def _save(self) -> None:
        self._writer.save_latest(self._current_checkpoint())
        self._saved_at = time.monotonic()

    def _resume_config(self, past: ResumeState) -> None:
        """A new command's `--set` is later than any edit. After a restart, the edits are later."""
        run = self.run
        if past.tally.command_id == run.config.command_id:
            self._watcher.take_up(run.config, past.tally.stated)
            run.apply_live(past.config, heading=None)
        self._record_edits(run.edits_since(past.config, past.code, self.version))
        past.tally.command_id = run.config.command_id

    def _follow_config(self) -> bool:
        """Put an edit of the file in force, and return whether there was one.

        The edit waits until the weights before it are safe in a checkpoint.
        """
        if edited := self._watcher.edited(self.run.config.taking("live", self._waiting_edit)):
            self._waiting_edit = edited.of_kind("live")
        if not self._waiting_edit:
            return False
        self._writer.pin("edit", self.version, self._current_checkpoint)
        self._record_edits(self.run.apply_live(self._waiting_edit, edit_heading(self.version)))
        self._waiting_edit = {}
        return True

    def _record_edits(self, changes: list[str]) -> None:
        for change in changes:
            self._tally.history.append((self.version, change))
            self._curves.note_edit(change, self.version)
        del self._tally.history[:-_EDITS_KEPT]

    def _write_status(self, **more: str) -> None:
        now, limits, tally = time.monotonic(), self._limits, self._tally
        self._summarised_at = now
        self._flush_curves()
        shares = [(now - self._started) / (60 * limits.minutes)] if limits.minutes else []
        shares += [self.version / limits.steps] if limits.steps else []
        status = {
            "syn": self.run.process_id,
            "task": self.run.task.name,
            "doing": self.heartbeat.doing,
            "epoch": self._epoch,
            "version": self.version,
            "updates_applied": tally.applied,
            "updates_rejected": sum(tally.rejected.values()),
            "updates_pending": len(self._inbox.pending),
            "rejections": tally.rejected,
            "rejections_since_step": self._inbox.rejected_since_step,
            "steps_per_second": self._steps.per_second(self.version),
            "updates_per_second": self._updates.per_second(tally.applied),
            "share_done": min(1.0, max(shares)) if shares else None,
            "figures": {k: v for k, v in self._curves.latest.items() if math.isfinite(v)},
            "best": self._writer.best,
            "task_code": asdict(self.run.code),
            "config": dict(self.run.config.values),
            "live_keys": list(self.run.config.of_kind("live")),
            "config_history": tally.history,
            "config_warnings": self._watcher.warnings,
            "heartbeat_timeout": self.run.iota.heartbeat_timeout,
            "delay": self._census.delay,
        }
        self._ownership.require()
        write_json(self.run.directory.status_file, status | more, indent=None)

    def _flush_curves(self) -> None:
        add_metrics(self._curves, "iota", {CPU_SECONDS: Metric(new_cpu_seconds())})
        self._curves.flush(self.version)

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            log.warning(text)
            self._said.add(text)
