"""The Runs page: any Task's run, whether IOTA's roles train it or the Learner."""

import threading
import time

from prooftrace.viewer.events import History
from prooftrace.viewer.jobs import Jobs, Lanes
from prooftrace.viewer.places import Places, RunPlaces, pick
from prooftrace.viewer.walk import Json
from utils.files import names_in
from utils.iota.status import StatusReader


class Runs:
    def __init__(self, places: Places, lanes: Lanes) -> None:
        self._places, self._lanes = places, lanes
        self._watchers: dict[str, _Watcher] = {}
        self._looks = Jobs[Json](16)

    def listing(self) -> Json:
        """The one that wrote last comes first."""
        runs = sorted(self._places.runs().values(), key=_last_write, reverse=True)
        return {"folder": str(self._places.run_dir), "runs": [run.name for run in runs]}

    def look(self, name: str) -> Json:
        run = pick("run", name, self._places.runs())
        watcher = self._watchers.setdefault(name, _Watcher())
        doing = "Reading the curves, and listening for heartbeats"
        seen = self._looks.result(name, self._lanes.files, doing, lambda: watcher.look(run))
        self._looks.forget(name)
        return seen


class _Watcher:
    """Remembers what it has read of one run, and which of its processes it has seen alive."""

    def __init__(self) -> None:
        self._history, self._lock = History(), threading.Lock()
        self._onlooker: StatusReader | None = None

    def look(self, run: RunPlaces) -> Json:
        with self._lock:
            history, status = self._history, None
            if names_in(run.sync.alive) or run.sync.run_file.exists():
                self._onlooker = self._onlooker or StatusReader(run.sync)
                status = self._onlooker.look()
            history.catch_up(run.event_files())
            if status and history.step > status["version"] and not _anyone_alive(status):
                status = None  # The Learner has taken the run over.
            return {
                "status": status,
                "step": history.step,
                "steps_per_second": history.steps_per_second,
                "silent_seconds": max(0.0, time.time() - history.written_at),
                "curves": history.curves(),
                "edits": list(history.edits),
            }


def _anyone_alive(status: Json) -> bool:
    return any(role["alive"] for role in status["roles"])


def _last_write(run: RunPlaces) -> float:
    return max((path.stat().st_mtime for path in run.event_files()), default=0)
