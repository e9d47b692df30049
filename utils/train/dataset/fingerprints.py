"""Fingerprints of a DatasetTask's sources: the content of the files that it reads."""

import contextlib
import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any

import xxhash

from utils.archives import LISTED_EVENT, members_in
from utils.files import user_cache, write_atomically

_SETTLED_SECONDS = 2.0
"""A file that changed more recently could change again without getting another time stamp."""

_listeners: list[Callable[[str, Any], None]] = []


class FilesRead:
    """Records the files that `files_in` lists, or that are opened, while `watching`."""

    _is_hooked = False

    def __init__(self) -> None:
        self._listed: set[str] = set()
        self._opened: set[str] = set()

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        if not FilesRead._is_hooked:  # An audit hook can never be removed, so one serves all.
            sys.addaudithook(_on_audit_event)
            FilesRead._is_hooked = True
        _listeners.append(self._note)
        try:
            yield
        finally:
            _listeners.pop()

    def among(self, files: list[PurePath]) -> list[PurePath]:
        """Return those of `files` that are read; all of them if `files_in` listed none.

        A file with the stem of a listed one counts, as it may be a label that is read on demand.
        """
        paths = {file: _absolute(file) for file in files}
        if self._listed.isdisjoint(paths.values()):
            return files
        stems = set(map(_without_suffix, self._listed))
        return [
            file
            for file, path in paths.items()
            if path in self._opened or _without_suffix(path) in stems
        ]

    def _note(self, event: str, path: Any) -> None:
        if isinstance(path, str | os.PathLike):
            (self._opened if event == "open" else self._listed).add(_absolute(path))


def fingerprint_of(sources: Mapping[str, Sequence[Path]], read: FilesRead) -> str:
    """Hash each split's sources. The names inside a folder count, but its own path does not."""
    return _digest(sources, lambda folder: _folder_digest(folder, read))


def fingerprint_by_sizes(sources: Mapping[str, Sequence[Path]]) -> str:
    """Compute the fingerprint that older checkpoints hold: of a folder, only names and sizes."""

    def names_and_sizes(folder: Path) -> bytes:
        files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
        return ascii(
            [(str(path.relative_to(folder)), path.stat().st_size) for path in files]
        ).encode()

    return _digest(sources, names_and_sizes)


def _digest(sources: Mapping[str, Sequence[Path]], of_folder: Callable[[Path], bytes]) -> str:
    digest = xxhash.xxh3_64()
    for split, paths in sources.items():
        digest.update(split.encode())
        for source in paths:
            if source.is_dir():
                digest.update(of_folder(source))
            else:
                _add_content(digest, source)
    return digest.hexdigest()


def _folder_digest(folder: Path, read: FilesRead) -> bytes:
    """Hash a folder's files. It may be huge, so the hash is cached until their stamps change."""
    files = [Path(file) for file in read.among([member.path for member in members_in(folder)])]
    stats = [file.stat() for file in files]
    stamps = [
        (str(file.relative_to(folder)), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        for file, stat in zip(files, stats, strict=True)
    ]
    key = xxhash.xxh3_128_hexdigest(ascii((_absolute(folder), stamps)).encode())
    cached = user_cache() / "fingerprints" / key
    with contextlib.suppress(OSError):
        return cached.read_bytes()
    is_settled = all(time.time() - stat.st_ctime > _SETTLED_SECONDS for stat in stats)
    digest = xxhash.xxh3_64()
    for file, (name, size, _, _) in zip(files, stamps, strict=True):
        digest.update(ascii((name, size)).encode())
        _add_content(digest, file)
    if is_settled:
        with contextlib.suppress(OSError):
            cached.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(cached, digest.digest(), durable=True)
    return digest.digest()


def _add_content(digest: xxhash.xxh3_64, path: Path) -> None:
    with path.open("rb") as file:
        hashlib.file_digest(file, lambda: digest)


def _on_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _listeners and event in ("open", LISTED_EVENT):
        _listeners[-1](event, arguments[0])


def _absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(path)  # noqa: PTH100


def _without_suffix(path: str) -> str:
    return os.path.splitext(path)[0]  # noqa: PTH122
