"""The Learner: any Task in one process, or in each of torchrun's. All else is a callback."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from utils.config import Config
from utils.errors import NotFiniteError
from utils.log import log
from utils.metrics import Metrics
from utils.signals import StopSignals
from utils.timers import Timers
from utils.train.checkpoint import Checkpoint
from utils.train.checkpoint.writer import Best
from utils.train.feed import END, Feed, Place
from utils.train.loops import evaluate
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import Update, compute_update, summed_over_ranks
from utils.train.run import Limits, Run, edit_heading
from utils.train.task import Evaluation, NoDataError
from utils.train.weights import load_state, shared_buffers, weights_of

FINISHED, _OUT_OF_TIME, _STOPPED = "finished", "out of time", "stopped"


class Callback:
    """A batch here is all that goes into one step. Under torchrun each rank calls its own."""

    def on_start(self, learner: "Learner") -> None: ...
    def before_epoch(self, learner: "Learner") -> None: ...
    def before_batch(self, learner: "Learner") -> None: ...
    def after_batch(self, learner: "Learner", metrics: Metrics) -> None: ...
    def after_validation(self, learner: "Learner", evaluation: Evaluation) -> None: ...
    def after_epoch(self, learner: "Learner") -> None: ...
    def on_end(self, learner: "Learner") -> None: ...


@dataclass
class State:
    """Kept in checkpoints, beside the weights and the feed's place."""

    validated_at: int = 0  # the step of the last regular validation
    scored_at: int = 0  # the same, counting the one that closes each start
    memory: dict[str, Any] = field(default_factory=dict)  # JSON that callbacks keep


class Learner:
    def __init__(
        self,
        run: Run,
        limits: Limits,
        callbacks: Sequence[Callback] = (),
        signals: StopSignals | None = None,
    ) -> None:
        self.run, self.task, self.limits, self.callbacks = run, run.task, limits, callbacks
        self.timers, self.state = Timers(), State()
        self.stepper, self.feed = Stepper(run.task, undo=False), Feed(run.task, self.timers)
        self.norms: dict[str, float] = {}  # of each group's last gradient, before clipping
        self.best: Best = {}
        self.batch: Any = None  # the last one trained on
        self.saved_at: int | None = None  # the step of this start's newest checkpoint
        self.outcome, self.resumed_from = "", 0
        self._signals, self._stop, self.can_validate = signals, "", True
        self._edited: dict[str, Any] = {}
        self._inherited: dict[str, Any] = {}
        self._started, self._cpu_seconds = time.monotonic(), 0.0

    @property
    def steps(self) -> int:
        return self.stepper.steps

    @property
    def epochs(self) -> int:
        """That have ended."""
        return self.feed.place.epoch

    @property
    def minutes(self) -> float:
        """Since this start."""
        return (time.monotonic() - self._started) / 60

    @property
    def has_pending_edit(self) -> bool:
        """Whether an edit of the config comes into force before the next batch."""
        return bool(self._edited)

    def stop(self, reason: str = _STOPPED) -> None:
        """End before the next batch, on every rank."""
        self._stop = self._stop or reason

    def edit(self, config: Config) -> None:
        """Take its live keys before the next batch, on every rank."""
        self._edited = config.of_kind("live")

    def train(self) -> str:
        """Returns why it ended."""
        self._started = time.monotonic()
        self._call("on_start")
        while not self._agree_to_stop():
            self._call("before_epoch")
            self._epoch()
        if self.outcome in (FINISHED, _OUT_OF_TIME) and self.state.scored_at != self.steps:
            self._validate()
        self._call("on_end")
        return self.outcome

    def checkpoint(self) -> Checkpoint:
        if not self.stepper.is_finite():
            raise NotFiniteError(f"the weights of step {self.steps} are not finite")
        progress = self._inherited | {
            "learner": asdict(self.state),
            "place": asdict(self.feed.place),
            "cpu_seconds": self._inherited.get("cpu_seconds", 0) + self._cpu_seconds,
        }
        checkpoint = self.run.checkpoint(self.steps, weights_of(self.task), progress)
        checkpoint.optimizer = self.stepper.optimizer_state()
        return checkpoint

    def resume(self, checkpoint: Checkpoint) -> None:
        self._inherited = checkpoint.progress
        load_state(self.task, checkpoint.weights)
        self.stepper.load_optimizer_state(checkpoint.optimizer)
        self.stepper.steps = self.resumed_from = checkpoint.steps
        self.state = State(**checkpoint.progress.get("learner", {}))
        self.feed.place = Place(**checkpoint.progress.get("place", {}))

    def _epoch(self) -> None:
        while not self._agree_to_stop():
            if self._is_validation_due(self.steps, self.task.settings.learner.validation_interval):
                self._validate()
                continue
            batch = self._next_batch()
            found = self.task.ranks.all_gather(None if batch is None else batch is not END)
            if any(found):
                self._step(batch)
            elif None not in found:
                self._end_epoch()
                return

    def _step(self, batch: Any) -> None:
        self._call("before_batch")
        task, settings, update = self.task, self.task.settings.learner, Update.empty()
        with self.timers("compute"):
            for number in range(settings.accumulation_step_count):
                if (batch := self._next_batch() if number else batch) is None:
                    break
                self.feed.place.position += 1  # Past the end too, so that all ranks count alike.
                if batch is not END:
                    self.batch = batch
                    lent = None if number else self.stepper.gradients
                    update.add(compute_update(task, batch, with_buffers=False, into=lent))
            update = summed_over_ranks(task, update)
            if not math.isfinite(update.loss):
                raise NotFiniteError(f"the loss of step {self.steps + 1} is not finite")
            self._share_buffers()
            self.norms = self.stepper.step([update])
        if settings.rollout_interval and self.steps % settings.rollout_interval == 0:
            self.feed.act(self.steps)
        self._call("after_batch", update.metrics)

    def _share_buffers(self) -> None:
        """Take rank 0's, but not those that were built as None: their shapes may differ."""
        task = self.task
        if task.ranks.world_size > 1:
            buffers = shared_buffers(task).items()
            task.ranks.broadcast(b for name, b in buffers if name not in task.late_buffers)

    def _next_batch(self) -> Any:
        with self.timers("data"):
            return self.feed.next(self.steps, given_up=self._reason_to_stop)

    def _end_epoch(self) -> None:
        if not self.feed.place.position:
            raise NoDataError(f"the Task {self.task.name} has no train data")
        every = self.task.settings.learner.validation_epochs
        if self._is_validation_due(self.epochs + 1, every) and not self._validate():
            return
        self.feed.end_epoch()
        self._call("after_epoch")

    def _is_validation_due(self, count: int, every: int) -> bool:
        return every > 0 and count % every == 0 and self.state.validated_at != self.steps

    def _validate(self) -> bool:
        """False if a signal cut it short. The next start then finds it still due."""
        evaluation = None
        try:
            if self.can_validate:
                with self.timers("validation"), self._interruptible():
                    evaluation = evaluate(self.task, "validation")
        except NoDataError as error:
            log.info(f"{error}, so there will be no best checkpoint")
            self.can_validate = False
        except KeyboardInterrupt:
            self.stop()
            return False
        self.state.scored_at = self.steps
        if not self.outcome:
            self.state.validated_at = self.steps
        if evaluation:
            self._call("after_validation", evaluation)
        return True

    def _interruptible(self) -> contextlib.AbstractContextManager[None]:
        """Not with other ranks, who would be left waiting."""
        if self._signals and self.task.ranks.world_size == 1:
            return self._signals.interruptible()
        return contextlib.nullcontext()

    def _reason_to_stop(self) -> str:
        limits = self.limits
        if self._stop or (self._signals and self._signals.requested):
            return self._stop or _STOPPED
        for done, limit in (self.steps, limits.steps), (self.epochs, limits.epochs):
            if limit is not None and done >= limit:
                return FINISHED
        return _OUT_OF_TIME if limits.minutes is not None and self.minutes >= limits.minutes else ""

    def _agree_to_stop(self) -> bool:
        """Where the ranks tell each other what only one of them may know."""
        own = self.outcome or self._reason_to_stop(), self._edited, time.process_time()
        reasons, edits, seconds = zip(*self.task.ranks.all_gather(own), strict=True)
        for edit in filter(None, edits):
            self.run.apply_live(edit, edit_heading(self.steps))
        self._edited, self._cpu_seconds = {}, sum(seconds)
        self.outcome = next(filter(None, reasons), "")
        return bool(self.outcome)

    def _call(self, event: str, *arguments: object) -> None:
        for callback in self.callbacks:
            getattr(callback, event)(self, *arguments)
