"""How a new SYN resumes a run from its checkpoints and its sync directory."""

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
    """What SYN takes over from the run's last writer. For a new run, every field is empty."""

    counters: Counters = field(default_factory=Counters)
    lineage: list[Stamp] = field(default_factory=list)  # the weights to keep, oldest first
    config: dict[str, Any] = field(default_factory=dict)  # as it was in force
    code: TaskCode = field(default_factory=TaskCode)
    checkpoint: Checkpoint | None = None
    scored_version: int = 0
    cursors: list[Any] | None = None  # the workers', if `--serial` saved the newest weights

    @property
    def is_new_run(self) -> bool:
        return not self.config


def resume(run: Run, stepper: Stepper) -> ResumeState:
    """Load the newest weights into the Task, and the last checkpoint's optimizer state."""
    state = ResumeState()
    if checkpoint := run.check_stored():
        load_state(run.task, checkpoint.weights)
        stepper.load_optimizer_state(checkpoint.optimizer)
        stepper.steps = checkpoint.steps
        progress = checkpoint.progress
        from_learner = {"totals": {CPU_SECONDS: progress.get("cpu_seconds", 0.0)}}
        state.counters = Counters(**progress.get("tally", from_learner))
        state.counters.env_steps = progress.get("env_steps", 0)
        state.config = checkpoint.config
        state.code = TaskCode.stored_in(progress)
        state.checkpoint = checkpoint
        state.scored_version = progress.get("scored_version", 0)
    if newest := BroadcastReader(run.directory).read_new():
        state.lineage = [newest.stamp]
        if newest.stamp.version >= stepper.steps:
            load_state(run.task, newest.weights)
            stepper.steps = newest.stamp.version
            state.counters = newest.counters
            state.config = newest.live
            state.code = newest.code
    stepper.env_steps = state.counters.env_steps
    if checkpoint and checkpoint.steps == stepper.steps:
        state.cursors = checkpoint.progress.get("cursors")
    if state.is_new_run and run.directory.stamps():
        raise InputError(
            f"{run.directory.weights}: no usable weights, and no checkpoint; "
            "start a new run with --fresh"
        )
    return state
