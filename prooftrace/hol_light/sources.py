"""Users' .ml files, and how much of each is to be loaded."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import find_file
from utils.files import read_bytes

# In a comment, only what opens or closes one counts.
_TOKEN = re.compile(rb"""\(\*|\*\)|;;|`[^`]*`|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)'""", re.DOTALL)
_IN_COMMENT = re.compile(rb"\(\*|\*\)")
_BINDING = re.compile(rb"(?:\xef\xbb\xbf)?\s*let\s([^=]*)")


class Source(NamedTuple):
    """A file to load, or its first `length` bytes."""

    path: Path
    length: int | None = None

    def digest(self) -> str:
        """Return the MD5 of what is loaded, as the resident's OCaml computes it."""
        content = self.path.read_bytes()[: self.length] if self.path.is_file() else b""
        return hashlib.md5(content, usedforsecurity=False).hexdigest()


def sources_of(files: Sequence[Path], before: str | None = None) -> list[Source]:
    """Find the files, and end them at the phrase that binds the name `before`, if one does.

    What follows need not even parse. A file of the core's is never cut, as it is loaded already.
    """
    hol_light = Installation.find()
    sources: list[Source] = []
    for path in [find_file(file, hol_light) for file in files]:
        cut = _start_of_binding(read_bytes(path), before) if before else None
        if cut is not None:
            return sources if _is_core(path, hol_light) else [*sources, Source(path, cut)]
        sources.append(Source(path))
    return sources


def _start_of_binding(text: bytes, name: str) -> int | None:
    """Return the offset of the first top-level phrase that binds the name, or None."""
    for start, phrase in _phrases(text):
        binding = _BINDING.match(phrase)
        if binding and name in re.findall(r"[\w']+", binding[1].decode(errors="replace")):
            return start
    return None


def _is_core(path: Path, hol_light: Installation) -> bool:
    """Return whether it has a core file's name and content, by which HOL Light knows a file."""
    own = Source(hol_light.folder / path.name)
    return path.name in hol_light.core_files() and own.digest() == Source(path).digest()


def _phrases(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the offset of each top-level OCaml phrase, and its text without comments or quotes."""
    start = 0
    offset = 0
    depth = 0  # of nested comments
    kept: list[bytes] = []
    while token := (_IN_COMMENT if depth else _TOKEN).search(text, offset):
        if not depth:
            kept.append(text[offset : token.start()] + b" ")
        offset = token.end()
        if token[0] == b"(*":
            depth += 1
        elif token[0] == b"*)":
            depth = max(0, depth - 1)
        elif token[0] == b";;":
            yield start, b"".join(kept)
            start = offset
            kept = []
    yield start, b"".join([*kept, text[offset:]])
