"""A sweep's folder: sweep.json lists the trials, and each has a folder with an ordinary run."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel

from utils.files import read_json, write_json
from utils.storage.documents import document_of

SWEEP_FILE = "sweep.json"
VERSION = 1


class Trial(BaseModel):
    """One setting with one seed."""

    config: dict[str, Any]  # the varied keys
    seed: int
    folder: str  # within the sweep's; it has config.json, trial.log and the run's own folder
    shared: dict[str, Any]  # the other keys that the config's file or the command line set


class Sweep(BaseModel):
    """The content of sweep.json: every trial that any start of the sweep has planned."""

    version: int = VERSION
    task: str
    trials: list[Trial]

    def write(self, folder: Path) -> None:
        write_json(folder / SWEEP_FILE, self.model_dump())


def read_sweep(folder: Path) -> Sweep:
    path = folder / SWEEP_FILE
    return document_of(Sweep, read_json(path), path, "sweep", VERSION)
