"""Lists the weights that a page can choose from: the given ones, and each run's newest."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from prooftrace.learn.settings import SHIPPED
from prooftrace.learn.trained import require_task
from prooftrace.viewer.finder import RunFinder, RunPaths
from utils.errors import InputError
from utils.storage.envelope import peek_checksum
from utils.sync.broadcast import BroadcastReader
from utils.train.checkpoint import Checkpoint, Checkpoints, find_checkpoint

Content = TypeVar("Content")


@dataclass(frozen=True)
class MenuEntry(Generic[Content]):
    """One entry of a page's menu. `read` loads its content."""

    label: str
    read: Callable[[], Content]
    step: int | None = None  # of a run's newest weights
    version: str = ""  # of the content, whatever its path


WeightsEntry = MenuEntry[tuple[Path, Checkpoint]]


def choices_json(choices: Mapping[str, MenuEntry[Content]]) -> dict[str, object]:
    rows = [
        {"id": name, "label": choice.label, "step": choice.step, "version": choice.version}
        for name, choice in choices.items()
    ]
    return {"offers": rows}


SHIPPED_POLICY = MenuEntry("shipped policy", lambda: find_checkpoint(SHIPPED))


class WeightCatalog:
    """Finds weights. `given` is `--load_dir`, refused at once unless it is of one of `tasks`."""

    def __init__(self, finder: RunFinder, given: Path | None, tasks: Collection[str]) -> None:
        self._finder = finder
        self._given = find_checkpoint(given) if given else None
        if self._given:
            require_task(tasks, *self._given)

    def choices(self, tasks: Collection[str]) -> dict[str, WeightsEntry]:
        """Returns the weights of these Tasks by id, the preferred first."""
        choices = {}
        given = self._given
        if given and given[1].identity.task in tasks:
            choices["given"] = MenuEntry(given[0].name, lambda: given)
        for run in self._finder.runs().values():
            if run.task in tasks and (choice := _run_choice(run)):
                choices[f"run:{run.name}"] = choice
        return choices


def _run_choice(run: RunPaths) -> WeightsEntry | None:
    """Returns the entry of a run's newest weights. Its version is made of their checksums."""
    checkpoints = Checkpoints(run.checkpoints)
    saved = checkpoints.paths("latest") or checkpoints.paths("best")
    if not saved:
        return None
    stamps = run.sync.stamps()[:1]
    step = max([int(saved[0].stem.rpartition("-")[2]), *(stamp.version for stamp in stamps)])
    files = [saved[0], *(run.sync.weights / stamp.file_name for stamp in stamps)]
    version = ":".join([str(step), *map(_checksum, files)])
    return MenuEntry(f"run {run.name}", lambda: _newest(run), step, version)


def _checksum(path: Path) -> str:
    try:
        return peek_checksum(path)
    except FileNotFoundError:  # A running writer has just replaced it.
        return "replaced"


def _newest(run: RunPaths) -> tuple[Path, Checkpoint]:
    """Loads the run's newest weights. SYN broadcasts each step, and checkpoints only some."""
    found = Checkpoints(run.checkpoints).load("latest", "best")
    if found is None:
        raise InputError(f"{run.checkpoints}: no checkpoint in this folder")
    path, checkpoint = found
    newest = BroadcastReader(run.sync).read_new() if run.sync.stamps() else None
    if newest and newest.stamp.version > checkpoint.steps:
        return path, replace(checkpoint, steps=newest.stamp.version, weights=newest.weights)
    return found
