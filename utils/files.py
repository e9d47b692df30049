"""Writing files so that a reader, or a crash, never meets half of one."""

import contextlib
import fcntl
import json
import os
import secrets
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from utils.errors import DamagedFileError, InputError, cause_of
from utils.log import log

TEMPORARY_SUFFIX = ".tmp"


def expand_home(path: str | Path) -> Path:
    """Unlike Path.expanduser, this leaves `~nobody` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def random_id() -> str:
    return secrets.token_hex(6)


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    """An error in reading or writing an open file does not say which file it was."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def read_bytes(path: Path, at_most: int = -1) -> bytes:
    with _naming(path), path.open("rb") as file:
        return file.read(at_most)


def require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"{folder}: cannot make or write this folder: {cause_of(error)}") from None


@contextlib.contextmanager
def _temporary(path: Path, chunks: tuple[bytes | memoryview, ...], durable: bool) -> Iterator[Path]:
    temporary = path.with_name(f".{path.name}.{random_id()}{TEMPORARY_SUFFIX}")
    try:
        with _naming(path), temporary.open("wb") as file:
            file.writelines(chunks)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, *chunks: bytes | memoryview, durable: bool = False) -> None:
    """Write under a temporary name, then rename. `durable` puts the bytes on the disk first."""
    with _temporary(path, chunks, durable) as temporary:
        temporary.replace(path)


def write_if_absent(path: Path, content: bytes) -> bool:
    """Create a whole file, unless it exists. Of several writers one wins, on NFS too."""
    with _temporary(path, (content,), durable=True) as temporary:
        with contextlib.suppress(FileExistsError):
            os.link(temporary, path)
        # NFS may report failure for a link that it made; the link count does not lie.
        return temporary.stat().st_nlink == 2


def write_json(path: Path, value: object) -> None:
    write_atomically(path, json.dumps(value, indent=1).encode())


def read_json(path: Path) -> dict[str, Any]:
    """A JSON object that we wrote ourselves. Users' files go through `utils.config_file`."""
    try:
        value = json.loads(read_bytes(path))
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise DamagedFileError(f"{path}: damaged: not a JSON object")
    return value


def names_in(folder: Path) -> list[str]:
    """The finished files of a folder, sorted. A folder that does not exist has none."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        return []


@contextlib.contextmanager
def locked(path: Path, waiting_for: str) -> Iterator[None]:
    """Hold a lock between processes. The system releases it if the holder dies."""
    path.parent.mkdir(parents=True, exist_ok=True)
    notice = threading.Timer(2, log.info, [f"waiting for {waiting_for}"])
    with path.open("a") as file:
        notice.start()
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        finally:
            notice.cancel()
        yield
