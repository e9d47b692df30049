"""File helpers. Writes are atomic, so that neither a reader nor a crash meets half a file."""

import contextlib
import errno
import fcntl
import json
import os
import secrets
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from utils.errors import DamagedFileError, InputError, cause_of
from utils.log import log

_ROOM_TO_GROW = 2**14
_SECONDS_BEFORE_NOTICE = 2
_PASSING = (errno.ENOSPC, errno.EDQUOT, errno.ESTALE)
"""Transient errors: they say nothing against a path, and may be over in a moment."""


def expand_home(path: str | Path) -> Path:
    """Expand a leading `~`. Unlike Path.expanduser, this leaves `~nobody` as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def user_cache() -> Path:
    """Return the folder for what all of a user's runs share, and what can be made again."""
    return expand_home(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "prooftrace"


def random_id() -> str:
    return secrets.token_hex(6)


def time_label() -> str:
    """Return the time and the pid, as a suffix for something that is moved aside."""
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"


def moment_label(moment: datetime) -> str:
    """Format a time to the millisecond, for names that sort by time."""
    return moment.strftime("%Y%m%d-%H%M%S-%f")[:-3]


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add `path` to an OSError: one from reading or writing an open file does not name it."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def read_bytes(path: Path, at_most: int = -1) -> bytes:
    """Read a file, or its first `at_most` bytes."""
    with naming(path), path.open("rb") as file:
        return file.read(at_most)


class Buffer:
    """Reusable memory for one file after another. Fresh memory costs more than filling it."""

    def __init__(self) -> None:
        self._memory = memoryview(bytearray())

    def read(self, path: Path) -> memoryview:
        """Read a whole file, over the one that was read last."""
        with naming(path), path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > len(self._memory):
                self._memory = memoryview(bytearray(size + _ROOM_TO_GROW))
            return self._memory[: file.readinto(self._memory[:size])]


def require_writable(folder: Path) -> None:
    """Make a folder if need be, and raise InputError unless files can be written in it."""
    with refusing(f"{folder}: cannot make or write this folder"):
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()


@contextlib.contextmanager
def refusing(complaint: str) -> Iterator[None]:
    """Turn an OSError that no second try would mend into an InputError with this complaint."""
    try:
        yield
    except OSError as error:
        if is_passing(error):
            raise
        raise InputError(f"{complaint}: {cause_of(error)}") from None


def is_passing(error: OSError) -> bool:
    """Whether an error is transient, so that the operation is worth trying again."""
    return error.errno in _PASSING


def temporary_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.{random_id()}.tmp")


def temporaries_in(folder: Path) -> list[Path]:
    """List the files that are being written, or that a dead writer left."""
    return list(folder.glob(f".*.{'[0-9a-f]' * 12}.tmp"))


@contextlib.contextmanager
def _temporary(path: Path, chunks: tuple[bytes | memoryview, ...], durable: bool) -> Iterator[Path]:
    temporary = temporary_beside(path)
    try:
        with naming(path), temporary.open("wb") as file:
            file.writelines(chunks)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        yield temporary
    finally:
        with contextlib.suppress(OSError):  # It must not hide whether the write itself worked.
            temporary.unlink()


def write_atomically(path: Path, *chunks: bytes | memoryview, durable: bool = False) -> None:
    """Write under a temporary name, then rename. `durable` puts the bytes on the disk first."""
    with _temporary(path, chunks, durable) as temporary:
        temporary.replace(path)


def write_if_absent(path: Path, content: bytes) -> bool:
    """Create a whole file unless it exists, and return whether this call made it.

    Of several writers one wins, on NFS too.
    """
    with _temporary(path, (content,), durable=True) as temporary:
        with contextlib.suppress(FileExistsError):
            os.link(temporary, path)
        # NFS may report failure for a link that it made; the link count does not lie.
        return temporary.stat().st_nlink == 2


def strict_json(value: object) -> str:
    """Encode JSON for other programs: arrays become lists, and NaN and infinity become null."""
    loose = json.dumps(value, default=lambda array: array.tolist())
    return json.dumps(json.loads(loose, parse_constant=lambda _: None))


def write_json(path: Path, value: object, indent: int | None = 1) -> None:
    """Write JSON atomically. For frequent writes use no indent, which leaves reference cycles."""
    write_atomically(path, json.dumps(value, indent=indent).encode())


def read_json(path: Path) -> dict[str, Any]:
    """Read a JSON object that we wrote. Users' files go through `utils.config.json_input`."""
    try:
        value = json.loads(read_bytes(path))
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise DamagedFileError(f"{path}: damaged: not a JSON object")
    return value


def names_in(folder: Path, must_exist: bool = False) -> list[str]:
    """List the names in a folder, sorted and without hidden ones. A missing folder has none."""
    try:
        return sorted(name for name in os.listdir(folder) if not name.startswith("."))  # noqa: PTH208
    except (FileNotFoundError, NotADirectoryError):
        if must_exist:
            raise
        return []


def is_read_only(error: OSError) -> bool:
    return isinstance(error, PermissionError) or error.errno == errno.EROFS


@contextlib.contextmanager
def locked(path: Path, waiting_for: str) -> Iterator[bool]:
    """Hold a lock between processes. The system releases it if the holder dies.

    Yields whether the folder can be written. A process that may only read it needs no lock.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a")
    except OSError as error:
        if not is_read_only(error):
            raise
        file = None
    if file is None:
        yield False
        return
    notice = threading.Timer(_SECONDS_BEFORE_NOTICE, log.info, [f"waiting for {waiting_for}"])
    with file:
        notice.start()
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        finally:
            notice.cancel()
        yield True
