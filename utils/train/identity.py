"""What makes a run this run: whatever joins it or resumes it must agree."""

from dataclasses import dataclass
from importlib import metadata
from typing import Any

from utils.config import differences
from utils.errors import InputError


@dataclass(frozen=True)
class Identity:
    run_id: str
    task: str
    fixed: dict[str, Any]
    model_hash: str
    data_hash: str

    def require(self, ours: "Identity", place: object) -> None:
        """Raise, by name of the difference, unless `ours` may join this run."""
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


def code_version() -> str:
    try:
        return metadata.version("prooftrace")
    except metadata.PackageNotFoundError:
        return "not installed"
