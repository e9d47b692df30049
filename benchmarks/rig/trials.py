"""Runs of one algorithm each: their training, scores and curves.

A run is pinned to one core and stopped by the CPU time of all its processes, so other work on the
machine does not shorten it. What its folder already holds is not made again.
"""

import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from prooftrace.algorithms import ALGORITHMS
from prooftrace.search.report import Outcome
from rig.commands import CONFIGS, command_line, cpu_seconds
from rig.evaluating import evaluation, places
from utils.iota.messages import CPU_SECONDS
from utils.train.checkpoint import Checkpoints


@dataclass(frozen=True)
class Trial:
    """One run of one algorithm with one seed."""

    folder: Path  # its run_dir
    algorithm: str
    config: str
    seed: int
    start: Path | None  # the first weights
    minutes: float  # of CPU time
    acks: int | None = 1  # None for the Learner in place of the roles

    def train(self, core: int) -> None:
        """Train on this CPU core until the minutes are spent, unless that has been done."""
        done = self.folder / "trained"
        if done.exists():
            return
        if self.acks is None:
            line = command_line("iota_train", f"--task={ALGORITHMS[self.algorithm]}")
        else:
            line = command_line(f"prooftrace_{self.algorithm}_run", f"--acks={self.acks}")
        line += [
            str(CONFIGS / self.config),
            "--fresh",
            f"--set=seed={self.seed}",
            "--set=threads=1",
        ]
        line += places(self.folder.parent, self.folder.name)
        if self.start:
            line.append(f"--load_dir={self.start}")
        with psutil.Popen(["taskset", "--cpu-list", str(core), *line], stdout=sys.stderr) as run:
            while run.poll() is None and cpu_seconds(run) < 60 * self.minutes:
                time.sleep(0.5)
            if run.poll() is not None:
                raise SystemExit(f"{self.folder}: the run ended early")
            run.send_signal(signal.SIGINT)
        done.touch()

    @property
    def last_weights(self) -> Path:
        return Checkpoints(self.folder / self.algorithm / "checkpoints").paths("latest")[0]

    def outcomes(self, benchmark: str, split: str) -> list[Outcome]:
        return outcomes(self.folder, self.algorithm, self.last_weights, benchmark, split)

    def curve(self, tag: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the CPU minutes at which a scalar was logged, and its values."""
        events = EventAccumulator(
            str(self.folder / self.algorithm / "tensorboard"), size_guidance={"scalars": 0}
        ).Reload()

        def logged(name: str) -> np.ndarray:  # [2, points]: steps, values
            return np.array([(point.step, point.value) for point in events.Scalars(name)]).T

        clock = logged(CPU_SECONDS)
        points = logged(tag)
        seconds = np.interp(points[0], clock[0], clock[1])
        return seconds / 60, points[1]


def outcomes(
    folder: Path, algorithm: str, weights: Path, benchmark: str, split: str
) -> list[Outcome]:
    """Evaluate the weights on a benchmark, or read the result that the folder has kept."""
    flags = [*places(folder.parent, folder.name), f"--algo={algorithm}", f"--load_dir={weights}"]
    flags += [f"--benchmark={benchmark}", f"--split={split}", "--jobs=1"]
    return evaluation(*flags, kept=folder / f"{benchmark}-{split}.json").outcomes
