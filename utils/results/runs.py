"""Finding stored runs, and reading their results.json and metrics.csv."""

import csv
import io
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from utils.errors import DamagedFileError, InputError
from utils.files import names_in, read_bytes, read_json
from utils.results.history import History
from utils.storage.documents import document_of
from utils.text import decoded

METRICS_FILE = "metrics.csv"
METRICS_COLUMNS = ["step", "epoch", "name", "value"]
RESULTS_FILE = "results.json"
VERSION = 2

RUNNING = "running"
FAILED = "failed"
OUT_OF_PATIENCE = "out of patience"
_CUT_SHORT = (RUNNING, FAILED, "stopped")

_MOVED_ASIDE = re.compile(r".*-\d{8}-\d{6}-\d+")
_DEEPEST = 5
"""How many folders below the given one a run may lie. In a run_dir, a sweep's runs are at 4."""

Curve = dict[int, float]
"""A metric's value at each step where it was recorded, in the order of the steps."""


class Results(History):
    """The content of results.json. Version 1 has only the fields from `outcome` to `seconds`."""

    version: int = 1
    outcome: str
    steps: int
    epochs: int = 0
    env_steps: int = 0  # that it has learned from
    resumed_from: int = 0
    weights_sha256: str | None = None  # once a start has ended
    best: dict[str, Any] = Field(default_factory=dict)  # the score's `name`, `score` and `step`
    figures: dict[str, float] = Field(default_factory=dict)  # the last value of each metric
    seconds: dict[str, float] = Field(default_factory=dict)
    higher_is_better: bool | None = None
    error: str | None = None
    run_id: str = ""
    task: str = ""
    task_class: str = ""
    seed: int | None = None
    config: dict[str, Any] = Field(default_factory=dict)  # every key, as it was last in force
    live_keys: list[str] = Field(default_factory=list)
    config_warnings: list[str] = Field(default_factory=list)  # why the file is not in force
    command: list[str] = Field(default_factory=list)  # of the last start, as are the versions
    versions: dict[str, str] = Field(default_factory=dict)

    @field_validator("best")
    @classmethod
    def _is_a_score(cls, best: dict[str, Any]) -> dict[str, Any]:
        is_whole = {"name", "score", "step"} <= best.keys()
        if best and not (is_whole and isinstance(best["score"], int | float | None)):
            raise ValueError("should have a name, a score and a step")
        return best

    @property
    def has_ended(self) -> bool:
        """Whether the last start came to an end of its own, such as its limit."""
        return self.outcome not in _CUT_SHORT


@dataclass(frozen=True)
class StoredRun:
    """A run's folder, with its results as they were when it was found."""

    folder: Path
    results: Results

    def curves(self) -> dict[str, Curve]:
        """Read every metric's curve. Of two values at one step, the later counts."""
        path = self.folder / METRICS_FILE
        if not path.exists():
            return {}
        text = decoded(read_bytes(path), path)
        if self.results.outcome == RUNNING:  # Its last row may be half written.
            text = text[: text.rfind("\n") + 1]
        rows = csv.reader(io.StringIO(text))
        curves: dict[str, Curve] = defaultdict(dict)
        try:
            for row in rows:
                if row and row != METRICS_COLUMNS:
                    step, _, name, value = row
                    curves[name][int(step)] = float(value)
        except (ValueError, csv.Error):
            columns = ",".join(METRICS_COLUMNS)
            raise DamagedFileError(f"{path}: line {rows.line_num}: should be {columns}") from None
        return {name: dict(sorted(curve.items())) for name, curve in curves.items()}


def read_run(folder: Path) -> StoredRun:
    """Read the results of the run in this folder."""
    path = folder / RESULTS_FILE
    return StoredRun(folder, document_of(Results, read_json(path), path, "results", VERSION))


def find_runs(place: Path) -> list[StoredRun]:
    """Read every run at or under a folder, but none below it that `--fresh` has moved aside."""
    if not place.is_dir():
        raise InputError(f"{place}: no such folder")
    return [read_run(folder) for folder in _run_folders(place, _DEEPEST)]


def is_moved_aside(folder_name: str) -> bool:
    """Whether this is the name that `--fresh` gives an old run's folder."""
    return _MOVED_ASIDE.fullmatch(folder_name) is not None


def _run_folders(place: Path, depth: int) -> list[Path]:
    names = names_in(place)
    if RESULTS_FILE in names and METRICS_FILE in names:
        return [place]
    if depth == 0:
        return []
    below = [place / name for name in names if not is_moved_aside(name)]
    return [run for folder in below if folder.is_dir() for run in _run_folders(folder, depth - 1)]
