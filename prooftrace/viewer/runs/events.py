"""Reads a run's scalars and config edits back from its TensorBoard files, as they grow.

This splits the files into records itself, and skips their checksums, which TensorBoard's own reader
computes in Python. With that reader the first read takes 3.9 times the CPU time, imports included,
on 20,000 records of 30 scalars (15 MB, or under six hours of SYN), and 2.7 times on 5,000.
"""

import struct
from array import array
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

MAX_POINTS = 300

_RECORD_HEADER = struct.Struct("<Q4x")  # the record's length, and a checksum of that
_CHECKSUM_BYTES = 4  # after each record
_RATE_WINDOW = 10  # the records over which the steps a second are measured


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

    def curves(self) -> dict[str, list[list[float]]]:
        """Returns each scalar's steps and values. A long series is averaged down to MAX_POINTS."""
        curves = {}
        for name, numbers in self._points.items():
            points = np.array(numbers).reshape(-1, 2)
            points = points[np.isfinite(points[:, 1])]
            points = points[points[:, 0].argsort(kind="stable")]
            if len(points) > MAX_POINTS:  # The last point is the current value, and stays exact.
                starts = np.linspace(0, len(points) - 1, MAX_POINTS).astype(int)
                counts = np.diff(starts, append=len(points))
                points = np.add.reduceat(points, starts) / counts[:, None]
            if len(points):
                curves[name] = points.T.tolist()
        return curves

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
        self.step = 0
        self.written_at = 0.0
        self._recent: list[tuple[int, float]] = []  # steps, with their wall times
        self._offsets: dict[Path, int] = {}
        self._points: dict[str, array[float]] = defaultdict(lambda: array("d"))  # step, value...

    def _read(self, content: bytes) -> int:
        """Adds the complete records in `content`, and returns how many bytes they took."""
        done = 0
        while (start := done + _RECORD_HEADER.size) <= len(content):
            end = start + _RECORD_HEADER.unpack_from(content, done)[0]
            if end + _CHECKSUM_BYTES > len(content):
                break
            try:
                self._add_event(Event.FromString(content[start:end]))
            except DecodeError:
                break
            done = end + _CHECKSUM_BYTES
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
        self.step = step - 1
        self._recent = []
