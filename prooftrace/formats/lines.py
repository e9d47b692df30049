"""A text file that may be too large for memory, plain or compressed, read a line at a time."""

import io
import json
from collections.abc import Generator
from pathlib import Path

from utils.compression import intact, unpacking
from utils.errors import DamagedFileError


class MalformedError(Exception):
    """A line is not one that its format allows, whatever the logic would say."""


class Lines:
    """Reads lines of at most `longest` characters. `number` is that of the last one read."""

    def __init__(self, path: Path, longest: int) -> None:
        self.path = path
        self.number = 0
        self._longest = longest

    def read(self) -> Generator[str, None, None]:
        """Yield the lines that are not blank, stripped. Closing the generator closes the file."""
        with self.path.open("rb") as self._file, intact(self.path):
            stream = unpacking(self._file)
            text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)))
            try:
                while line := text.readline(self._longest + 1):
                    self.number += 1
                    if len(line) > self._longest:
                        raise self.damaged(f"it is longer than {self._longest:,} characters")
                    if stripped := line.strip():
                        yield stripped
            except UnicodeError:
                raise DamagedFileError(f"{self.path}: it is not text in UTF-8 or UTF-16") from None

    def share_read(self) -> float:
        size = self.path.stat().st_size  # A pipe has none.
        return self._file.tell() / size if size else 0.0

    def damaged(self, cause: object) -> DamagedFileError:
        """Return an error that names the file and the current line."""
        return DamagedFileError(f"{self.path}: line {self.number}: {cause}")
