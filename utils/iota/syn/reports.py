"""SYN's reading of reports: WRK's metrics are plotted, and TST's scores decide the best weights."""

from collections.abc import Callable, Mapping

from utils.errors import InputError
from utils.files import names_in
from utils.iota.messages import MessageOrigin, WorkerReport, record_metrics
from utils.log import log
from utils.train.checkpoint import Checkpoint
from utils.train.checkpoint.writer import CheckpointWriter
from utils.train.run import Run
from utils.train.summaries.event_writer import EventWriter
from utils.train.weights import Weights


class ReportReader:
    """Takes in the workers' reports, and keeps the weights with the best score.

    `checkpoint_of` makes a checkpoint from steps, environment steps and weights. `plot` records
    metrics, and `scored_version` is the latest version that has been scored.
    """

    def __init__(
        self,
        run: Run,
        events: EventWriter,
        writer: CheckpointWriter,
        checkpoint_of: Callable[[int, int, Weights], Checkpoint],
        plot: Callable[[Mapping[str, float], MessageOrigin], None],
        scored_version: int,
    ) -> None:
        self.scored_version = scored_version
        self._run = run
        self._events = events
        self._writer = writer
        self._checkpoint_of = checkpoint_of
        self._plot = plot

    def publish_best(self, best: Checkpoint | None) -> None:
        """Put the best weights where TST can score them again. It may not see the checkpoints."""
        path = self._run.directory.best_file
        identity = self._run.identity
        if best is None:
            path.unlink(missing_ok=True)
            return
        origin = MessageOrigin(
            identity.run_id, identity.model_hash, generation=0, version=best.steps
        )
        report = WorkerReport(origin, weights=best.weights, conditions=self._writer.best_conditions)
        report.write(path)

    def read_reports(self) -> None:
        directory = self._run.directory
        for name in names_in(directory.reports):
            path = directory.reports / name
            try:
                report = WorkerReport.read(path)
                if report.origin.run_id != self._run.identity.run_id:
                    raise InputError(f"{path}: a report of another run")
            except InputError as error:
                directory.set_aside(path, str(error))
                log.warning(f"rejected {error}")
                continue
            self.record_evaluation(report)
            path.unlink()
            record_metrics(self._events, "rollouts", report.metrics)

    def record_evaluation(self, report: WorkerReport) -> None:
        """Plot a report's scores, if it has any, and keep its weights if they are the best."""
        evaluation = report.evaluation
        if evaluation is None:
            return
        writer = self._writer
        version = report.origin.version
        if report.is_rescore:
            best = writer.load_best()
            if best and best.steps == version:
                writer.rescore_best(best, evaluation, report.conditions)
                self.publish_best(best)
            return
        if writer.can_compare(report.conditions):
            scored = self._checkpoint_of(version, report.origin.env_steps, report.weights)
            if writer.offer(evaluation, version, report.conditions, lambda: scored):
                self.publish_best(scored)
            self.scored_version = max(self.scored_version, version)
        else:  # The conditions changed while TST was at work. Its next report is in time.
            self.publish_best(writer.load_best())
        self._plot({f"validation/{k}": v for k, v in evaluation.metrics.items()}, report.origin)
