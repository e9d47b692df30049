"""Writing results.json, in which a run describes itself. The Learner and SYN both do."""

import contextlib
import math
import platform
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from utils.credentials import without_credentials
from utils.errors import DamagedFileError, InputError
from utils.files import write_json
from utils.results.history import History, Replay, Start
from utils.results.runs import FAILED, RESULTS_FILE, RUNNING, VERSION, Results, read_run
from utils.sync.identity import code_version
from utils.sync.ownership import Ownership
from utils.train.checkpoint import Checkpoint
from utils.train.run import Limits, Run
from utils.train.run.source_code import spec_of
from utils.train.settings import experiment_keys

Standing = Mapping[str, Any]
"""The fields of the results that training changes: `steps`, `best`, `figures` and so on."""


class ResultsWriter:
    """Takes up the history of a run that goes on from `step`, and adds this start to it.

    `config` is the one in force at that step, and is empty for a new run. Without `ownership`, as
    on torchrun's other ranks, nothing is written.
    """

    def __init__(
        self,
        run: Run,
        ownership: Ownership | None,
        limits: Limits,
        checkpoint: Checkpoint | None,
        step: int,
        config: Mapping[str, Any],
    ) -> None:
        self._run = run
        self._ownership = ownership
        self._started = time.monotonic()
        earlier = _earlier_results(run) if config else None
        self._figures = dict(earlier.figures) if earlier else {}
        self._higher_is_better = earlier.higher_is_better if earlier else None
        history = _history_of(earlier, checkpoint)
        history.edits = [edit for edit in history.edits if edit.step <= step]
        if not history.first_config:
            values = {**run.config.values, **config}
            history.first_config = {key: values[key] for key in experiment_keys(run.config.schema)}
        if run.config.replay:
            history.replay = Replay.model_validate(run.config.replay)
        elif history.replay:
            for edit in history.replay.edits:
                edit.new = run.config.with_named_code({edit.key: edit.new}, run.folder)[edit.key]
        self._start = Start(
            step=step,
            command=without_credentials(list(run.config.command)),
            limits=asdict(limits),
            source_hash=run.code.source_hash,
            versions=_versions(),
            stated=dict(run.config.stated),
            overridden=sorted(run.config.overridden | run.config.inherited),
        )
        history.starts.append(self._start)
        run.history = history

    def write(self, outcome: str, standing: Standing) -> dict[str, Any]:
        """Write the file, and return its content."""
        run = self._run
        self._start.seconds = time.monotonic() - self._started
        figures = self._figures | standing["figures"]
        own: dict[str, Any] = dict(standing)
        own["figures"] = {name: value for name, value in figures.items() if math.isfinite(value)}
        if own.get("higher_is_better") is None:
            own["higher_is_better"] = self._higher_is_better
        results = Results(
            version=VERSION,
            outcome=outcome,
            resumed_from=self._start.step,
            run_id=run.identity.run_id,
            task=run.task.name,
            task_class=spec_of(type(run.task)),
            seed=run.config.values["seed"],
            config=dict(run.config.values),
            live_keys=list(run.config.of_kind("live")),
            command=self._start.command,
            versions=self._start.versions,
            **own,
            **dict(run.history),
        )
        content = results.model_dump(exclude=set(History.model_fields)) | run.history.model_dump()
        if self._ownership:
            self._ownership.require()
            write_json(run.folder / RESULTS_FILE, content)
        return content

    def update(self, standing: Standing) -> None:
        """Say that the run is going on. If this write fails, the next one makes up for it."""
        with contextlib.suppress(OSError):
            self.write(RUNNING, standing)

    def fail(self, error: Exception, standing: Standing) -> None:
        """Say why the run has ended, unless the disk or another writer is in the way."""
        cause = without_credentials(f"{type(error).__name__}: {error}")
        with contextlib.suppress(OSError, InputError):
            self.write(FAILED, {**standing, "error": cause})


def _earlier_results(run: Run) -> Results | None:
    with contextlib.suppress(FileNotFoundError, DamagedFileError):
        results = read_run(run.folder).results
        if results.run_id in (run.identity.run_id, ""):  # Version 1 has no id.
            return results
    return None


def _history_of(results: Results | None, checkpoint: Checkpoint | None) -> History:
    """Take the history from the results, which are as a rule newer, or else from the checkpoint."""
    if results and results.starts and (checkpoint is None or results.steps >= checkpoint.steps):
        return History(**{name: getattr(results, name) for name in History.model_fields})
    return checkpoint.history if checkpoint else History()


def _versions() -> dict[str, str]:
    return {
        "prooftrace": code_version(),
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "numpy": np.__version__,
    }
