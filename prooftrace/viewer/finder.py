"""Finds the runs that the viewer shows, and the paths of their files.

Files outside a run's folder are matched to it by the run's id, so the folder may have any name.
A URL's id is only ever looked up in one of these listings. It never becomes part of a path.
"""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

from prooftrace.learn.settings import LmSettings
from prooftrace.viewer.events import event_files_in, run_id_in, task_in
from utils.config import Config
from utils.config.json_input import read_object
from utils.errors import DamagedFileError, InputError
from utils.files import expand_home
from utils.results.runs import RESULTS_FILE, Results, read_run
from utils.sync.directory import SyncDirectory
from utils.sync.ownership import CLAIMS_FOLDER
from utils.train.checkpoint import Checkpoint, Checkpoints

Item = TypeVar("Item")

_DEEPEST = 5  # folders below `run_dir`; a sweep's runs are at 4
_PARTS_OF_A_RUN = {CLAIMS_FOLDER, RESULTS_FILE, "checkpoints", "logs", "sync", "tensorboard"}
_GIVEN_NAME = re.compile(r"(?P<task>.*?)(-(?P<fold>fold-\d+))?(-(?P<moved>\d{8}-\d{6}-\d+))?", re.S)
"""The name that training gives a folder: the Task, any fold, and when `--fresh` moved it aside."""


class MissingError(InputError):
    """A request names something that does not exist."""


def pick(kind: str, name: str, listing: Mapping[str, Item]) -> Item:
    """Returns `listing[name]`, or raises a MissingError that calls it a `kind`."""
    if name not in listing:
        raise MissingError(f"there is no {kind} named {name[:200]}")
    return listing[name]


class _Owner(NamedTuple):
    """The run that a file says it belongs to. An older file may not have the id."""

    run_id: str
    task: str


@dataclass(frozen=True)
class RunPaths:
    """One run: its id, its Task, and the paths of its files."""

    name: str  # its folder, from `run_dir`
    run_id: str  # empty until it has written a file that has one
    task: str
    folder: Path
    sync: SyncDirectory
    checkpoints: Path
    event_files: list[Path]

    def results(self) -> Results | None:
        """Returns what the run says about itself, if it has said anything."""
        return _results_in(self.folder)


class RunFinder:
    """Finds the runs under a config's `run_dir`, and in the other directories that it names."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.settings = config.section(LmSettings)
        self.run_dir = self.settings.run.run_dir
        # The other Tasks are not loaded, so of their keys only the directories are read.
        keys = (read_object(config.path) if config.path else {}) | dict(config.values)

        def directories(ending: str) -> list[Path]:
            named = [value for key, value in keys.items() if key.endswith(ending)]
            return [expand_home(value) for value in named if isinstance(value, str)]

        self._sync_dirs = directories("_sync_dir")
        self._save_dirs = directories("_save_dir")
        self._tensorboard_dirs = directories("tensorboard_log_dir")

    def runs(self) -> dict[str, RunPaths]:
        runs = {}
        for folder in _run_folders(self.run_dir, _DEEPEST):
            name = str(folder.relative_to(self.run_dir))
            runs[name] = self._run(name, folder, _owner_of_folder(folder))
        for root in self._sync_dirs:  # Its SYN may have its folder on another machine.
            owner = _owner_of_sync(root)
            if owner and all(run.run_id != owner.run_id for run in runs.values()):
                name = f"{owner.task}-{owner.run_id}" if owner.task in runs else owner.task
                runs[name] = self._run(name, self.run_dir / name, owner)
        return runs

    def _run(self, name: str, folder: Path, owner: _Owner | None) -> RunPaths:
        given = _GIVEN_NAME.fullmatch(folder.name)
        assert given
        run_id, task = owner or _Owner("", given["task"])
        # Where a named directory has this run's files, as far as the folder's name can tell.
        usual = Path(given["fold"] or "", f"old-{given['moved']}" if given["moved"] else "")

        def place(own: str, roots: list[Path], owner_of: Callable[[Path], _Owner | None]) -> Path:
            """Prefers the run's own subfolder, and else looks in the named directories."""
            if owner_of(folder / own):
                return folder / own
            for root in roots:
                for each in _places_in(root) if run_id else [root / usual]:
                    found = owner_of(each)
                    if found and found.task == task and run_id in (found.run_id, ""):
                        return each
            return folder / own

        sync = place("sync", self._sync_dirs, _owner_of_sync)
        checkpoints = place("checkpoints", self._save_dirs, _owner_of_checkpoints)
        if not run_id and (found := _owner_of_sync(sync) or _owner_of_checkpoints(checkpoints)):
            run_id = found.run_id
        events = event_files_in(folder / "tensorboard")
        for root in self._tensorboard_dirs:
            for each in _places_in(root):
                for path in event_files_in(each):
                    is_usual = each == root / usual and task_in(path) == given["task"]
                    writer = run_id_in(path)
                    if writer == run_id != "" or (is_usual and not (writer and run_id)):
                        events.append(path)
        events = sorted(set(events), key=lambda path: path.name)
        return RunPaths(name, run_id, task, folder, SyncDirectory(sync), checkpoints, events)


def _run_folders(place: Path, depth: int) -> Iterator[Path]:
    """Yields the runs' folders below a folder, in the order of their names."""
    for folder in _subfolders(place):
        if any(os.path.exists(folder / part) for part in _PARTS_OF_A_RUN):  # noqa: PTH110
            yield folder
        elif depth > 1:
            yield from _run_folders(folder, depth - 1)


def _subfolders(place: Path) -> list[Path]:
    """Lists the visible subfolders. A folder that is missing, or another user's, has none."""
    try:
        with os.scandir(place) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return [place / name for name in sorted(names) if not name.startswith(".")]


def _places_in(root: Path) -> list[Path]:
    """Lists a named directory, with its folders for folds and for runs that were moved aside."""
    below = [each for each in _subfolders(root) if each.name.startswith(("fold-", "old-"))]
    return [root, *(place for each in below for place in _places_in(each))]


def _owner_of_folder(folder: Path) -> _Owner | None:
    with contextlib.suppress(InputError, OSError):  # The run's own page reports the damage.
        results = _results_in(folder)
        if results and results.run_id:
            return _Owner(results.run_id, results.task)
    events = event_files_in(folder / "tensorboard")
    return (
        _owner_of_sync(folder / "sync")
        or _owner_of_checkpoints(folder / "checkpoints")
        or (_Owner(run_id_in(events[-1]), task_in(events[-1])) if events else None)
    )


def _owner_of_sync(root: Path) -> _Owner | None:
    with contextlib.suppress(InputError, OSError):
        if identity := SyncDirectory(root).identity():
            return _Owner(identity.run_id, identity.task)
    return None


def _owner_of_checkpoints(folder: Path) -> _Owner | None:
    checkpoints = Checkpoints(folder)
    for path in reversed(checkpoints.paths("best") + checkpoints.paths("latest")):  # Oldest first.
        with contextlib.suppress(DamagedFileError, OSError):
            return _owner_of_checkpoint(path, change_mark(path))
    return None


def change_mark(path: Path) -> tuple[int, ...]:
    """Returns numbers that change whenever the file is written or replaced, as a cache's key."""
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


@functools.lru_cache(maxsize=1024)
def _owner_of_checkpoint(path: Path, _mark: tuple[int, ...]) -> _Owner:
    identity = Checkpoint.read(path).identity
    return _Owner(identity.run_id, identity.task)


def _results_in(folder: Path) -> Results | None:
    try:
        return _read_results(folder, change_mark(folder / RESULTS_FILE))
    except FileNotFoundError:
        return None


@functools.lru_cache(maxsize=1024)
def _read_results(folder: Path, _mark: tuple[int, ...]) -> Results:
    return read_run(folder).results
