"""The callbacks that report a run's metrics: in CSV, in TensorBoard, and on the terminal."""

from collections.abc import Mapping, Sequence

from utils.config import differences
from utils.log import Progress, Throttle
from utils.metrics import Metric, Metrics
from utils.results.runs import METRICS_FILE
from utils.sync.ownership import Ownership
from utils.train.learner import Callback, Learner
from utils.train.optimization.schedules import learning_rate
from utils.train.summaries.event_writer import EventWriter
from utils.train.summaries.metrics_file import MetricsFile, content_up_to
from utils.train.task import Evaluation

_REDRAW_SECONDS = 0.25
_METRICS_IN_THE_LINE = 2


class Recorder(Callback):
    """Writes metrics to metrics.csv and to TensorBoard.

    What was recorded after the last checkpoint is dropped on resuming, since those steps are taken
    again.
    """

    events: EventWriter

    def __init__(self, ownership: Ownership, edits: Sequence[str]) -> None:
        """`edits` are the changes of config and code since the checkpoint that the run resumes."""
        self._ownership = ownership
        self._edits = edits
        self.latest: Mapping[str, float] = {}
        """The last value of each metric."""

    def on_start(self, learner: Learner) -> None:
        run = learner.run
        memory = learner.state.memory
        totals = memory.setdefault("totals", {})
        env_steps = learner.stepper.env_steps if run.task.has("env_metrics") else None
        self.events = EventWriter(
            run.tensorboard, run.task.name, learner.steps, totals, run.identity.run_id, env_steps
        )
        self.latest = self.events.latest
        for edit in self._edits:
            self.events.note_edit(edit, learner.steps)
        self._config = run.config
        self._train_metrics = Metrics()
        self._grad_norms = Metrics()
        path = run.folder / METRICS_FILE
        size = memory.get("csv_bytes") if learner.steps else 0
        if size is None:  # The checkpoint is SYN's, or a parent's.
            size = len(content_up_to(path, learner.steps))
        self._csv = MetricsFile(path, self._ownership, size)
        memory["csv_bytes"] = self._csv.size

    def before_batch(self, learner: Learner) -> None:
        if learner.run.config is not self._config:
            for change in differences(self._config.values, learner.run.config.values):
                self.events.note_edit(change, learner.steps)
            self._config = learner.run.config

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        settings = learner.task.settings.learner
        self._train_metrics.add(metrics)
        self._grad_norms.add({name: (norm, 1) for name, norm in learner.grad_norms.items()})
        if learner.steps % settings.log_interval == 0:
            self._flush(learner)
        if settings.histogram_interval and learner.steps % settings.histogram_interval == 0:
            self._write_histograms(learner)

    def after_validation(self, learner: Learner, evaluation: Evaluation) -> None:
        values = {f"validation/{name}": value for name, value in evaluation.metrics.items()}
        self.events.plot(values, learner.steps, learner.stepper.env_steps)
        self._write_csv(learner, values)

    def on_end(self, learner: Learner) -> None:
        self._flush(learner)
        interval = learner.task.settings.learner.histogram_interval
        if interval and learner.steps % interval and learner.steps > learner.resumed_from:
            self._write_histograms(learner)

    def _flush(self, learner: Learner) -> None:
        if not self._train_metrics:
            return
        rate = learning_rate(learner.task.settings.train, learner.steps - 1)
        self.events.add("optimizer", {"learning_rate": Metric(rate, 1)})
        self.events.add("seconds", {k: Metric(t, 1) for k, t in learner.timers.seconds.items()})
        for section, metrics in (
            ("train", self._train_metrics),
            ("optimizer/grad_norm", self._grad_norms),
            ("rollouts", learner.feed.rollout_metrics),
        ):
            self.events.add(section, metrics)
            metrics.clear()
        self._write_csv(learner, self.events.flush(learner.steps))

    def _write_histograms(self, learner: Learner) -> None:
        for name, weight in learner.task.modules.named_parameters():
            self.events.histogram(f"weights/{name}", weight, learner.steps)

    def _write_csv(self, learner: Learner, values: Mapping[str, float]) -> None:
        self._csv.write(learner.steps, learner.epochs + 1, values)
        learner.state.memory["csv_bytes"] = self._csv.size


class ProgressLine(Callback):
    """Shows the step, the speed, the first loss terms and the best score on the terminal."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._due = Throttle(_REDRAW_SECONDS)
        self._recent = Metrics()
        self._steps_in_epoch = 0
        self._epoch_began = 0

    def before_epoch(self, learner: Learner) -> None:
        self._epoch_began = learner.steps

    def after_epoch(self, learner: Learner) -> None:
        self._steps_in_epoch = learner.steps - self._epoch_began

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        self._recent.add(metrics)
        if not self._due():
            return
        rate = (learner.steps - learner.resumed_from) / (60 * learner.minutes)
        parts = [f"epoch {learner.epochs + 1}", f"step {learner.steps}", f"{rate:.1f}/s"]
        if env_steps := learner.stepper.env_steps:
            parts.append(f"{env_steps:,} environment steps")
        means = list(self._recent.values_now().items())[:_METRICS_IN_THE_LINE]
        parts += [f"{name} {mean:.3f}" for name, mean in means]
        if best := learner.best:
            parts.append(f"best validation {best['name']} {best['score']:.3g}")
        self._progress.show(", ".join(parts), self._share_done(learner))
        self._recent.clear()

    def _share_done(self, learner: Learner) -> float | None:
        limits = learner.limits
        epochs = float(learner.epochs)
        if self._steps_in_epoch:
            epochs += min(1, (learner.steps - self._epoch_began) / self._steps_in_epoch)
        done_and_limit = [
            (learner.steps, limits.steps),
            (learner.stepper.env_steps, limits.env_steps),
            (learner.minutes, limits.minutes),
            (epochs, limits.epochs),
        ]
        shares = [done / limit for done, limit in done_and_limit if limit]
        return min(1.0, max(shares)) if shares else None
