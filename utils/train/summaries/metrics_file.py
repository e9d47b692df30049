"""Writing metrics.csv, which the Learner and SYN both do."""

import contextlib
import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

from utils.files import read_bytes
from utils.results.runs import METRICS_COLUMNS
from utils.sync.ownership import Ownership
from utils.train.summaries.append_only import AppendOnlyFile

HEADER = ",".join(METRICS_COLUMNS).encode() + b"\r\n"

_ROW = re.compile(rb'(\d+),\d+,(?:"[^"]*")*[^"\n]*\n')  # A quoted name may have line breaks.


class MetricsFile:
    """Appends a row for each value, after the file's first `size` bytes."""

    def __init__(self, path: Path, ownership: Ownership, size: int) -> None:
        self._ownership = ownership
        self._file = AppendOnlyFile(path, HEADER, size)

    @property
    def size(self) -> int:
        return self._file.size

    def write(self, step: int, epoch: int, values: Mapping[str, float]) -> None:
        """A metric's name starts with its section, so a spreadsheet takes none for a formula."""
        rows = io.StringIO()
        csv.writer(rows).writerows((step, epoch, name, value) for name, value in values.items())
        self._ownership.require()
        self._file.append(rows.getvalue().encode(errors="backslashreplace"))


def content_up_to(path: Path, step: int) -> bytes:
    """Return what the file held before it got a row of a later step, in whole rows."""
    content = b""
    with contextlib.suppress(FileNotFoundError):
        content = read_bytes(path)
    end = content.find(b"\n") + 1
    while (row := _ROW.match(content, end)) and int(row[1]) <= step:
        end = row.end()
    return content[:end]
