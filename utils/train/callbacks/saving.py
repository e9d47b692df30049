"""The callback that writes checkpoints and the bundle."""

import math
import time

from utils.files import temporaries_in
from utils.metrics import Metrics
from utils.train.checkpoint import Checkpoint
from utils.train.checkpoint.writer import CheckpointWriter
from utils.train.learner import Callback, Learner
from utils.train.loops import evaluate_weights
from utils.train.task import Evaluation


class Saver(Callback):
    """Saves the latest and the best checkpoints, and at the end the bundle.

    It runs after the other callbacks, so that a checkpoint holds what they remember. Every rank has
    one, because all take part in scoring the best weights again.
    """

    def __init__(self, writer: CheckpointWriter) -> None:
        self._writer = writer
        self._saved_at = -math.inf

    def on_start(self, learner: Learner) -> None:
        learner.best = self._writer.best
        if not learner.task.ranks.is_writer:
            return
        for path in temporaries_in(learner.run.checkpoints.folder):  # Of a Learner that was killed.
            path.unlink(missing_ok=True)
        if learner.steps:
            self._writer.pin("start", learner.steps, learner.checkpoint)

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        if not learner.task.ranks.is_writer:
            return
        if time.monotonic() - self._saved_at >= learner.task.settings.train.checkpoint_seconds:
            self._save_latest(learner)
        if learner.has_pending_edit:
            with learner.timers("saving"):
                self._writer.pin("edit", learner.steps, learner.checkpoint)

    def after_validation(self, learner: Learner, evaluation: Evaluation) -> None:
        writer = self._writer
        conditions = learner.run.scoring_conditions()
        if not writer.can_compare(conditions) and (stored := writer.load_best()):
            with learner.timers("validation"):
                rescored = evaluate_weights(learner.task, stored.weights, "validation")
            writer.rescore_best(stored, rescored, conditions)
        with learner.timers("saving"):
            writer.offer(evaluation, learner.steps, conditions, learner.checkpoint)
        learner.best = writer.best

    def on_end(self, learner: Learner) -> None:
        if learner.steps and learner.task.ranks.is_writer:
            self._writer.write_bundle(self._save_latest(learner))

    def _save_latest(self, learner: Learner) -> Checkpoint:
        with learner.timers("saving"):
            checkpoint = learner.checkpoint()
            self._writer.save_latest(checkpoint)
        self._saved_at = time.monotonic()
        learner.saved_at = learner.steps
        return checkpoint
