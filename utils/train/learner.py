"""The Learner: the training loop for any Task, in one process or in each of torchrun's."""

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
from utils.train.feed import END, Cursor, Feed
from utils.train.loops import evaluate
from utils.train.optimization.stepper import Stepper
from utils.train.optimization.update import Update, compute_update, summed_over_ranks
from utils.train.run import Limits, Run, edit_heading
from utils.train.task import Evaluation, NoDataError
from utils.train.weights import load_state, shared_buffers, weights_of

FINISHED = "finished"
_OUT_OF_TIME = "out of time"
_STOPPED = "stopped"


class Callback:
    """Hooks into the Learner's loop. Under torchrun, each rank calls its own.

    Here a batch is all that goes into one step, with any accumulation.
    """

    def on_start(self, learner: "Learner") -> None: ...
    def before_epoch(self, learner: "Learner") -> None: ...
    def before_batch(self, learner: "Learner") -> None: ...
    def after_batch(self, learner: "Learner", metrics: Metrics) -> None: ...
    def after_validation(self, learner: "Learner", evaluation: Evaluation) -> None: ...
    def after_epoch(self, learner: "Learner") -> None: ...
    def on_end(self, learner: "Learner") -> None: ...


@dataclass
class LearnerState:
    """The Learner's own state, which checkpoints keep beside the weights."""

    validated_at: int = 0  # the step of the last regular validation
    scored_at: int = 0  # the same, counting the one that closes each start
    memory: dict[str, Any] = field(default_factory=dict)  # JSON that callbacks keep


class Learner:
    """Takes steps and validates. Saving, reporting and early stopping are callbacks."""

    def __init__(
        self,
        run: Run,
        limits: Limits,
        callbacks: Sequence[Callback] = (),
        signals: StopSignals | None = None,
    ) -> None:
        self.run = run
        self.task = run.task
        self.limits = limits
        self.callbacks = callbacks
        self.timers = Timers()
        self.state = LearnerState()
        self.stepper = Stepper(run.task, undo=False)
        self.feed = Feed(run.task, self.timers)
        self.grad_norms: dict[str, float] = {}  # of each group, before clipping
        self.best: Best = {}
        self.batch: Any = None  # the last one trained on
        self.saved_at: int | None = None  # the step of this start's newest checkpoint
        self.outcome = ""
        self.resumed_from = 0
        self._signals = signals
        self._stop = ""
        self.can_validate = True
        self._edited: dict[str, Any] = {}
        self._inherited: dict[str, Any] = {}
        self._started = time.monotonic()
        self._cpu_seconds = 0.0

    @property
    def steps(self) -> int:
        return self.stepper.steps

    @property
    def epochs(self) -> int:
        """The number of epochs that have ended."""
        return self.feed.cursor.epoch

    @property
    def minutes(self) -> float:
        """The minutes since this start."""
        return (time.monotonic() - self._started) / 60

    @property
    def has_pending_edit(self) -> bool:
        """Whether an edit of the config comes into force before the next batch."""
        return bool(self._edited)

    def stop(self, reason: str = _STOPPED) -> None:
        """End the run before the next batch, on every rank."""
        self._stop = self._stop or reason

    def edit(self, config: Config) -> None:
        """Take the live keys of `config` before the next batch, on every rank."""
        self._edited = config.of_kind("live")

    def train(self) -> str:
        """Train until a limit or a stop, and return the reason for ending."""
        self._started = time.monotonic()
        self._call("on_start")
        while not self._agree_to_stop():
            self._call("before_epoch")
            self._train_epoch()
        if self.outcome in (FINISHED, _OUT_OF_TIME) and self.state.scored_at != self.steps:
            self._validate()
        self._call("on_end")
        return self.outcome

    def checkpoint(self) -> Checkpoint:
        """Return a checkpoint from which the run can go on exactly."""
        if not self.stepper.is_finite():
            raise NotFiniteError(f"the weights of step {self.steps} are not finite")
        progress = self._inherited | {
            "learner": asdict(self.state),
            "place": asdict(self.feed.cursor),
            "env_steps": self.stepper.env_steps,
            "cpu_seconds": self._inherited.get("cpu_seconds", 0) + self._cpu_seconds,
        }
        checkpoint = self.run.checkpoint(self.steps, weights_of(self.task), progress)
        checkpoint.optimizer = self.stepper.optimizer_state()
        checkpoint.queue = self.task.store.waiting_files()
        return checkpoint

    def resume(self, checkpoint: Checkpoint) -> None:
        self._inherited = checkpoint.progress
        load_state(self.task, checkpoint.weights)
        self.stepper.load_optimizer_state(checkpoint.optimizer)
        self.stepper.steps = checkpoint.steps
        self.stepper.env_steps = checkpoint.progress.get("env_steps", 0)
        self.resumed_from = checkpoint.steps
        self.state = LearnerState(**checkpoint.progress.get("learner", {}))
        self.feed.cursor = Cursor(**checkpoint.progress.get("place", {}))

    def _train_epoch(self) -> None:
        """Train until the epoch ends on every rank, or the run stops."""
        while not self._agree_to_stop():
            if self._is_validation_due(self.steps, self.task.settings.learner.validation_interval):
                self._validate()
                continue
            batch = self._next_batch()
            own = {"has_batch": batch is not None and batch is not END, "has_ended": batch is END}
            ranks = self.task.ranks.all_gather(own)
            if any(rank["has_batch"] for rank in ranks):
                self._step(batch)
            elif all(rank["has_ended"] for rank in ranks):
                self._end_epoch()
                return

    def _step(self, batch: Any) -> None:
        self._call("before_batch")
        with self.timers("compute"):
            update = summed_over_ranks(self.task, self._accumulate(batch))
            if not math.isfinite(update.loss):
                raise NotFiniteError(f"the loss of step {self.steps + 1} is not finite")
            self._share_buffers()
            self.grad_norms = self.stepper.step([update])
        rollout_interval = self.task.settings.learner.rollout_interval
        if rollout_interval and self.steps % rollout_interval == 0:
            self.feed.act(self.steps)
        self._call("after_batch", update.metrics)

    def _accumulate(self, batch: Any) -> Update:
        """Sum this rank's gradients over `batch` and the further batches of one step."""
        update = Update.empty()
        for index in range(self.task.settings.learner.accumulation_step_count):
            if index > 0:
                batch = self._next_batch()
            if batch is None:
                break
            self.feed.cursor.position += 1  # Past the end too, so that all ranks count alike.
            if batch is not END:
                self.batch = batch
                into = self.stepper.gradients if index == 0 else None  # That saves a copy.
                update.add(compute_update(self.task, batch, with_buffers=False, into=into))
        return update

    def _share_buffers(self) -> None:
        """Take rank 0's buffers, but not those that were built as None: their shapes may differ."""
        task = self.task
        if task.ranks.world_size > 1:
            buffers = shared_buffers(task).items()
            task.ranks.broadcast(b for name, b in buffers if name not in task.late_buffers)

    def _next_batch(self) -> Any:
        with self.timers("data"):
            return self.feed.next(self.steps, should_stop=self._reason_to_stop)

    def _end_epoch(self) -> None:
        if not self.feed.cursor.position:
            raise NoDataError(f"the Task {self.task.name} has no train data")
        every = self.task.settings.learner.validation_epochs
        if self._is_validation_due(self.epochs + 1, every) and not self._validate():
            return
        self.feed.end_epoch()
        self._call("after_epoch")

    def _is_validation_due(self, count: int, every: int) -> bool:
        return every > 0 and count % every == 0 and self.state.validated_at != self.steps

    def _validate(self) -> bool:
        """Validate, and return False if a signal cut it short. The next start then validates."""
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
        """Let a signal interrupt the block, unless other ranks would be left waiting."""
        if self._signals and self.task.ranks.world_size == 1:
            return self._signals.interruptible()
        return contextlib.nullcontext()

    def _reason_to_stop(self) -> str:
        limits = self.limits
        if self._stop or (self._signals and self._signals.requested):
            return self._stop or _STOPPED
        if limits.are_reached_at(self.steps, self.stepper.env_steps):
            return FINISHED
        if limits.epochs is not None and self.epochs >= limits.epochs:
            return FINISHED
        if limits.minutes is not None and self.minutes >= limits.minutes:
            return _OUT_OF_TIME
        return ""

    def _agree_to_stop(self) -> bool:
        """Share edits and reasons to stop among the ranks, and return whether to stop."""
        own = self.outcome or self._reason_to_stop(), self._edited, time.process_time()
        reasons, edits, seconds = zip(*self.task.ranks.all_gather(own), strict=True)
        for edit in filter(None, edits):
            self.run.apply_live(edit, edit_heading(self.steps))
            self.run.note_config(self.steps)
        self._edited = {}
        self._cpu_seconds = sum(seconds)
        self.outcome = next(filter(None, reasons), "")
        return bool(self.outcome)

    def _call(self, event: str, *arguments: object) -> None:
        for callback in self.callbacks:
            getattr(callback, event)(self, *arguments)
