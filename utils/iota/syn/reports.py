"""SYN's reading of reports: WRK's figures go to the curves, and TST's scores decide the best."""

from collections.abc import Callable, Mapping

from utils.errors import InputError
from utils.files import names_in
from utils.iota.messages import CPU_SECONDS, ROLLOUTS_USED, Origin, Report
from utils.iota.syn.rejected import set_aside
from utils.log import log
from utils.metrics import Metric
from utils.train.checkpoint import Checkpoint
from utils.train.checkpoint.writer import CheckpointWriter
from utils.train.run import Run
from utils.train.summaries.event_writer import EventWriter
from utils.train.weights import Weights


def add_metrics(curves: EventWriter, section: str, metrics: Mapping[str, Metric]) -> None:
    """A message's metrics. The Task's own go under `section`."""
    for name, metric in metrics.items():
        where, what = name.split("/") if name in (CPU_SECONDS, ROLLOUTS_USED) else (section, name)
        curves.add(where, {what: metric})


class ReportReader:
    """`checkpoint_of` makes a checkpoint of a step's weights."""

    def __init__(
        self,
        run: Run,
        curves: EventWriter,
        writer: CheckpointWriter,
        checkpoint_of: Callable[[int, Weights], Checkpoint],
        scored_version: int,
    ) -> None:
        self.scored_version = scored_version
        self._run = run
        self._curves = curves
        self._writer = writer
        self._checkpoint_of = checkpoint_of

    def publish_best(self, best: Checkpoint | None) -> None:
        """Put the best weights where TST can score them again. It may not see the checkpoints."""
        path, identity = self._run.directory.best_file, self._run.identity
        if best is None:
            path.unlink(missing_ok=True)
            return
        origin = Origin(identity.run_id, identity.model_hash, epoch=0, version=best.steps)
        Report(origin, weights=best.weights, conditions=self._writer.best_conditions).write(path)

    def read_reports(self) -> None:
        directory = self._run.directory
        for name in names_in(directory.reports):
            path = directory.reports / name
            try:
                report = Report.read(path)
                if report.origin.run_id != self._run.identity.run_id:
                    raise InputError(f"{path}: a report of another run")
            except InputError as error:
                set_aside(directory, path, str(error))
                log.warning(f"rejected {error}")
                continue
            self.judge(report)
            path.unlink()
            add_metrics(self._curves, "rollouts", report.metrics)

    def judge(self, report: Report) -> None:
        """Plot a report's scores, if it has any, and keep its weights if they are the best."""
        if (evaluation := report.evaluation) is None:
            return
        writer, version = self._writer, report.origin.version
        if report.is_rescore:
            if (best := writer.load_best()) and best.steps == version:
                writer.rescore_best(best, evaluation, report.conditions)
                self.publish_best(best)
            return
        if writer.can_compare(report.conditions):
            scored = self._checkpoint_of(version, report.weights)
            if writer.offer(evaluation, version, report.conditions, lambda: scored):
                self.publish_best(scored)
            self.scored_version = max(self.scored_version, version)
        else:  # The conditions changed while TST was at work. Its next report is in time.
            self.publish_best(writer.load_best())
        self._curves.plot({f"validation/{k}": v for k, v in evaluation.metrics.items()}, version)
