"""A whole training run: the Learner with the usual callbacks, resumed if it has begun."""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from utils.errors import InputError
from utils.files import write_json
from utils.log import Progress, log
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
from utils.train.run import Limits, Run
from utils.train.run.folder import RESULTS_FILE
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
    ranks = run.task.ranks
    if fresh:
        _start_afresh(run)
    with contextlib.ExitStack() as stack:
        ownership = None
        if ranks.is_writer:
            ownership = stack.enter_context(contextlib.closing(run.claim("learner")))
        progress = stack.enter_context(Progress("starting", hidden=not ranks.is_writer))
        ranks.barrier()
        checkpoint, edits = _begin(run)
        recorder = Recorder(ownership, edits) if ownership else None
        uploads = Uploads()
        saver = Saver(CheckpointWriter(run, ownership, checkpoint))
        own: list[Callback] = [EarlyStopping(), saver]
        if recorder:  # Rank 0 alone follows the config and writes.
            shown = [ProgressLine(progress), recorder, Previews(recorder)]
            own = [EarlyStopping(), ConfigEdits(), *shown, saver, uploads]
        learner = Learner(run, limits, [*callbacks, *own], signals)
        if checkpoint:
            learner.resume(checkpoint)
        _require_ranks_to_agree(learner)
        if signals:
            signals.ignore()  # From here on the Learner looks for them between steps.
        learner.train()
        if learner.outcome == FINISHED and learner.steps == learner.resumed_from > 0:
            log.info("the run had already reached this limit; raise it to go on")
        metrics = recorder.events.latest if recorder else {}
        results = _results(learner, metrics)
        if ranks.is_writer and (metrics or not (run.folder / RESULTS_FILE).exists()):
            write_json(run.folder / RESULTS_FILE, results)
        if ranks.is_writer and run.mirror:
            results["mirrored"] = uploads.finish(learner)
    return results


def _start_afresh(run: Run) -> None:
    run.disinherit()
    if run.task.ranks.is_writer:
        run.move_aside()
        if run.mirror:
            (run.folder / REPLACING).touch()


def _results(learner: Learner, metrics: Mapping[str, float]) -> dict[str, Any]:
    return {
        "outcome": learner.outcome,
        "steps": learner.steps,
        "epochs": learner.epochs,
        "resumed_from": learner.resumed_from,
        "weights_sha256": weights_sha256(weights_of(learner.task)),
        "best": learner.best,
        "figures": {name: value for name, value in metrics.items() if math.isfinite(value)},
        "seconds": dict(learner.timers.seconds),
    }


def _begin(run: Run) -> tuple[Checkpoint | None, list[str]]:
    """Return the checkpoint to go on from, and the edits to the config and the code since then."""
    checkpoint, about_load_dir = run.check_before_starting()
    checkpoint = run.brought_up_to_date(checkpoint)
    if run.task.ranks.is_writer:
        run.take_folder(is_new=checkpoint is None)
    log.info(f"resuming the run at step {checkpoint.steps}" if checkpoint else "starting a new run")
    if about_load_dir:
        log.info(about_load_dir)
    if checkpoint is None:
        return None, []
    code = TaskCode.stored_in(checkpoint.progress)
    return checkpoint, run.edits_since(checkpoint.config, code, checkpoint.steps)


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
