"""A copy of a run's folder at an fsspec URL.

The copy has the same files, and `mirror.json`, which lists them. That is written after the files
that it names and before any is removed, so it always describes a run that can go on.
"""

import contextlib
import io
import json
import os
import shutil
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, BinaryIO
from urllib.parse import quote

import fsspec
from fsspec.implementations.local import LocalFileSystem
from pydantic import BaseModel, StringConstraints

from utils.errors import InputError
from utils.log import log
from utils.storage.envelope import refuse_newer
from utils.train.checkpoint import Checkpoints
from utils.train.settings import TaskSettings

_MANIFEST = "mirror.json"
VERSION = 1

_PART = ".part"
_RelativePath = Annotated[str, StringConstraints(pattern=r"^[^./][^/]*(/[^./][^/]*)*$")]


class Manifest(BaseModel):
    """The content of mirror.json: the run, its step, and the files of the copy."""

    version: int = VERSION
    run_id: str
    steps: int = 0
    files: dict[_RelativePath, tuple[int, int]] = {}  # size, and nanoseconds of the last change


class Mirror:
    """The remote copy of one run. Its methods raise whatever the file system does."""

    def __init__(self, url: str, folder: Path) -> None:
        self.url = f"{url.removesuffix('/')}/{folder.name}"
        self.folder = folder
        self._made: set[str] = set()

    def manifest(self) -> Manifest | None:
        self._fs.invalidate_cache()
        try:
            content = self._fs.cat_file(self._path(_MANIFEST))
        except FileNotFoundError:
            return None
        except PermissionError:  # S3 says so of a missing file, unless the key may list the bucket.
            if self._path(_MANIFEST) in self._listing():
                raise
            return None
        try:
            fields = json.loads(content)
            refuse_newer(Path(_MANIFEST), "mirror", fields["version"], VERSION)
            return Manifest(**fields)
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(f"its {_MANIFEST} is damaged") from None

    def upload(
        self, run_id: str, steps: int, checkpoints: Mapping[Path, BinaryIO], replacing: bool
    ) -> None:
        """Upload the files that have changed. With `replacing`, another run's copy is moved aside.

        `checkpoints` are open already, as training may remove them meanwhile.
        """
        self._made.clear()
        old = self._own_manifest(run_id, replacing)
        new = Manifest(run_id=run_id, steps=steps)
        if old.steps > steps:
            raise InputError(f"another process has taken it on to step {old.steps}")
        for path, file in self._opened(checkpoints):
            name = path.relative_to(self.folder).as_posix()
            status = os.fstat(file.fileno())
            new.files[name] = status.st_size, status.st_mtime_ns
            if name not in old.files:
                self._write(name, file)
            elif new.files[name] != old.files[name]:
                self._replace(name, file)
        self._publish(new)
        for name in old.files.keys() - new.files.keys():
            with contextlib.suppress(FileNotFoundError):
                self._fs.rm_file(self._path(name))

    def download(self, manifest: Manifest, folder: Path) -> None:
        for name, (_, changed) in manifest.files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            try:
                self._fs.get_file(self._path(name), str(path))
            except FileNotFoundError:
                log.warning(f"{self.url}/{name} is missing")
            else:
                os.utime(path, ns=(changed, changed))  # So it is not sent back.

    def _own_manifest(self, run_id: str, replacing: bool) -> Manifest:
        """Return this run's manifest, starting an empty one if the folder is free for it."""
        found = self.manifest()
        if found is None:
            if self._listing() and set(self._fs.find(self._root)) - {self._path(_PART)}:
                raise InputError("it holds files, and is no mirror")
        elif found.run_id == run_id:
            return found
        elif found.files and replacing:
            self._move_aside(found)
        elif found.files:
            raise InputError("it holds another run")
        empty = Manifest(run_id=run_id)  # It marks the folder as a mirror before any file is there.
        self._publish(empty)
        return empty

    def _listing(self) -> list[str]:
        """List the paths directly in the copy's folder, which need not exist."""
        try:
            return list(self._fs.ls(self._root, detail=False))
        except FileNotFoundError:
            return []

    def _opened(self, checkpoints: Mapping[Path, BinaryIO]) -> Iterator[tuple[Path, BinaryIO]]:
        yield from checkpoints.items()
        for parent, folders, names in os.walk(self.folder):
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in names:
                if name.startswith(".") or name == _MANIFEST or Checkpoints.is_checkpoint(name):
                    continue
                try:
                    file = Path(parent, name).open("rb")  # noqa: SIM115
                except FileNotFoundError:  # As a rollout that has been used.
                    continue
                with file:
                    yield Path(parent, name), file

    def _move_aside(self, old: Manifest) -> None:
        """Move another run's copy aside. If this is cut short, the next try goes on."""
        suffix = f"-{quote(old.run_id, '')}"
        for name in *old.files, _MANIFEST:
            target = f"{self._root}{suffix}/{name}"
            self._make_parent(target)
            with contextlib.suppress(FileNotFoundError):
                self._fs.mv(self._path(name), target)
        log.info(f"moved the old run's mirror to {self.url}{suffix}")

    def _publish(self, manifest: Manifest) -> None:
        self._replace(_MANIFEST, io.BytesIO(manifest.model_dump_json().encode()))

    def _replace(self, name: str, file: BinaryIO) -> None:
        """Write under a temporary name and rename, so that only a whole file replaces one."""
        self._write(_PART, file)
        self._make_parent(self._path(name))
        self._fs.mv(self._path(_PART), self._path(name))

    def _write(self, name: str, file: BinaryIO) -> None:
        self._make_parent(self._path(name))
        with self._fs.open(self._path(name), "wb") as remote:
            shutil.copyfileobj(file, remote)

    def _make_parent(self, path: str) -> None:
        if (parent := path.rpartition("/")[0]) not in self._made:
            # On S3 this creates the bucket, which a key limited to a prefix may neither see nor
            # make. Whether the place can be written to shows in the write that follows.
            with contextlib.suppress(PermissionError):
                self._fs.makedirs(parent, exist_ok=True)
            self._made.add(parent)

    def _path(self, name: str) -> str:
        return f"{self._root}/{name}"

    @property
    def _fs(self) -> Any:
        return self._remote[0]

    @property
    def _root(self) -> str:
        return self._remote[1]

    @cached_property
    def _remote(self) -> tuple[Any, str]:
        """The file system and the copy's path in it. Some file systems connect as they are made."""
        files, root = fsspec.url_to_fs(self.url)
        return files, root


def mirror_of(settings: TaskSettings, task_name: str) -> Mirror | None:
    """Return the run's mirror, if it has one. A URL that could never work is refused."""
    if (url := settings.learner.mirror) is None:
        return None
    if "?" in url.partition("://")[2] and not url.startswith("file://"):
        raise InputError("the mirror's URL can have no query; put any token in the environment")
    if settings.places.save_dir:
        raise InputError("a mirror copies the run's folder, so save_dir cannot lead elsewhere")
    mirror = Mirror(url, settings.run_folder(task_name))
    protocol = fsspec.core.split_protocol(url.rpartition("::")[2])[0] or "file"
    try:
        kind = fsspec.get_filesystem_class(protocol)
    except (ValueError, ImportError) as error:
        raise InputError(f"the mirror {url}: {error}") from None
    if issubclass(kind, LocalFileSystem):
        there = Path(fsspec.core.strip_protocol(mirror.url)).resolve()
        here = mirror.folder.resolve()
        if there.is_relative_to(here) or here.is_relative_to(there):
            raise InputError(f"the mirror {url} must lie outside the run, {mirror.folder}")
    return mirror
