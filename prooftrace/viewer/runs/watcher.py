"""Follows one run between a page's requests: its heartbeats, and its growing event files."""

import threading
import time
from dataclasses import replace

import numpy as np

from prooftrace.viewer.curves import Drawn, drawn, key_curves
from prooftrace.viewer.events import History
from prooftrace.viewer.finder import RunPaths
from prooftrace.viewer.runs.state import RunState, state_of_roles, state_of_writer
from prooftrace.viewer.walk import Json
from utils.files import names_in
from utils.iota.settings import IotaSettings
from utils.iota.status import RunStatus, StatusReader
from utils.results.runs import Results, StoredRun
from utils.sync.directory import Claims
from utils.sync.liveness import LivenessMonitor, RoleStatus
from utils.sync.ownership import CLAIMS_FOLDER
from utils.sync.states import State

LONGEST_PAUSE = 5.0
"""After so many seconds without a look, a heartbeat that has changed may yet be long dead."""


class RunWatcher:
    """Remembers what it has read of one run, and which of its processes it has seen alive."""

    def __init__(self) -> None:
        self._history = History()
        self._lock = threading.Lock()
        self._status_reader: StatusReader | None = None
        self._writers: LivenessMonitor | None = None
        self._listened_to: object = None
        self._looked_at = 0.0

    def state(self, run: RunPaths) -> RunState:
        """Returns the run's state, without reading any curve."""
        with self._lock:
            results = run.results()
            writer = self._writer(run, results)
            status = self._status(run, writer) if writer and writer.is_alive else None
            self._looked_at = time.monotonic()
            if status:
                return state_of_roles(status)
            return state_of_writer(writer, results, bool(run.event_files))

    def look(self, run: RunPaths) -> Json:
        """Returns all that the run's page shows."""
        with self._lock:
            history = self._history
            history.catch_up(run.event_files)
            results = run.results()
            writer = self._writer(run, results)
            status = self._status(run, writer)
            self._looked_at = time.monotonic()
            has_begun = bool(run.event_files)
            state = (
                state_of_roles(status) if status else state_of_writer(writer, results, has_begun)
            )
            curves = history.curves() if has_begun or not results else _csv_curves(run, results)
            described = _described(status, results)
            scores = [described["best"]["name"]] if described["best"] else []
            written_at = history.written_at if has_begun else _last_logged(run)
            return described | {
                "state": state._asdict(),
                "status": status.to_json() if status else None,
                "is_learner": writer.beat.role == "learner" if writer else has_begun and not status,
                "step": max(history.step, results.steps if results else 0),
                "steps_per_second": history.steps_per_second,
                "silent_seconds": max(0.0, time.time() - written_at) if written_at else None,
                "curves": curves,
                "key_curves": key_curves(curves, scores),
                "edits": list(history.edits),
                "resumes": list(history.resumes),
            }

    def _writer(self, run: RunPaths, results: Results | None) -> RoleStatus | None:
        """Returns the Learner or the SYN that claimed the run's folder last, if there is one."""
        if time.monotonic() - self._looked_at > LONGEST_PAUSE or self._listened_to != run.sync.root:
            self._status_reader = self._writers = None
            self._listened_to = run.sync.root
        claims = Claims(run.folder / CLAIMS_FOLDER)
        timeout = _heartbeat_timeout(results)
        self._writers = writers = self._writers or LivenessMonitor(claims, timeout)
        writers.refresh()
        owner = claims.owner()
        if owner not in writers.beats or writers.beats[owner].role == "mover":
            return None
        writer = writers.status_of(owner, is_owner=True)
        is_silent = writer.is_alive and writer.silent_seconds >= timeout
        return replace(writer, state=State.SILENT) if is_silent else writer

    def _status(self, run: RunPaths, writer: RoleStatus | None) -> RunStatus | None:
        """Returns the status of the run's roles, or None if a Learner has trained it last."""
        if not names_in(run.sync.alive) and not run.sync.run_file.exists():
            return None
        if writer and writer.beat.role == "learner":
            return None
        self._status_reader = self._status_reader or StatusReader(run.sync)
        status = self._status_reader.look()
        is_any_alive = any(role.is_alive for role in status.roles)
        is_overtaken = not writer and not is_any_alive and self._history.step > status.syn.version
        return None if is_overtaken else status


def _described(status: RunStatus | None, results: Results | None) -> Json:
    """Returns the run's config, warnings and best score. SYN's status is newer than its results."""
    source = status.syn if status and status.syn.is_written else results
    if source is None:
        return {"config": {}, "live_keys": [], "warnings": [], "best": None}
    return {
        "config": source.config,
        "live_keys": source.live_keys,
        "warnings": status.warnings if status else source.config_warnings,
        "best": source.best or None,
    }


def _last_logged(run: RunPaths) -> float:
    """Returns when the run last wrote to a log file, or 0 if it has none."""
    return max((path.stat().st_mtime for path in run.folder.glob("logs/*.log")), default=0.0)


def _heartbeat_timeout(results: Results | None) -> float:
    config = results.config if results else {}
    stated = (value for key, value in config.items() if key.endswith("_iota_heartbeat_timeout"))
    return float(next(stated, IotaSettings().heartbeat_timeout))


def _csv_curves(run: RunPaths, results: Results) -> dict[str, Drawn]:
    """Returns the curves of a run whose event files lie in a folder that the viewer is not told."""
    curves = StoredRun(run.folder, results).curves().items()
    all_drawn = {name: drawn(np.array(list(curve.items()))) for name, curve in curves}
    return {name: curve for name, curve in all_drawn.items() if curve[0]}
