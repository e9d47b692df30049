"""The callbacks that steer a run: periodic actions, live config edits, and early stopping."""

from collections.abc import Callable
from dataclasses import dataclass

from utils.config import Config
from utils.config.watcher import ConfigWatcher
from utils.log import Throttle, log
from utils.metrics import Metrics
from utils.results.runs import OUT_OF_PATIENCE
from utils.train.learner import Callback, Learner
from utils.train.task import Evaluation

_CONFIG_POLL_SECONDS = 0.2


@dataclass
class EveryBatches(Callback):
    """Calls `action` after every `count` steps."""

    count: int
    action: Callable[[Learner], object]

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        if learner.steps % self.count == 0:
            self.action(learner)


@dataclass
class EveryEpochs(Callback):
    """Calls `action` after every `count` epochs."""

    count: int
    action: Callable[[Learner], object]

    def after_epoch(self, learner: Learner) -> None:
        if learner.epochs % self.count == 0:
            self.action(learner)


class ConfigEdits(Callback):
    """Hands the Learner the edits of the config file, and those that it replays."""

    def __init__(self, config: Config) -> None:
        self.watcher = ConfigWatcher(config)
        self._due = Throttle(_CONFIG_POLL_SECONDS)

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        config = learner.run.config
        if replayed := learner.run.history.due_at(learner.steps):
            config = config.taking("live", replayed)
        if self._due():
            config = self.watcher.edited(config) or config
        if config.values != learner.run.config.values:
            learner.edit(config)


class EarlyStopping(Callback):
    """Stops the run after `patience` validations without a better score.

    The validation that closes a start does not count, or stopping and resuming would change the
    run. If a last stage without augmentation is still to come, it begins in place of stopping.
    """

    def on_start(self, learner: Learner) -> None:
        self._record = learner.state.memory.setdefault("early_stopping", {"best": None, "since": 0})
        learner.feed.augments = not self._record.get("began_last_stage")
        self._check(learner)

    def before_batch(self, learner: Learner) -> None:
        if learner.feed.augments and learner.steps == learner.task.settings.train.augment_until:
            self._begin_last_stage(learner)

    def after_validation(self, learner: Learner, evaluation: Evaluation) -> None:
        if learner.outcome:
            return
        scale = {"name": evaluation.score, "conditions": learner.run.scoring_conditions()}
        is_same = all(self._record.get(key, value) == value for key, value in scale.items())
        if evaluation.gain_over(self._record["best"] if is_same else None) > 0:
            self._record.update(scale, best=evaluation.value, since=0)
        else:
            self._record["since"] += 1
        self._check(learner)

    def _check(self, learner: Learner) -> None:
        patience = learner.task.settings.learner.patience
        if not patience or self._record["since"] < patience:
            return
        until = learner.task.settings.train.augment_until
        if until is not None and learner.steps <= until and learner.feed.augments:
            learner.feed.augments = False
            self._record["began_last_stage"] = True
            self._begin_last_stage(learner)
        else:
            learner.stop(OUT_OF_PATIENCE)

    def _begin_last_stage(self, learner: Learner) -> None:
        self._record["since"] = 0
        log.info(f"the last stage, without augmentation, begins at step {learner.steps}")
