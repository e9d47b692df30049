"""How the Learner and SYN write checkpoints: a history of the latest, and the best."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from utils.log import log
from utils.sync.ownership import Ownership
from utils.train.bundle import write_bundle
from utils.train.checkpoint import Checkpoint
from utils.train.run import Run
from utils.train.run.folder import BUNDLE_FILE
from utils.train.task import Evaluation

Best = dict[str, Any]
"""A score's `name`, the `score` and its `step`; or nothing."""

_PINS_KEPT = 5  # for each reason


class CheckpointWriter:
    """Saves a run's checkpoints. Without `ownership`, as on torchrun's other ranks, it only reads.

    `resumed` is the checkpoint that the run went on from.
    """

    def __init__(self, run: Run, ownership: Ownership | None, resumed: Checkpoint | None) -> None:
        self._run = run
        self._ownership = ownership
        self._pins: dict[str, list[str]] = dict(resumed.progress.get("pins", {})) if resumed else {}
        self.best: Best = {}
        self.best_conditions = ""
        self.higher_is_better: bool | None = None  # known once this start has had a score
        self.load_best()

    def save_latest(self, checkpoint: Checkpoint) -> None:
        self._save(
            "latest", replace(checkpoint, progress=checkpoint.progress | {"pins": self._pins})
        )

    def pin(
        self, reason: Literal["start", "edit"], steps: int, current: Callable[[], Checkpoint]
    ) -> None:
        """Keep the checkpoint of this step until several more have been pinned for this reason."""
        if self._ownership is None:
            return
        checkpoints = self._run.checkpoints
        existing = checkpoints.newest_of_step(steps)
        name = existing or checkpoints.path_of("latest", self._ownership.generation, steps).name
        pins = [pin for pin in self._pins.get(reason, []) if (checkpoints.folder / pin).exists()]
        # Starts that take no step must not crowd out the others.
        if not pins or pins[-1].rpartition("-")[2] != name.rpartition("-")[2]:
            self._pins[reason] = [*pins, name][-_PINS_KEPT:]
        if not existing:
            self.save_latest(current())

    def load_best(self) -> Checkpoint | None:
        """Load the best checkpoint. If it has been lost, the next score is the best again."""
        stored = self._run.checkpoints.load_or_warn("best")
        self.best = dict(stored.progress["best"]) if stored else {}
        self.best_conditions = stored.progress.get("best_conditions", "") if stored else ""
        return stored

    def adopt_best(self) -> Checkpoint | None:
        """Save the best again, so that it outranks whatever a replaced writer may still write."""
        if stored := self.load_best():
            self._save("best", stored)
        return stored

    def can_compare(self, conditions: str) -> bool:
        """Whether a score under these conditions is on the same scale as the best one."""
        return not self.best or conditions == self.best_conditions

    def rescore_best(self, stored: Checkpoint, evaluation: Evaluation, conditions: str) -> None:
        """Take `evaluation` as the score of the best weights so far, which `stored` holds."""
        log.info(
            f"the best so far, of step {stored.steps}, under the settings and code in force: "
            f"{evaluation.score} {evaluation.value:.4g}"
        )
        self._save_best(
            replace(stored, config=dict(self._run.config.values)), evaluation, conditions
        )

    def offer(
        self, evaluation: Evaluation, steps: int, conditions: str, scored: Callable[[], Checkpoint]
    ) -> bool:
        """Save the `scored` weights if their score is a new best. Returns whether it is."""
        self.higher_is_better = evaluation.higher_is_better
        has_rival = self.best.get("name") == evaluation.score and not math.isnan(self.best["score"])
        is_best = evaluation.gain_over(self.best["score"] if has_rival else None) >= 0
        if is_best:
            self._save_best(scored(), evaluation, conditions)
        verdict = ", the best so far" if is_best else ""
        log.info(f"validation at step {steps}: {evaluation.score} {evaluation.value:.4g}{verdict}")
        return is_best

    def write_bundle(self, latest: Checkpoint) -> None:
        """Write the run's own bundle, of the best weights or else of the `latest`."""
        if self._ownership:
            self._ownership.require()
            path = self._run.folder / BUNDLE_FILE
            write_bundle(path, self.load_best() or latest, self._run.config.schema)

    def _save_best(self, checkpoint: Checkpoint, evaluation: Evaluation, conditions: str) -> None:
        best = {"name": evaluation.score, "score": evaluation.value, "step": checkpoint.steps}
        progress = checkpoint.progress | {"best": best, "best_conditions": conditions}
        self._save("best", replace(checkpoint, progress=progress))
        self.best = best
        self.best_conditions = conditions

    def _save(self, kind: str, checkpoint: Checkpoint) -> None:
        if self._ownership:
            self._ownership.require()
            pinned = [name for names in self._pins.values() for name in names]
            self._run.checkpoints.save(kind, self._ownership.generation, checkpoint, pinned)
