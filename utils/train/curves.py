"""Figures on their way to TensorBoard."""

from collections.abc import Mapping
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter

from utils.metrics import Metric, Metrics


class Curves:
    """Means are over what came since the last `flush`. Totals run on, in `totals`."""

    def __init__(self, folder: Path, task_name: str, step: int, totals: dict[str, float]) -> None:
        self.latest: dict[str, float] = dict(totals)
        self._totals = totals
        self._waiting = Metrics()
        # Points beyond `step` are from a life whose work was lost: they would fold a curve back.
        self._writer = SummaryWriter(
            str(folder), purge_step=step + 1, flush_secs=5, filename_suffix=f".{task_name}"
        )

    @staticmethod
    def is_of(task_name: str, file_name: str) -> bool:
        return file_name.startswith("events.out.tfevents.") and file_name.endswith(f".{task_name}")

    def add(self, section: str, metrics: Mapping[str, Metric]) -> None:
        self._waiting.add({f"{section}/{name}": metric for name, metric in metrics.items()})

    def flush(self, step: int) -> None:
        values = self._waiting.values_now()
        for name, metric in self._waiting.items():
            if metric.weight is None:
                values[name] = self._totals[name] = self._totals.get(name, 0) + metric.total
        self._waiting.clear()
        self.plot(values, step)

    def plot(self, values: Mapping[str, float], step: int) -> None:
        self.latest.update(values)
        for name, value in values.items():
            self._writer.add_scalar(name, value, step)

    def note(self, name: str, text: str, step: int) -> None:
        self._writer.add_text(name, f"    {text}", step)  # Indented, so that it is not Markdown.

    def close(self) -> None:
        self._writer.close()
