"""Builds the JSON that compares runs: a row for each setting, and its curves over the seeds."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from prooftrace.viewer.curves import drawn, key_curves
from prooftrace.viewer.finder import RunPaths, change_mark
from prooftrace.viewer.runs.state import RunState
from prooftrace.viewer.walk import Json
from utils.results.comparison import Group, groups_of
from utils.results.runs import METRICS_FILE, RUNNING, Curve, Results, StoredRun


class _ThinnedRun(StoredRun):
    """A run whose long curves are averaged down, before their means over seeds are taken."""

    def curves(self) -> dict[str, Curve]:
        path = self.folder / METRICS_FILE
        return _thinned_curves(self.folder, change_mark(path)) if path.exists() else {}


@functools.lru_cache(maxsize=512)
def _thinned_curves(folder: Path, _mark: tuple[int, ...]) -> dict[str, Curve]:
    growing = StoredRun(folder, Results(outcome=RUNNING, steps=0))  # Half a last row is left out.
    thinned = {}
    for name, curve in growing.curves().items():
        points = zip(*drawn(np.array(list(curve.items()))), strict=True)
        thinned[name] = {round(s): v for s, v in points if s is not None and v is not None}
    return thinned


def compared(runs: Sequence[RunPaths], states: Mapping[str, RunState], metric: str) -> Json:
    """Compares the runs by their key curves, and by `metric` if they have it."""
    names = {run.folder: run.name for run in runs}
    stored = [_ThinnedRun(run.folder, results) for run in runs if (results := run.results())]
    metrics = list(dict.fromkeys(name for run in stored for name in run.curves()))
    scores = dict.fromkeys(run.results.best["name"] for run in stored if run.results.best)
    shown = [*([metric] if metric in metrics else []), *key_curves(metrics, scores)]
    described = {run.folder for run in stored}
    return {
        "groups": [_group_row(group, names, states, shown) for group in groups_of(stored)],
        "shown": list(dict.fromkeys(shown)),
        "metrics": metrics,
        "left_out": [run.name for run in runs if run.folder not in described],
    }


def _group_row(
    group: Group, names: Mapping[Path, str], states: Mapping[str, RunState], shown: Sequence[str]
) -> Json:
    counted = {run.folder for run in group.counted}
    scored = next((run.results for run in group.counted if run.results.best), None)
    score = group.score()
    seeds = [
        {
            "name": names[run.folder],
            "seed": run.results.seed,
            "state": states[names[run.folder]].name,
            "is_counted": run.folder in counted,
            "score": own_score,
        }
        for run, own_score in zip(group.runs, group.scores(), strict=True)
    ]
    return {
        "differences": group.differences,
        "runs": seeds,
        "steps": min((run.results.steps for run in group.counted), default=None),
        "score": score._asdict() if score else None,
        "score_name": scored.best["name"] if scored else None,
        "higher_is_better": scored.higher_is_better if scored else None,
        "curves": {name: _band(group, name) for name in shown},
    }


def _band(group: Group, metric: str) -> Json:
    curve = group.curve(metric)
    return {
        "steps": list(curve),
        "values": [estimate.mean for estimate in curve.values()],
        "lows": [estimate.low for estimate in curve.values()],
        "highs": [estimate.high for estimate in curve.values()],
    }
