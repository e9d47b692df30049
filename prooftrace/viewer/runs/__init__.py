"""The Runs page: any Task's run, whether IOTA's roles train it or the Learner."""

import threading
import time

from prooftrace.viewer.finder import RunFinder, RunPaths, pick
from prooftrace.viewer.jobs import Jobs, ThreadPools
from prooftrace.viewer.runs.events import History
from prooftrace.viewer.walk import Json
from utils.files import names_in
from utils.iota.status import RunStatus, StatusReader

_RESULTS_KEPT = 16


class Runs:
    """Answers the Runs page: which runs there are, and the status and metrics of one."""

    def __init__(self, finder: RunFinder, pools: ThreadPools) -> None:
        self._finder = finder
        self._pools = pools
        self._watchers: dict[str, _RunWatcher] = {}
        self._looks = Jobs[Json](_RESULTS_KEPT)

    def listing(self) -> Json:
        """Return the names of the runs, starting with the one that wrote last."""
        runs = sorted(self._finder.runs().values(), key=_last_write, reverse=True)
        return {"folder": str(self._finder.run_dir), "runs": [run.name for run in runs]}

    def look(self, name: str) -> Json:
        """Return a run's status and metrics, which a background job reads afresh."""
        run = pick("run", name, self._finder.runs())
        watcher = self._watchers.setdefault(name, _RunWatcher())
        doing = "Reading the metrics, and listening for heartbeats"
        seen = self._looks.result(name, self._pools.files, doing, lambda: watcher.look(run))
        self._looks.forget(name)
        return seen


class _RunWatcher:
    """Remembers what it has read of one run, and which of its processes it has seen alive."""

    def __init__(self) -> None:
        self._history = History()
        self._lock = threading.Lock()
        self._status_reader: StatusReader | None = None

    def look(self, run: RunPaths) -> Json:
        with self._lock:
            status = self._read_status(run)
            history = self._history
            history.catch_up(run.event_files())
            if status and history.step > status.syn.version and not _is_any_role_alive(status):
                status = None  # The Learner has taken the run over.
            return {
                "status": status.to_json() if status else None,
                "step": history.step,
                "steps_per_second": history.steps_per_second,
                "silent_seconds": max(0.0, time.time() - history.written_at),
                "curves": history.curves(),
                "edits": list(history.edits),
            }

    def _read_status(self, run: RunPaths) -> RunStatus | None:
        """Return the status of the run's roles, or None if only the Learner has trained it."""
        if not names_in(run.sync.alive) and not run.sync.run_file.exists():
            return None
        self._status_reader = self._status_reader or StatusReader(run.sync)
        return self._status_reader.look()


def _is_any_role_alive(status: RunStatus) -> bool:
    return any(role.is_alive for role in status.roles)


def _last_write(run: RunPaths) -> float:
    return max((path.stat().st_mtime for path in run.event_files()), default=0)
