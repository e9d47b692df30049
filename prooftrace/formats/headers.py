"""Validates the JSON header of a corpus or of a file of statements."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from utils.errors import DamagedFileError
from utils.storage.envelope import Format


class _StoredNotation(BaseModel):
    """A Notation, with the row of each type in place of the type."""

    infixes: dict[str, tuple[int, bool]]
    binders: list[str]
    prefixes: list[str]
    aliases: list[tuple[str, str, int]]
    overloads: dict[str, int]


class Header(BaseModel):
    """The fields that both kinds of file have."""

    source: str
    strings: list[str]
    notation: _StoredNotation


@contextlib.contextmanager
def well_formed(path: Path, kind: Format) -> Iterator[None]:
    """Report a missing or invalid field as a damaged file.

    A checksum says that a file is as it was written, and not that its writer was right.
    """
    try:
        yield
    except (KeyError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        if isinstance(error, ValidationError):
            cause = f"{'.'.join(map(str, error.errors()[0]['loc']))} is wrong"
        raise DamagedFileError(f"{path}: not a readable {kind.name}: {cause}") from None
