"""Reads a run's scalars and config edits back from its TensorBoard files, as they grow.

This splits the files into records itself, and skips their checksums, which TensorBoard's own reader
computes in Python. With that reader the first read takes 3.9 times the CPU time, imports included,
on 20,000 records of 30 scalars (15 MB, or under six hours of SYN), and 2.7 times on 5,000.
"""

import contextlib
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from prooftrace.viewer.curves import Drawn, drawn
from utils.files import names_in, read_bytes

_PREFIX = "events.out.tfevents."
_OPENING_BYTES = 512  # hold the records that a writer starts a file with
_RECORD_HEADER = struct.Struct("<Q4x")  # the record's length, and a checksum of that
_CHECKSUM_BYTES = 4  # after each record
_RATE_WINDOW = 10  # the records over which the steps a second are measured


def event_files_in(folder: Path) -> list[Path]:
    """Lists a folder's event files, in the order of writing."""
    return [folder / name for name in names_in(folder) if name.startswith(_PREFIX)]


def task_in(path: Path) -> str:
    """Returns the name of the Task that wrote an event file. It follows the time and an id."""
    return path.name.removeprefix(_PREFIX).split(".", 2)[-1]


def run_id_in(path: Path) -> str:
    """Returns the id of the run that wrote an event file, or "" if the file does not say."""
    with contextlib.suppress(FileNotFoundError):  # `--fresh` has just moved it.
        for event, _ in _events(read_bytes(path, _OPENING_BYTES)):
            if event.session_log.status == SessionLog.START:
                return str(event.session_log.msg)
    return ""


def _events(content: bytes) -> Iterator[tuple[Event, int]]:
    """Yields each complete record, with the offset of its end."""
    done = 0
    while (start := done + _RECORD_HEADER.size) <= len(content):
        end = start + _RECORD_HEADER.unpack_from(content, done)[0]
        done = end + _CHECKSUM_BYTES
        if done > len(content):
            return
        try:
            yield Event.FromString(content[start:end]), done
        except DecodeError:
            return


class History:
    """The scalars and config edits that have been read so far from one run's event files."""

    def __init__(self) -> None:
        self._clear()

    def catch_up(self, paths: Sequence[Path]) -> None:
        """Reads what is new in these files, which must be in the order of writing."""
        if list(self._offsets) != list(paths[: len(self._offsets)]):  # As after --fresh.
            self._clear()
        for path in paths:
            with path.open("rb") as file:
                start = file.seek(self._offsets.get(path, 0))
                self._offsets[path] = start + self._read(file.read())

    def curves(self) -> dict[str, Drawn]:
        """Returns each scalar that has had a finite value, ready to be drawn."""
        points = {name: np.array(numbers).reshape(-1, 2) for name, numbers in self._points.items()}
        curves = {name: drawn(rows) for name, rows in points.items()}
        return {name: curve for name, curve in curves.items() if curve[0]}

    @property
    def steps_per_second(self) -> float | None:
        """The rate of training over the last few records, or None if they are too few."""
        if len(self._recent) < 2 or self._recent[-1][1] <= self._recent[0][1]:
            return None
        first, began = self._recent[0]
        last, ended = self._recent[-1]
        return (last - first) / (ended - began)

    def _clear(self) -> None:
        self.edits: list[tuple[int, str]] = []
        self.resumes: list[int] = []  # the steps from which the run has gone on
        self.step = 0
        self.written_at = 0.0
        self._recent: list[tuple[int, float]] = []  # steps, with their wall times
        self._offsets: dict[Path, int] = {}
        self._points: dict[str, array[float]] = defaultdict(lambda: array("d"))  # step, value...

    def _read(self, content: bytes) -> int:
        """Adds the complete records in `content`, and returns how many bytes they took."""
        done = 0
        for event, end in _events(content):
            self._add_event(event)
            done = end
        return done

    def _add_event(self, event: Event) -> None:
        if event.session_log.status == SessionLog.START:
            self._drop_from(event.step)
        for value in event.summary.value:
            if value.HasField("simple_value"):
                self._points[value.tag].extend((event.step, value.simple_value))
            elif value.tag.startswith("config/"):
                text = b"".join(value.tensor.string_val).decode(errors="replace")
                self.edits.append((event.step, text.strip()))
        if event.summary.value and event.step > self.step:
            self.step = event.step
            self._recent = [*self._recent, (event.step, event.wall_time)][-_RATE_WINDOW:]
        self.written_at = event.wall_time

    def _drop_from(self, step: int) -> None:
        """Drops the points from `step` on: a run that resumes there has lost that work."""
        for name, numbers in self._points.items():
            points = np.array(numbers).reshape(-1, 2)
            self._points[name] = array("d", points[points[:, 0] < step].tobytes())
        self.edits = [edit for edit in self.edits if edit[0] < step]
        self.resumes = [resume for resume in self.resumes if resume < step - 1]
        if step > 1:
            self.resumes.append(step - 1)
        self.step = step - 1
        self._recent = []
