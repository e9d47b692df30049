"""Writing TensorBoard's event files.

torch's SummaryWriter writes from a thread, which a full disk ends for good. Here a write that fails
costs only its own points.
"""

import contextlib
import io
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from utils.files import names_in, random_id
from utils.metrics import TRAIN_ENV_STEPS, Metric, Metrics
from utils.train.summaries.append_only import AppendOnlyFile

BY_ENV_STEPS = "by_env_steps"
"""The subfolder that has the same curves over environment steps. TensorBoard shows it as a run."""

_PREFIX = "events.out.tfevents."
_HISTOGRAM_BINS = 30


class EventWriter:
    """Writes one event file, for a run that goes on from `step`.

    Metrics are collected by `add` and written by `flush`. A mean is over what came since the last
    flush, and a total runs on, in `totals`. `env_steps` is given for a run that counts them.
    """

    def __init__(
        self,
        folder: Path,
        task_name: str,
        step: int,
        totals: dict[str, float],
        run_id: str = "",
        env_steps: int | None = None,
    ) -> None:
        self._by_env_steps = None
        if env_steps is not None:
            totals[TRAIN_ENV_STEPS] = env_steps
            self._by_env_steps = EventWriter(
                folder / BY_ENV_STEPS, task_name, env_steps, {}, run_id
            )
        self.latest: dict[str, float] = dict(totals)
        self._totals = totals
        self._waiting = Metrics()
        name = f"{_PREFIX}{_next_time(folder):010}.{random_id()}.{task_name}"
        # Points beyond `step` are of work that a crash lost. A plot would double back on them.
        session = SessionLog(status=SessionLog.START, msg=run_id)
        start = _record(step=step + 1, session_log=session)
        self._file = AppendOnlyFile(folder / name, _record(file_version="brain.Event:2") + start)

    @staticmethod
    def is_of(task_name: str, file_name: str) -> bool:
        """Whether a file is an event file of this Task."""
        return file_name.startswith(_PREFIX) and file_name.endswith(f".{task_name}")

    def add(self, section: str, metrics: Mapping[str, Metric]) -> None:
        self._waiting.add({f"{section}/{name}": metric for name, metric in metrics.items()})

    def flush(self, step: int) -> dict[str, float]:
        """Write the collected metrics as scalars, and return them."""
        values = self._waiting.values_now()
        for name, metric in self._waiting.items():
            if metric.weight is None:
                values[name] = self._totals[name] = self._totals.get(name, 0) + metric.total
        self._waiting.clear()
        self.plot(values, step, int(self._totals.get(TRAIN_ENV_STEPS, 0)))
        return values

    def plot(self, values: Mapping[str, float], step: int, env_steps: int = 0) -> None:
        if self._by_env_steps:
            self._by_env_steps.plot(values, env_steps)
        self.latest.update(values)
        if points := [Summary.Value(tag=_utf8(k), simple_value=v) for k, v in values.items()]:
            self.write(Summary(value=points), step)

    def note(self, name: str, text: str, step: int) -> None:
        indented = "\n".join(f"    {line}" for line in text.splitlines())  # So it is not Markdown.
        self.write(summary.text(_utf8(name), _utf8(indented)), step)

    def note_edit(self, change: str, step: int) -> None:
        """Write one of a config's `differences` to the text tab."""
        self.note(f"config/{change.partition(':')[0]}", change, step)

    def histogram(self, name: str, values: torch.Tensor, step: int) -> None:
        numbers = values.detach().cpu().double()
        if numbers.numel() and numbers.isfinite().all():
            with contextlib.suppress(ValueError):  # Too close together for their size to have bins.
                self.write(summary.histogram(name, numbers.numpy(), _HISTOGRAM_BINS), step)

    def write(self, content: Any, step: int) -> None:
        """Write whatever `torch.utils.tensorboard.summary` makes."""
        self._file.append(_record(step=step, summary=content))

    def close(self) -> None:
        self._file.append(b"")
        if self._by_env_steps:
            self._by_env_steps.close()


def _utf8(text: str) -> str:
    """Escape what is not UTF-8, which protobuf refuses. A label may come from a file's name."""
    return text.encode(errors="backslashreplace").decode()


def _record(**fields: Any) -> bytes:
    buffer = io.BytesIO()
    RecordWriter(buffer).write(Event(wall_time=time.time(), **fields).SerializeToString())
    return buffer.getvalue()


def _next_time(folder: Path) -> int:
    """Return a time later than that of any event file: TensorBoard reads them in name order."""
    times = [int(time.time())]
    with contextlib.suppress(OSError):
        earlier = (name.removeprefix(_PREFIX).partition(".")[0] for name in names_in(folder))
        times += [int(text) + 1 for text in earlier if text.isdecimal()]
    return max(times)
