"""SYN owns the weights: it reduces updates, steps and broadcasts, and alone keeps the records."""

import math
import time
from dataclasses import asdict
from typing import Any

from utils.config import differences
from utils.errors import InputError
from utils.files import names_in, write_json
from utils.iota.directory import Stamp
from utils.iota.heartbeat import Census, Heartbeat, State
from utils.iota.inbox import Inbox
from utils.iota.messages import Broadcast, BroadcastReader, Origin, Report, Tally
from utils.iota.ownership import require_ownership, take_over
from utils.iota.run import Limits, Run
from utils.iota.sweeper import Sweeper
from utils.log import Every, log
from utils.metrics import Metric
from utils.train.checkpoint import Checkpoint
from utils.train.curves import Curves
from utils.train.live_config import ConfigWatcher
from utils.train.stepper import NotFiniteError, Stepper
from utils.train.task import Evaluation
from utils.train.update import Update
from utils.train.weights import Weights, weights_of, weights_sha256

_WEIGHTS_KEPT = 3
_HISTORY_KEPT = 100


class Syn:
    """Any file operation in `step` may fail; the next call then takes up from there."""

    name = "SYN"

    def __init__(self, run: Run, limits: Limits) -> None:
        self.run, self._limits = run, limits
        self._stepper = Stepper(run.task)
        self._watcher = ConfigWatcher(run.config)
        self._lineage: list[Stamp] = []
        self._tally = Tally()
        self._best: dict[str, float | str] = {}
        checkpoint, about_load_dir = run.check_before_starting()

        run.directory.create()
        stored = run.directory.establish(checkpoint.identity if checkpoint else run.identity)
        stored.require(run.identity, run.directory.root)
        run.identity = stored
        timeout = run.iota.heartbeat_timeout
        self.heartbeat = Heartbeat(run.directory, "syn", run.process_id)
        try:
            after = run.checkpoints.last_epoch()
            self._epoch = take_over(run.directory, run.process_id, timeout, after)
            old_config = self._resume()
        except BaseException:
            self.heartbeat.stop("stopped")
            raise

        self._inbox = Inbox(run.directory, self._tally)
        self._census = Census(run.directory, timeout)
        others = run.checkpoints.folder, run.task.store.folder
        self._sweeper = Sweeper(run.directory, others, patience=6 * timeout)
        self._curves = Curves(run.tensorboard, run.task.name, self.version, self._tally.totals)
        self._often, self._seldom = Every(0.2), Every(1.0)
        self._started = self._plotted_at = time.monotonic()
        self._plotted_version = self._scored_version = self.version
        self._saved_at = -math.inf
        self._ended_at: float | None = None
        self._is_published = False
        self._census.refresh()

        log.info(f"resuming the run at step {self.version}" if old_config else "starting a new run")
        if about_load_dir:
            log.info(about_load_dir)
        if limits.steps is not None and 0 < limits.steps <= self.version:
            log.info(f"the run has already taken {self.version} steps; raise --steps to go on")
        self._record(differences(old_config, run.config.of_kind("live")))

    @property
    def version(self) -> int:
        return self._stepper.steps

    def step(self) -> bool:
        """Returns whether there was anything to do."""
        if self._often() or self.run.task.repeatable:
            self._follow_config()
            self._census.refresh()
            self._read_reports()
        if self._ended_at is None and self._limit_reached():
            self._ended_at, self._is_published = time.monotonic(), False
        stepped = self._is_published and self._ended_at is None and self._reduce()
        if not self._is_published:
            self._publish()
        if time.monotonic() - self._saved_at >= self.run.task.settings.train.checkpoint_seconds:
            self._save()
        if self._seldom():
            self._write_status()
            self._sweeper.sweep(self._epoch, self._census)
        return stepped

    def outcome(self) -> State | None:
        """How the run ended, once it has, and TST has had its chance at the last weights."""
        if self._ended_at is None or not self._is_published:
            return None
        if self._scored_version < self.version and self._census.alive("tst"):
            self.heartbeat.doing = "waiting for TST to score the last weights"
            in_time = time.monotonic() - self._ended_at < self.run.iota.final_test_seconds
            if in_time or self.run.task.repeatable:
                return None
        return self._limit_reached()

    def close(self, state: State) -> None:
        """A clean stop, from which the next SYN goes on exactly."""
        self.heartbeat.doing = state
        try:
            self._read_reports()
            self._curves.flush(self.version)
            self._publish()
            self._save()
            self._write_status(weights_sha256=weights_sha256(weights_of(self.run.task)))
            log.info(f"{state} at step {self.version}; saved in {self.run.checkpoints.folder}")
        finally:
            self._curves.close()
            self.heartbeat.stop(state)

    def _resume(self) -> dict[str, Any]:
        """Take the newest weights, with the optimizer state of the last checkpoint.

        Returns the config that was in force, which is empty for a new run.
        """
        run, old_config = self.run, {}
        if checkpoint := run.check_stored():
            run.task.modules.load_state_dict(checkpoint.weights)
            self._stepper.load_optimizer_state(checkpoint.optimizer)
            self._stepper.steps, old_config = checkpoint.steps, checkpoint.config
            self._tally = Tally(**checkpoint.progress["tally"])
        newest = BroadcastReader(run.directory).news()
        if newest and newest.identity.run_id == run.identity.run_id:
            self._lineage = [newest.stamp]
            if newest.stamp.version >= self.version:
                run.task.modules.load_state_dict(newest.weights)
                self._stepper.steps, old_config = newest.stamp.version, newest.live
                self._tally = newest.tally
        if not old_config and run.directory.stamps():
            raise InputError(
                f"{run.directory.weights}: no usable weights, and no checkpoint; "
                "start a new run with --fresh"
            )
        if best := run.checkpoints.load_or_warn("best"):
            # Under our own epoch it outranks whatever a replaced SYN may still write.
            self._best = best.progress["best"]
            run.checkpoints.save("best", self._epoch, best)
        return old_config

    def _limit_reached(self) -> State | None:
        minutes, steps = self._limits.minutes, self._limits.steps
        if steps is not None and self.version >= steps:
            return "finished"
        if minutes is not None and time.monotonic() - self._started >= 60 * minutes:
            return "out of time"
        return None

    def _follow_config(self) -> None:
        if edited := self._watcher.edited(self.run.config):
            changes = differences(self.run.config.values, edited.values)
            self.run.configure(edited)
            self._is_published = False
            self._record(changes)

    def _record(self, changes: list[str]) -> None:
        for change in changes:
            log.info(f"config at step {self.version}: {change}")
            self._tally.history.append((self.version, change))
            self._curves.note(f"config/{change.partition(':')[0]}", change, self.version)
        del self._tally.history[:-_HISTORY_KEPT]

    def _reduce(self) -> bool:
        inbox, acks = self._inbox, self._census.alive("ack")
        inbox.collect(self._fault_of)
        self.heartbeat.doing = "training" if acks else "waiting for an ACK"
        if not inbox.is_ready(self.run.iota.min_update_count, acks):
            return False
        pending = [inbox.pending[name] for name in sorted(inbox.pending)]
        version, rate = self.version, self._stepper.learning_rate
        try:
            norms = self._stepper.step([update for _, update in pending])
        except NotFiniteError as error:
            for name in list(inbox.pending):
                inbox.reject(name, "rolled back", str(error))
            return False
        inbox.mark_applied(self.version)
        self._is_published = False
        for origin, update in pending:
            self._curves.add("train", update.metrics)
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
        if not 0 <= self.version - origin.version <= self.run.iota.max_staleness:
            return "stale"
        return self._stepper.fault_of(update)

    def _publish(self) -> None:
        """The commit: until this is on the disk, no update counts as applied."""
        run, stamp = self.run, Stamp(self._epoch, self.version)
        earlier = [other for other in self._lineage if other != stamp]
        self._require_ownership()
        Broadcast(
            run.identity,
            stamp,
            earlier[-1] if earlier else None,
            self._tally,
            run.config.of_kind("live"),
            self._ended_at is not None,
            weights_of(run.task),
        ).write(run.directory)
        self._is_published, self._lineage = True, [*earlier, stamp][-_WEIGHTS_KEPT:]
        self._require_ownership()
        if earlier:
            self._inbox.delete_applied(up_to=earlier[-1].version)
        self._sweeper.drop_weights_but(self._lineage)

    def _read_reports(self) -> None:
        for name in names_in(self.run.directory.reports):
            path = self.run.directory.reports / name
            try:
                report = Report.read(path)
            except InputError as error:
                log.warning(f"{error}; dropping it")
            else:
                if report.origin.run_id == self.run.identity.run_id:
                    self._curves.add("rollouts", report.metrics)
                    if report.evaluation:
                        self._judge(report.origin.version, report.evaluation, report.weights)
            path.unlink()

    def _judge(self, version: int, evaluation: Evaluation, weights: Weights) -> None:
        name, score = evaluation.score, evaluation.metrics[evaluation.score]
        sign = 1 if evaluation.higher_is_better else -1
        is_best = sign * score >= sign * float(self._best.get("score", -sign * math.inf))
        if is_best:
            best: dict[str, float | str] = {"name": name, "score": score, "step": version}
            checkpoint = self._checkpoint(version, weights)
            checkpoint.progress["best"] = best
            self._require_ownership()
            self.run.checkpoints.save("best", self._epoch, checkpoint)
            self._best = best
        self._scored_version = max(self._scored_version, version)
        self._curves.plot({f"validation/{k}": v for k, v in evaluation.metrics.items()}, version)
        verdict = ", the best so far" if is_best else ""
        log.info(f"validation at step {version}: {name} {score:.3g}{verdict}")

    def _checkpoint(self, steps: int, weights: Weights) -> Checkpoint:
        run, progress = self.run, {"tally": asdict(self._tally)}
        config = dict(run.config.values)
        return Checkpoint(run.identity, config, run.task.assets(), steps, weights, {}, progress)

    def _save(self) -> None:
        checkpoint = self._checkpoint(self.version, weights_of(self.run.task))
        checkpoint.optimizer = self._stepper.optimizer_state()
        self._require_ownership()
        self.run.checkpoints.save("latest", self._epoch, checkpoint)
        self._saved_at = time.monotonic()

    def _write_status(self, **more: str) -> None:
        now, limits = time.monotonic(), self._limits
        rate = (self.version - self._plotted_version) / (now - self._plotted_at)
        self._plotted_at, self._plotted_version = now, self.version
        self._curves.flush(self.version)
        shares = [(now - self._started) / (60 * limits.minutes)] if limits.minutes else []
        shares += [self.version / limits.steps] if limits.steps else []
        status = {
            "syn": self.run.process_id,
            "task": self.run.task.name,
            "doing": self.heartbeat.doing,
            "version": self.version,
            "updates_applied": self._tally.applied,
            "updates_rejected": sum(self._tally.rejected.values()),
            "rejections": self._tally.rejected,
            "steps_per_second": rate,
            "share_done": min(1.0, max(shares)) if shares else None,
            "figures": {k: v for k, v in self._curves.latest.items() if math.isfinite(v)},
            "best": self._best,
            "config": dict(self.run.config.values),
            "config_history": self._tally.history,
        }
        self._require_ownership()
        write_json(self.run.directory.status_file, status | more)

    def _require_ownership(self) -> None:
        require_ownership(self.run.directory, self._epoch, self.run.process_id)
