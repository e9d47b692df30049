"""The envelope of every binary file: safetensors, with a format, a version and a checksum.

The metadata has one key, `header`, which holds a JSON object. Its `checksum` is the XXH3 of the
whole file with that field's digits set to zero, so it covers names and shapes as well as data.
"""

import importlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import xxhash
import zstandard
from safetensors import SafetensorError

from utils.errors import DamagedFileError, InputError
from utils.files import Buffer, read_bytes, write_atomically
from utils.outputs import require_replaceable

MAX_UNPACKED_BYTES = 4 * 2**30

_MARK = rb"{\"checksum\":\""
_MARK_WITHIN = 128  # bytes from the start of the file
_ZEROS = b"0" * 16


class Stored(NamedTuple):
    """The content of a stored file: a JSON header, and named arrays."""

    header: dict[str, Any]
    arrays: dict[str, Any]


@dataclass(frozen=True)
class Format:
    """One kind of file. `compression` is a zstd level, or 0 for none.

    Older files are upgraded as they are read: the first of `upgrades` takes version 1 to 2.
    """

    name: str
    version: int
    arrays: Literal["numpy", "torch"] = "numpy"
    compression: int = 0
    durable: bool = False
    upgrades: Sequence[Callable[[Stored], Stored]] = ()

    def write(self, path: Path, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        """Write a file of this format atomically."""
        envelope = {"checksum": _ZEROS.decode(), "format": self.name, "version": self.version}
        text = json.dumps({**envelope, "content": header}, separators=(",", ":"))
        first, *rest = self._laid_out(arrays, {"header": text})
        before, after, checksum = _split(first, *rest)
        chunks: list[bytes | memoryview] = [before, checksum, after, *rest]
        if self.compression:
            chunks = [zstandard.compress(b"".join(chunks), self.compression)]
        write_atomically(path, *chunks, durable=self.durable)

    def read(self, path: Path, into: Buffer | None = None) -> Stored:
        """Read the whole file and verify it. The header comes with its `checksum`.

        Torch's tensors stay in the buffer `into`, if one is given, and last until its next use.
        """
        content = into.read(path) if into else read_bytes(path)
        try:
            if not content:
                raise ValueError("it is empty")
            if self.compression:
                content = _unpacked(bytes(content))
            blob = memoryview(content)
            before, _, checksum = _split(blob)
            if blob[len(before) : len(before) + len(checksum)] != checksum:
                raise ValueError("it is cut short or altered: its checksum is wrong")
            table = bytes(blob[8 : 8 + int.from_bytes(blob[:8], "little")])
            version, header = self._content(path, table)
            stored = Stored(header, self._arrays_in(content))
        except (ValueError, SafetensorError, RecursionError) as error:
            raise DamagedFileError(f"{path}: not a readable {self.name}: {error}") from None
        for upgrade in self.upgrades[version - 1 :]:
            stored = upgrade(stored)
        return stored

    def require_replaceable(self, path: Path) -> None:
        """Refuse if writing there would fail, or destroy another kind of file."""
        require_replaceable(path, self.name, self.read)

    def _content(self, path: Path, table: bytes) -> tuple[int, dict[str, Any]]:
        match json.loads(json.loads(table)["__metadata__"]["header"]):
            case {"format": name} if name != self.name:
                raise ValueError(f"it is a file of another kind: {name}")
            case {"version": int(version), **envelope} if version > 0:
                refuse_newer(path, self.name, version, self.version)
                if isinstance(content := envelope.get("content"), dict):
                    return version, {**content, "checksum": envelope["checksum"]}
        raise ValueError("it states no version, or has no content")

    def _laid_out(self, arrays: Mapping[str, Any], metadata: dict[str, str]) -> list[memoryview]:
        return list(self._library().laid_out(arrays, metadata))

    def _arrays_in(self, content: bytes | memoryview) -> dict[str, Any]:
        return dict(self._library().tensors_in(content))

    def _library(self) -> Any:
        """Import the module that lays out this format's arrays. Most commands need no torch."""
        names = {"numpy": "utils.storage.array_layout", "torch": "utils.storage.tensor_layout"}
        return importlib.import_module(names[self.arrays])


CHECKPOINT_AS_NUMPY = Format("checkpoint", 2)
"""The format of checkpoints and bundles, for reading their weights without the import of torch."""


def peek_checksum(path: Path) -> str:
    """Read the checksum that an uncompressed file claims: a cheap way to tell that it changed."""
    return (
        read_bytes(path, _MARK_WITHIN).partition(_MARK)[2][: len(_ZEROS)].decode(errors="replace")
    )


def refuse_newer(path: Path, name: str, found: int, readable: int) -> None:
    """Raise InputError if a file's format version is newer than this program reads."""
    if found > readable:
        raise InputError(
            f"{path}: {name} format {found} is newer than this program reads ({readable}); "
            "upgrade prooftrace"
        )


def _split(blob: memoryview, *rest: memoryview) -> tuple[memoryview, memoryview, bytes]:
    """Return the bytes before and after the checksum's digits, and the digits that belong there."""
    mark = bytes(blob[:_MARK_WITHIN]).find(_MARK)
    if mark < 0:
        raise ValueError("it is a file of another kind")
    start = mark + len(_MARK)
    before = blob[:start]
    after = blob[start + len(_ZEROS) :]
    digest = xxhash.xxh3_64(before)
    digest.update(_ZEROS)
    for chunk in (after, *rest):
        digest.update(chunk)
    return before, after, digest.hexdigest().encode()


def _unpacked(blob: bytes) -> bytes:
    if not blob.startswith(zstandard.FRAME_HEADER):
        raise ValueError("it is a file of another kind")
    try:
        if zstandard.frame_content_size(blob) > MAX_UNPACKED_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB")
        return zstandard.ZstdDecompressor().decompress(blob, allow_extra_data=False)
    except zstandard.ZstdError:
        raise ValueError("it is cut short or altered") from None
