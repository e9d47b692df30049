"""The identity of a run and of its code, which a process must match to join or resume the run."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from utils.config import differences
from utils.errors import InputError


@dataclass(frozen=True)
class Identity:
    """What cannot change during a run: its id, Task, fixed keys, model shape and data."""

    run_id: str
    task: str
    fixed: dict[str, Any]
    model_hash: str
    data_hash: str

    def require(self, ours: "Identity", place: object) -> None:
        """Raise an InputError that names the difference, unless `ours` may join this run."""
        if ours.task != self.task:
            difference = f"of the Task {self.task}, not {ours.task}"
        elif changed := differences(self.fixed, ours.fixed):
            difference = f"with another fixed key ({'; '.join(changed)})"
        elif ours.model_hash != self.model_hash:
            difference = "of a model with other modules or shapes"
        elif ours.data_hash != self.data_hash:
            difference = "on other data"
        else:
            return
        raise InputError(
            f"{place} holds a run {difference}; go back to its settings, "
            "or start a new run with --fresh or another --run_dir"
        )


@dataclass(frozen=True)
class TaskCode:
    """Which code a process runs. Workers must match SYN, but a run may resume with edited code."""

    class_name: str = ""
    source_hash: str = ""

    def __str__(self) -> str:
        return f"{self.class_name} (source {self.source_hash})"

    @classmethod
    def stored_in(cls, record: Mapping[str, Any]) -> "TaskCode":
        """Read it from a broadcast's header or a checkpoint's progress; empty in older files."""
        return cls(**record.get("task_code", {}))

    def edits_since(self, earlier: "TaskCode") -> list[str]:
        """Return the change, if there is one, in the form of a config's `differences`."""
        if not earlier.source_hash or earlier == self:
            return []
        return [f"Task: {earlier} -> {self}"]


def code_version() -> str:
    """Return the version of the installed package."""
    try:
        return metadata.version("prooftrace")
    except metadata.PackageNotFoundError:
        return "not installed"
