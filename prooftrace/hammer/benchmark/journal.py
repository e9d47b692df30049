"""Keeps the outcomes of one file as they come, so that a run can resume."""

import importlib.metadata
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import xxhash
from pydantic import BaseModel, ValidationError

import prooftrace
import th2vec
import utils
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import load_path
from prooftrace.hol_light.sources import Source
from prooftrace.search.report import Outcome
from utils.files import write_atomically


class Journal(BaseModel):
    """What is known of one file. Only the code that wrote it reads it, so it has no version."""

    sources: dict[str, str] = {}  # the MD5 of each other file that it has loaded
    outcomes: dict[str, Outcome] = {}  # by problem
    missing: dict[str, str] = {}  # why each of these problems cannot be attempted
    theorems: list[str] | None = None  # all that can be, once the whole file has been gone through

    @classmethod
    def read(cls, path: Path) -> Self:
        """Returns an empty journal if there is none, or if a file that was loaded has changed."""
        try:
            journal = cls.model_validate_json(path.read_bytes())
        except (FileNotFoundError, ValidationError):
            return cls()
        digests = journal.sources.items()
        is_current = all(Source(Path(file)).digest() == digest for file, digest in digests)
        return journal if is_current else cls()

    def write(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, self.model_dump_json().encode())


def environment(hol_light: Installation) -> dict[str, str]:
    """Returns the versions of the programs that an outcome depends on."""
    return {
        "code": _code_digest(),
        "hol_light": f"{hol_light.version()} {hol_light.digest()}",
        "z3": importlib.metadata.version("z3-solver"),
    }


def journal_name(setting: Mapping[str, object], path: Path, label: str, text: bytes) -> str:
    """Returns a file name that differs whenever the outcomes might."""
    key = [sorted(setting.items()), Installation.find(), load_path(), Path.cwd(), path, label]
    return f"{xxhash.xxh3_128_hexdigest(ascii(key).encode() + text)}.json"


def _code_digest() -> str:
    """Hashes the installed sources, with the data and the weights that ship."""
    digest = xxhash.xxh3_64()
    for package in (prooftrace, th2vec, utils):
        folder = Path(package.__path__[0])
        patterns = "**/*.py", "**/*.ml", "data/*"
        for path in sorted(path for pattern in patterns for path in folder.glob(pattern)):
            if path.is_file():
                digest.update(bytes(path.relative_to(folder)) + path.read_bytes())
    return digest.hexdigest()
