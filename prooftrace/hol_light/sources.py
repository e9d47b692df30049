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
    path: Path
    length: int | None = None  # in bytes, if not all of it

    def digest(self) -> str:
        """As OCaml computes it."""
        content = self.path.read_bytes()[: self.length] if self.path.is_file() else b""
        return hashlib.md5(content, usedforsecurity=False).hexdigest()


def sources_of(files: Sequence[Path], before: str | None = None) -> list[Source]:
    """They end where a phrase binds the name `before`. What follows need not even parse.

    A file of the core's is never cut, as it has been loaded already.
    """
    sources, hol_light = list[Source](), Installation.find()
    for path in [find_file(file, hol_light) for file in files]:
        for start, phrase in _phrases(read_bytes(path)) if before else ():
            binding = _BINDING.match(phrase)
            if binding and before in re.findall(r"[\w']+", binding[1].decode(errors="replace")):
                return sources if _is_core(path, hol_light) else [*sources, Source(path, start)]
        sources.append(Source(path))
    return sources


def _is_core(path: Path, hol_light: Installation) -> bool:
    """HOL Light knows a file that it has loaded by its name and its content."""
    own = Source(hol_light.folder / path.name)
    return path.name in hol_light.core_files() and own.digest() == Source(path).digest()


def _phrases(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Where each starts, and its text without comments."""
    start = place = depth = 0
    kept: list[bytes] = []
    while token := (_IN_COMMENT if depth else _TOKEN).search(text, place):
        if not depth:
            kept.append(text[place : token.start()] + b" ")
        depth, place = max(0, depth + (token[0] == b"(*") - (token[0] == b"*)")), token.end()
        if token[0] == b";;":
            yield start, b"".join(kept)
            start, kept = place, []
    yield start, b"".join([*kept, text[place:]])
