"""The data that a Task's `make_source` writes, kept for as long as it would come out the same."""

import contextlib
import inspect
import itertools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xxhash

from utils.config import Schema, Settings
from utils.files import locked, names_in, read_json, write_json
from utils.train.checkpoint import Checkpoints
from utils.train.seeds import seed_of, seeded
from utils.train.settings import own_keys
from utils.train.task import NoDataError

if TYPE_CHECKING:
    from utils.train.dataset import DatasetTask

_INDEX = "made.json"
_CODE = "make_source"  # among the keys that a source depends on: a hash of that method's text


class MadeSources:
    """The folder RUN/data. Its index lists each source with the values that it depends on.

    Those are the Task's own fixed keys, any other key that `make_source` read, and its code. When
    one changes, a new source is made beside the old one, which an earlier run may still need.
    """

    def __init__(self, task: "DatasetTask[Any, Any]") -> None:
        self._task = task
        self._paths: dict[str, Path] = {}
        self._scratch = contextlib.ExitStack()

    def path(self, split: str) -> Path:
        """Return the source of a split, making it first if need be."""
        if split not in self._paths:
            self._paths[split] = self._find_or_make(split)
        return self._paths[split]

    def _find_or_make(self, split: str) -> Path:
        folder = self._task.folder / "data"
        name = self._task.source_name(split)
        values = dict(_keys_in(self._task.settings, self._task.prefix)) | {_CODE: self._code_hash()}
        with locked(folder / ".lock", "another process to make the data") as is_writable:
            has_index = (folder / _INDEX).exists()
            index = read_json(folder / _INDEX)["sources"] if has_index else self._unlisted(folder)
            for entry in index:
                is_current = all(values.get(k, v) == v for k, v in entry["depends_on"].items())
                if is_current and entry["name"] == name and (folder / entry["path"]).exists():
                    path: Path = folder / entry["path"]
                    break
            else:
                if not is_writable:
                    folder = Path(self._scratch.enter_context(tempfile.TemporaryDirectory()))
                path = _free_path(folder, name)
                keys = {*self._make(split, path), *self._own_fixed_keys(), _CODE}
                place = str(path.relative_to(folder))
                index = [entry for entry in index if entry["path"] != place]
                depends_on = {key: values[key] for key in sorted(keys)}
                index.append({"name": name, "path": place, "depends_on": depends_on})
                has_index = False
            if is_writable and not has_index:
                write_json(folder / _INDEX, {"sources": index})
        return path

    def _make(self, split: str, path: Path) -> set[str]:
        """Call `make_source`, and return the keys that it read."""
        task = self._task
        settings = self._task.settings
        keys = set[str]()
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
            made = Path(scratch, path.name)
            task.settings = _WatchedSettings(settings, task.prefix, keys)
            try:
                with seeded(seed_of("source", split), task.device):
                    task.make_source(split, made)
            finally:
                task.settings = settings
            if not made.exists():
                raise NoDataError(f"no {split} data: set {task.prefix}_{split}_files")
            made.rename(path)
        return keys

    def _unlisted(self, folder: Path) -> list[dict[str, Any]]:
        """Make an index for a folder of an older version, whose sources are those of its run."""
        task = self._task
        if not (names := names_in(folder)):
            return []
        if not (run := Checkpoints(task.settings.checkpoint_folder(task.name)).identity()):
            return []
        depends_on = {key: run.fixed[key] for key in self._own_fixed_keys() if key in run.fixed}
        depends_on[_CODE] = self._code_hash()
        return [{"name": name, "path": name, "depends_on": depends_on} for name in names]

    def _own_fixed_keys(self) -> list[str]:
        schema = Schema(self._task.prefix, type(self._task.settings))
        return [key for key in own_keys(schema) if schema.keys[key].kind == "fixed"]

    def _code_hash(self) -> str:
        try:
            return xxhash.xxh3_64_hexdigest(inspect.getsource(self._task.make_source).encode())
        except OSError:  # It was typed at a prompt.
            return ""


class _WatchedSettings:
    """Stands in for a section of settings, and adds each key that is read to `keys`."""

    def __init__(self, section: Settings, task_prefix: str, keys: set[str]) -> None:
        self._section = section
        self._task_prefix = task_prefix
        self._keys = keys

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._section, name)
        if isinstance(value, Settings):
            return _WatchedSettings(value, self._task_prefix, self._keys)
        plain = [field for field, own in self._section if not isinstance(own, Settings)]
        fields = [name] if name in plain else plain  # A method or a property may read any of them.
        prefix = self._section.prefix.format(task=self._task_prefix)
        self._keys.update(prefix + field for field in fields)
        return value


def _keys_in(section: Settings, task_prefix: str) -> Iterator[tuple[str, Any]]:
    """Yield each key of a section, with its value as JSON."""
    as_json = json.loads(section.model_dump_json())
    for field, value in section:
        if isinstance(value, Settings):
            yield from _keys_in(value, task_prefix)
        else:
            yield section.prefix.format(task=task_prefix) + field, as_json[field]


def _free_path(folder: Path, name: str) -> Path:
    later = (folder / str(number) / name for number in itertools.count(2))
    return next(path for path in itertools.chain([folder / name], later) if not path.exists())
