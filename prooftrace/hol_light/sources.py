"""Users' .ml files, and how much of each is to be loaded."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import find_file
from prooftrace.hol_light.phrases import start_of_binding
from utils.files import read_bytes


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
        cut = start_of_binding(read_bytes(path), before) if before else None
        if cut is not None:
            return sources if _is_core(path, hol_light) else [*sources, Source(path, cut)]
        sources.append(Source(path))
    return sources


def _is_core(path: Path, hol_light: Installation) -> bool:
    """Return whether it has a core file's name and content, by which HOL Light knows a file."""
    own = Source(hol_light.folder / path.name)
    return path.name in hol_light.core_files() and own.digest() == Source(path).digest()
