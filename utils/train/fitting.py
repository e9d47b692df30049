"""A whole training run: the Learner with the usual callbacks, resumed if it has begun."""

import contextlib
from collections.abc import Sequence
from typing import Any

from utils.errors import InputError
from utils.log import Progress, log
from utils.metrics import Metrics
from utils.signals import StopSignals
from utils.sync.identity import TaskCode
from utils.train.callbacks import ConfigEdits, EarlyStopping
from utils.train.callbacks.previews import Previews
from utils.train.callbacks.reporting import ProgressLine, Recorder
from utils.train.callbacks.saving import Saver
from utils.train.callbacks.uploads import REPLACING, Uploads
from utils.train.checkpoint import Checkpoint
from utils.train.checkpoint.writer import CheckpointWriter
from utils.train.learner import FINISHED, Callback, Learner
from utils.train.run import Limits, Run, edit_heading
from utils.train.run.lineage import begin_fork
from utils.train.run.results import ResultsWriter, Standing
from utils.train.weights import state_of, weights_of, weights_sha256


def fit(
    run: Run,
    limits: Limits,
    callbacks: Sequence[Callback] = (),
    fresh: bool = False,
    signals: StopSignals | None = None,
) -> dict[str, Any]:
    """Train a run until a limit, resuming it if it has begun, or with `fresh` moving it aside.

    Returns the results, which it also writes. Raises NotFiniteError if the run diverges.
    """
    limits.require_fit_for(type(run.task))
    ranks = run.task.ranks
    if fresh:
        _start_afresh(run)
    if ranks.is_writer:
        begin_fork(run)
    with contextlib.ExitStack() as stack:
        ownership = None
        if ranks.is_writer:
            ownership = stack.enter_context(contextlib.closing(run.claim("learner")))
        progress = stack.enter_context(Progress("starting", hidden=not ranks.is_writer))
        ranks.barrier()
        checkpoint = _begin(run)
        step, config = (checkpoint.steps, checkpoint.config) if checkpoint else (0, {})
        results_writer = ResultsWriter(run, ownership, limits, checkpoint, step, config)
        edits = _edits_at_start(run, checkpoint)
        recorder = Recorder(ownership, edits) if ownership else None
        uploads = Uploads()
        checkpoints = CheckpointWriter(run, ownership, checkpoint)
        saver = Saver(checkpoints)
        config_edits = ConfigEdits(run.config)
        description = _Description(results_writer, checkpoints, config_edits, recorder)
        own: list[Callback] = [EarlyStopping(), saver]
        if recorder:  # Rank 0 alone follows the config and writes.
            shown = [ProgressLine(progress), recorder, Previews(recorder)]
            own = [EarlyStopping(), config_edits, *shown, saver, description, uploads]
        learner = Learner(run, limits, [*callbacks, *own], signals)
        if checkpoint:
            learner.resume(checkpoint)
        _require_ranks_to_agree(learner)
        if signals:
            signals.ignore()  # From here on the Learner looks for them between steps.
        try:
            learner.train()
        except Exception as error:
            results_writer.fail(error, description.standing(learner))
            raise
        if learner.outcome == FINISHED and learner.steps == learner.resumed_from > 0:
            log.info("the run had already reached this limit; raise it to go on")
        digest = {"weights_sha256": weights_sha256(weights_of(learner.task))}
        results = results_writer.write(learner.outcome, {**description.standing(learner), **digest})
        if ranks.is_writer and run.mirror:
            results["mirrored"] = uploads.finish(learner)
    return results


def _start_afresh(run: Run) -> None:
    run.disinherit()
    if run.task.ranks.is_writer:
        run.move_aside()
        if run.mirror:
            (run.folder / REPLACING).touch()


class _Description(Callback):
    """Keeps results.json up to date: with each start, edit, warning, checkpoint and new best."""

    def __init__(
        self,
        writer: ResultsWriter,
        checkpoints: CheckpointWriter,
        config_edits: ConfigEdits,
        recorder: Recorder | None,
    ) -> None:
        self._writer = writer
        self._checkpoints = checkpoints
        self._watcher = config_edits.watcher
        self._recorder = recorder
        self._written: object = None

    def standing(self, learner: Learner) -> Standing:
        return {
            "steps": learner.steps,
            "epochs": learner.epochs,
            "env_steps": learner.stepper.env_steps,
            "best": learner.best,
            "higher_is_better": self._checkpoints.higher_is_better,
            "figures": self._recorder.latest if self._recorder else {},
            "config_warnings": self._watcher.warnings,
            "seconds": dict(learner.timers.seconds),
        }

    def on_start(self, learner: Learner) -> None:
        self._update(learner)

    def before_batch(self, learner: Learner) -> None:
        self._update(learner)

    def after_batch(self, learner: Learner, metrics: Metrics) -> None:
        self._update(learner)

    def _update(self, learner: Learner) -> None:
        edit_count = len(learner.run.history.edits)
        news = edit_count, self._watcher.warnings, learner.saved_at, learner.best
        if news != self._written:
            self._written = news
            self._writer.update(self.standing(learner))


def _begin(run: Run) -> Checkpoint | None:
    """Take the run's folder, and return the checkpoint to go on from."""
    checkpoint, about_load_dir = run.check_before_starting()
    checkpoint = run.brought_up_to_date(checkpoint)
    if run.task.ranks.is_writer:
        run.take_folder(is_new=checkpoint is None)
    log.info(f"resuming the run at step {checkpoint.steps}" if checkpoint else "starting a new run")
    if about_load_dir:
        log.info(about_load_dir)
    return checkpoint


def _edits_at_start(run: Run, checkpoint: Checkpoint | None) -> list[str]:
    """Return the edits to the config and the code since the checkpoint, with any to be replayed."""
    step = checkpoint.steps if checkpoint else 0
    run.apply_live(run.history.due_at(step), None if checkpoint else edit_heading(step))
    run.note_config(step)
    if checkpoint is None:
        return []
    return run.edits_since(checkpoint.config, TaskCode.stored_in(checkpoint.progress), step)


def _require_ranks_to_agree(learner: Learner) -> None:
    run = learner.run
    ranks = learner.task.ranks
    own = [learner.steps, run.identity.model_hash, run.identity.data_hash]
    if any(theirs != own for theirs in ranks.all_gather(own)):
        raise InputError(
            "the processes of this run found different checkpoints, models or data; "
            f"all must see the same {run.folder} and the same files"
        )
    state = state_of(run.task).items()
    ranks.broadcast(value for name, value in state if name not in run.task.late_buffers)
