"""Scoring the newest weights on validation data, as TST does, and as SYN does when no TST has."""

import contextlib
import math
from collections.abc import Iterator

from utils.errors import DamagedFileError
from utils.iota.messages import MessageOrigin, WorkerReport
from utils.log import log
from utils.train.loops import evaluate, evaluate_weights
from utils.train.run import Run
from utils.train.weights import state_of


def validation_reports(run: Run, origin: MessageOrigin) -> Iterator[WorkerReport]:
    """Yield the report on the Task's weights, which are those of `origin`, or raise NoDataError.

    If the best weights so far were scored under other conditions, a report on those comes first,
    since their old score may be on another scale.
    """
    task = run.task
    conditions = run.scoring_conditions()
    best = None
    with contextlib.suppress(FileNotFoundError, DamagedFileError):
        best = WorkerReport.read(run.directory.best_file)
    if best and best.origin.run_id == origin.run_id and best.conditions != conditions:
        best.evaluation = evaluate_weights(task, best.weights, "validation")
        best.conditions = conditions
        best.is_rescore = True
        yield best
    evaluation = evaluate(task, "validation")
    if math.isnan(evaluation.value):
        log.warning(f"{evaluation.score} is NaN at step {origin.version}")
    yield WorkerReport(origin, evaluation=evaluation, weights=state_of(task), conditions=conditions)
