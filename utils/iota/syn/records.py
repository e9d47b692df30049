"""What SYN keeps of a run outside the sync directory: checkpoints, metrics and results."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

from utils.iota.messages import CPU_SECONDS, MessageOrigin, new_cpu_seconds, record_metrics
from utils.iota.syn.reports import ReportReader
from utils.iota.syn.resuming import ResumeState
from utils.metrics import Metric
from utils.results.runs import METRICS_FILE
from utils.sync.ownership import Ownership
from utils.train.checkpoint import Checkpoint
from utils.train.checkpoint.writer import CheckpointWriter
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import Update
from utils.train.run import Limits, Run
from utils.train.run.folder import BUNDLE_FILE
from utils.train.run.results import ResultsWriter, Standing
from utils.train.summaries.event_writer import EventWriter
from utils.train.summaries.metrics_file import MetricsFile, content_up_to
from utils.train.weights import Weights, weights_of

_EPOCH = 1  # The roles' data is one endless stream.


class RunRecords:
    """Writes the checkpoints, the metrics and the results of the run that `stepper` trains."""

    def __init__(
        self, run: Run, ownership: Ownership, stepper: Stepper, resumed: ResumeState, limits: Limits
    ) -> None:
        self._run = run
        self._stepper = stepper
        self._counters = resumed.counters
        self._saved_at = -math.inf
        self.checkpoints = CheckpointWriter(run, ownership, resumed.checkpoint)
        self.events = EventWriter(
            run.tensorboard,
            run.task.name,
            stepper.steps,
            self._counters.totals,
            run.identity.run_id,
            stepper.env_steps if run.task.has("env_metrics") else None,
        )
        path = run.folder / METRICS_FILE
        size = 0 if resumed.is_new_run else len(content_up_to(path, stepper.steps))
        self._metrics = MetricsFile(path, ownership, size)
        self.results = ResultsWriter(
            run, ownership, limits, resumed.checkpoint, stepper.steps, resumed.config
        )
        self.config_warnings: list[str] = []
        self.cursors: list[Any] | None = resumed.cursors
        """Under `--serial`, how far each worker had come in its data at the last step."""
        self.reports = ReportReader(
            run, self.events, self.checkpoints, self._checkpoint, self._plot, resumed.scored_version
        )
        self.reports.publish_best(self.checkpoints.adopt_best())
        if not resumed.is_new_run:
            self.pin("start")

    def record_step(
        self,
        updates: Sequence[tuple[MessageOrigin, Update]],
        rate: float,
        norms: Mapping[str, float],
    ) -> None:
        """Add the metrics of the step just taken, given its learning rate and gradient norms."""
        old_version = self._stepper.steps - 1
        for origin, update in updates:
            record_metrics(self.events, "train", update.metrics)
            self.events.add("iota", {"staleness": Metric(old_version - origin.version, 1)})
        self.events.add("iota", {"updates_per_step": Metric(len(updates), 1)})
        self.events.add("optimizer", {"learning_rate": Metric(rate, 1)})
        self.events.add("optimizer/grad_norm", {k: Metric(norm, 1) for k, norm in norms.items()})

    def flush_events(self) -> None:
        record_metrics(self.events, "iota", {CPU_SECONDS: new_cpu_seconds()})
        steps = self._stepper.steps
        self._metrics.write(steps, _EPOCH, self.events.flush(steps))

    def standing(self) -> Standing:
        return {
            "config_warnings": self.config_warnings,
            "steps": self._stepper.steps,
            "env_steps": self._stepper.env_steps,
            "best": self.checkpoints.best,
            "higher_is_better": self.checkpoints.higher_is_better,
            "figures": self.events.latest,
        }

    def update_results(self) -> None:
        self.results.update(self.standing())

    def is_checkpoint_due(self) -> bool:
        interval: float = self._run.task.settings.train.checkpoint_seconds
        return time.monotonic() - self._saved_at >= interval

    def save_checkpoint(self) -> None:
        self.checkpoints.save_latest(self._current_checkpoint())
        self._saved_at = time.monotonic()
        self.update_results()

    def pin(self, reason: Literal["start", "edit"]) -> None:
        """Keep a checkpoint of the current weights, for a user to go back to."""
        self.checkpoints.pin(reason, self._stepper.steps, self._current_checkpoint)

    def refresh_bundle(self) -> None:
        """Rewrite a bundle that the Learner has left, which would otherwise be out of date."""
        if (self._run.folder / BUNDLE_FILE).exists():
            self.checkpoints.write_bundle(self._current_checkpoint())

    def _plot(self, values: Mapping[str, float], origin: MessageOrigin) -> None:
        self.events.plot(values, origin.version, origin.env_steps)
        self._metrics.write(origin.version, _EPOCH, values)

    def _checkpoint(self, steps: int, env_steps: int, weights: Weights) -> Checkpoint:
        """The optimizer's state is the current one, which may be later than weights from TST."""
        progress = {
            "tally": asdict(self._counters),
            "env_steps": env_steps,
            "cpu_seconds": self._counters.totals.get(CPU_SECONDS, 0.0),
            "scored_version": self.reports.scored_version,
        }
        if self.cursors is not None:
            progress["cursors"] = self.cursors
        checkpoint = self._run.checkpoint(steps, weights, progress)
        checkpoint.optimizer = self._stepper.optimizer_state()
        return checkpoint

    def _current_checkpoint(self) -> Checkpoint:
        stepper = self._stepper
        return self._checkpoint(stepper.steps, stepper.env_steps, weights_of(self._run.task))
