"""The API of the Runs page and of comparisons: any Task's runs, by IOTA's roles or the Learner."""

from collections.abc import Callable, Hashable

from prooftrace.viewer.finder import RunFinder, RunPaths, pick
from prooftrace.viewer.jobs import Jobs, ThreadPools
from prooftrace.viewer.runs.comparison import compared
from prooftrace.viewer.runs.watcher import RunWatcher
from prooftrace.viewer.walk import Json
from utils.results.sweeps import SWEEP_FILE

_RESULTS_KEPT = 16


class Runs:
    """Answers which runs there are, what one's state and metrics are, and how several compare."""

    def __init__(self, finder: RunFinder, pools: ThreadPools) -> None:
        self._finder = finder
        self._pools = pools
        self._watchers: dict[tuple[str, str], RunWatcher] = {}
        self._looks = Jobs[Json](_RESULTS_KEPT)

    def listing(self) -> Json:
        """Returns the runs, starting with the one that wrote last."""
        runs = sorted(self._finder.runs().values(), key=_last_write, reverse=True)
        rows = [{"name": run.name, "id": run.run_id, "sweep": self._sweep_of(run)} for run in runs]
        return {"folder": str(self._finder.run_dir), "runs": rows}

    def look(self, name: str) -> Json:
        """Returns a run's state and metrics."""
        run = pick("run", name, self._finder.runs())
        doing = "Reading the metrics, and listening for heartbeats"
        return self._afresh((name, run.run_id), doing, lambda: self._watcher(run).look(run))

    def compare(self, names: str, metric: str) -> Json:
        """Compares the runs and the sweeps that `names` has, one on each line."""
        runs = self._finder.runs()
        choices = {name: [run] for name, run in runs.items()}
        for run in runs.values():
            if sweep := self._sweep_of(run):
                choices.setdefault(sweep, []).append(run)
        picked = [pick("run or sweep", name, choices) for name in names.split("\n")]
        chosen = list({run.name: run for group in picked for run in group}.values())

        def work() -> Json:
            states = {run.name: self._watcher(run).state(run) for run in chosen}
            return compared(chosen, states, metric)

        return self._afresh(("comparison", names, metric), "Reading the metrics", work)

    def _afresh(self, key: Hashable, doing: str, work: Callable[[], Json]) -> Json:
        """Does the work in the background, and again for the next request once it has answered."""
        result = self._looks.result(key, self._pools.files, doing, work)
        self._looks.forget(key)
        return result

    def _watcher(self, run: RunPaths) -> RunWatcher:
        return self._watchers.setdefault((run.name, run.run_id), RunWatcher())

    def _sweep_of(self, run: RunPaths) -> str | None:
        """Returns the folder of the run's sweep, from `run_dir`, if it is a sweep's trial."""
        run_dir = self._finder.run_dir
        above = run.folder.relative_to(run_dir).parents
        return next((str(each) for each in above if (run_dir / each / SWEEP_FILE).exists()), None)


def _last_write(run: RunPaths) -> float:
    """Returns when the run last wrote. A new one has only made its folder."""
    paths = run.event_files or [run.folder]
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0)
