"""Reading compressed files. The first bytes tell the format, as a file's name may be wrong."""

import bz2
import contextlib
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import PurePath
from typing import Any

import zstandard

from utils.errors import DamagedFileError


def _open_zstd(file: io.BufferedReader) -> Any:
    """Open a zstd stream, with a window as large as `zstd --long` can make it."""
    unpacker = zstandard.ZstdDecompressor(max_window_size=2**31)
    return unpacker.stream_reader(file, read_across_frames=True)


_OPENERS: dict[bytes, Callable[[io.BufferedReader], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
    zstandard.FRAME_HEADER: _open_zstd,
}


def unpacking(file: io.BufferedReader) -> io.BufferedReader:
    """Return a reader of the file's uncompressed bytes; a plain file is returned as it is.

    Read it inside `intact`, and to its end, where the checksum is.
    """
    for magic, opened in _OPENERS.items():
        if file.peek(len(magic)).startswith(magic):
            return io.BufferedReader(opened(file))
    return file


@contextlib.contextmanager
def intact(
    path: PurePath, complaint: str = "compressed, and damaged or cut short"
) -> Iterator[None]:
    """Turn the errors of every decompressor into a DamagedFileError that names `path`."""
    try:
        yield
    except (EOFError, OSError, lzma.LZMAError, zlib.error, zstandard.ZstdError) as error:
        if isinstance(error, OSError) and error.errno:  # gzip and bz2 raise theirs with no number.
            raise
        raise DamagedFileError(f"{path}: {complaint}") from None
