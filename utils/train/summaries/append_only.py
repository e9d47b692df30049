"""A file that records are appended to while a run goes on."""

from pathlib import Path

from utils.errors import describe
from utils.log import log


class AppendOnlyFile:
    """A file that begins with `opening`, where a write that fails costs only its own records.

    Whatever lies beyond `size` is dropped, since half a record would hide all that follow.
    """

    def __init__(self, path: Path, opening: bytes, size: int = 0) -> None:
        self.size = size
        self._path = path
        self._opening = opening
        self._is_failing = False
        self.append(b"")

    def append(self, records: bytes) -> None:
        try:
            if not self.size:
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("ab") as file:
                if (size := file.tell()) > self.size:
                    size = file.truncate(self.size)
                size += file.write(records if size else self._opening + records)
        except OSError as error:
            if not self._is_failing:
                log.warning(f"{describe(error)}; {self._path} will have a gap")
            self._is_failing = True
        else:
            self.size = size
            self._is_failing = False
