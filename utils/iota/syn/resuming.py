"""Where a new SYN takes up a run."""

from dataclasses import dataclass, field
from typing import Any

from utils.errors import InputError
from utils.iota.messages import CPU_SECONDS
from utils.sync.broadcast import BroadcastReader, Counters
from utils.sync.directory import Stamp
from utils.sync.identity import TaskCode
from utils.train.checkpoint import Checkpoint
from utils.train.optimization.stepper import Stepper
from utils.train.run import Run
from utils.train.weights import load_state


@dataclass
class ResumeState:
    """All empty for a new run."""

    tally: Counters = field(default_factory=Counters)
    lineage: list[Stamp] = field(default_factory=list)
    config: dict[str, Any] = field(default_factory=dict)  # as it was in force
    code: TaskCode = field(default_factory=TaskCode)
    checkpoint: Checkpoint | None = None


def resume(run: Run, stepper: Stepper) -> ResumeState:
    """Take the newest weights, with the optimizer state of the last checkpoint."""
    past = ResumeState()
    if checkpoint := run.check_stored():
        past.checkpoint = checkpoint
        past.code = TaskCode.stored_in(checkpoint.progress)
        load_state(run.task, checkpoint.weights)
        stepper.load_optimizer_state(checkpoint.optimizer)
        stepper.steps, past.config = checkpoint.steps, checkpoint.config
        from_learner = {"totals": {CPU_SECONDS: checkpoint.progress.get("cpu_seconds", 0.0)}}
        past.tally = Counters(**checkpoint.progress.get("tally", from_learner))
    if newest := BroadcastReader(run.directory).news():
        past.lineage = [newest.stamp]
        if newest.stamp.version >= stepper.steps:
            past.code = newest.code
            load_state(run.task, newest.weights)
            stepper.steps, past.config, past.tally = newest.stamp.version, newest.live, newest.tally
    if not past.config and run.directory.stamps():
        raise InputError(
            f"{run.directory.weights}: no usable weights, and no checkpoint; "
            "start a new run with --fresh"
        )
    return past
