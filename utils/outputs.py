"""Guarding what a command writes: the files that the user names, and its standard streams."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from utils.errors import DamagedFileError, InputError
from utils.files import require_writable


def require_replaceable(
    path: Path, kind: str, is_of_kind: Callable[[Path], object], others: Iterable[Path] = ()
) -> None:
    """Refuse an output that would replace anything but an empty file or one of its own kind.

    `others` are the command's inputs and further outputs. Call this before any long work.
    """
    if any(path.resolve() == other.resolve() for other in others):
        raise InputError(f"{path}: this command also uses it; name another file")
    if path.exists():
        try:
            is_free = path.is_file() and (not path.stat().st_size or is_of_kind(path))
        except DamagedFileError:
            is_free = False
        if not is_free:
            raise InputError(f"{path}: exists and is no {kind}; remove it, or name another")
    require_writable(path.parent)


@contextlib.contextmanager
def outliving_readers() -> Iterator[None]:
    """While training, what is printed after the reader has gone, as under `| head`, is dropped."""
    stdout: Any = _OutlivingStream(sys.stdout)
    stderr: Any = _OutlivingStream(sys.stderr)
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            yield
        finally:
            stdout.flush()


def discard(stream: TextIO) -> None:
    """Send whatever is still written to a stream to /dev/null."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _OutlivingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except BrokenPipeError:
            discard(self._stream)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except BrokenPipeError:
            discard(self._stream)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
