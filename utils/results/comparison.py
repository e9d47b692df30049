"""Joining the runs that differ only in their seed, with means and intervals over those seeds."""

import itertools
import json
import math
import os
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from utils.metrics import TRAIN_ENV_STEPS
from utils.results.history import History
from utils.results.runs import FAILED, Curve, Results, StoredRun

CONFIDENCE = 0.95
_ABSENT = "none"
_NAMES_A_CLASS = re.compile(r".+:\w+")


class Estimate(NamedTuple):
    """A mean over seeds, with its Student's t interval. One seed gives no interval."""

    mean: float
    low: float | None
    high: float | None

    @property
    def interval(self) -> tuple[float, float] | None:
        return None if self.low is None or self.high is None else (self.low, self.high)

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        mean = statistics.fmean(values)
        if len(values) < 2:
            return cls(mean, None, None)
        quantile = float(stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2))
        margin = quantile * float(np.std(values, ddof=1)) / math.sqrt(len(values))
        return cls(mean, mean - margin, mean + margin)


@dataclass
class Group:
    """Runs with the same Task, code, config, edits and limits, each with another seed."""

    runs: list[StoredRun]
    name: str = ""
    differences: dict[str, str] = field(default_factory=dict)  # from the other groups, as text
    folder: str = ""  # where its runs are, if those differences do not tell it from the others

    @property
    def counted(self) -> list[StoredRun]:
        """The runs in the means: those that have ended or, if none has, all that did not fail."""
        ended = [run for run in self.runs if run.results.has_ended]
        return ended or [run for run in self.runs if run.results.outcome != FAILED]

    def scores(self, metric: str | None = None) -> list[float | None]:
        """Return each run's best validation score, or its last value of `metric`."""
        counted = {run.folder for run in self.counted}
        return [
            score_of(run.results, metric) if run.folder in counted else None for run in self.runs
        ]

    def score_name(self, metric: str | None = None) -> str:
        """Return `metric`, or else the metric that picks these runs' best weights."""
        bests = [run.results.best for run in self.runs if run.results.best]
        names = (f"{best.get('split', 'validation')}/{best['name']}" for best in bests)
        return metric or next(names, _ABSENT)

    def score(self, metric: str | None = None) -> Estimate | None:
        values = [value for value in self.scores(metric) if value is not None]
        return Estimate.of(values) if values else None

    def curve(self, metric: str, by_env_steps: bool = False) -> dict[int, Estimate]:
        """Return the mean curve, over the steps, or the environment steps, that all its seeds span.

        Seeds may have been measured at different steps, so each one's curve is interpolated.
        """
        curves = []
        for run in self._curves:
            curve = _finite(run.get(metric, {}))
            if curve and by_env_steps:
                curve = dict(zip(_env_steps_at(list(curve), run), curve.values(), strict=True))
            if curve:
                curves.append(curve)
        if not curves:
            return {}
        first = max(min(curve) for curve in curves)
        last = min(max(curve) for curve in curves)
        steps = sorted({step for curve in curves for step in curve if first <= step <= last})
        rows = [np.interp(steps, list(curve), list(curve.values())) for curve in curves]
        columns = zip(*rows, strict=True)
        return {step: Estimate.of(values) for step, values in zip(steps, columns, strict=True)}

    def edit_steps(self, by_env_steps: bool = False) -> list[int]:
        """Return the steps, or the first run's environment steps, at which the config changed."""
        steps = sorted({edit.step for edit in self.runs[0].results.edits})
        return _env_steps_at(steps, self._curves[0]) if by_env_steps else steps

    @cached_property
    def _curves(self) -> list[dict[str, Curve]]:
        return [run.curves() for run in self.counted]


def score_of(results: Results, metric: str | None = None) -> float | None:
    """Return the best validation score, or the last value of `metric`, if it is a finite number."""
    value = results.figures.get(metric) if metric else results.best.get("score")
    return value if value is not None and math.isfinite(value) else None


def groups_of(runs: Sequence[StoredRun]) -> list[Group]:
    """Join the runs by setting. A seed that comes twice is no new sample, so it starts a group."""
    joined: dict[tuple[str, int], list[StoredRun]] = defaultdict(list)
    repeats: Counter[tuple[str, int | None]] = Counter()
    for run in {run.folder.resolve(): run for run in runs}.values():
        setting = json.dumps(_setting_of(run.results), sort_keys=True)
        joined[setting, repeats[setting, run.results.seed]].append(run)
        repeats[setting, run.results.seed] += 1
    groups = [Group(sorted(own, key=lambda run: run.results.seed or 0)) for own in joined.values()]
    _name(groups)
    return groups


def key_texts(history: History) -> dict[str, str]:
    """Describe each key's values over time, as in `0.003, then 0.001 from step 412`."""
    texts = {key: value_text(value) for key, value in history.first_config.items()}
    for edit in history.edits:
        change = f", then {value_text(edit.new)} from step {edit.step}"
        texts[edit.key] = texts.get(edit.key, value_text(edit.old)) + change
    return texts


def value_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _setting_of(results: Results) -> dict[str, str]:
    """Describe all that sets a run apart, but for its seed."""
    setting = {"Task": results.task, "class": results.task_class.rpartition(":")[2]}
    setting |= key_texts(results)
    setting.pop("seed", None)
    if results.starts:
        setting["code"] = results.starts[-1].source_hash
        setting["limit"] = _limit_text(results)
    if results.parent:
        setting["forked at"] = f"step {results.parent.step}"
    return setting


def _limit_text(results: Results) -> str:
    last = results.starts[-1]
    limits = dict(last.limits)
    if (minutes := limits.get("minutes")) is not None:  # This limit is of one start.
        limits["minutes"] = round(minutes + (results.seconds_trained - last.seconds) / 60, 2)
    given = [f"{limit:.12g} {unit}" for unit, limit in limits.items() if limit is not None]
    return " or ".join(given) or "none"


def _name(groups: Sequence[Group]) -> None:
    """Give each group its differences from the others, and a name of its own."""
    settings = [_setting_of(group.runs[0].results) for group in groups]
    keys = [key for key in dict.fromkeys(itertools.chain(*settings)) if _differs(key, settings)]
    for group, setting in zip(groups, settings, strict=True):
        group.differences = {key: setting.get(key, _ABSENT) or _ABSENT for key in keys}
        group.name = "; ".join(f"{key}={setting[key]}" for key in keys if setting.get(key))
    uses = Counter(group.name for group in groups)
    for group in groups:
        if not group.name or uses[group.name] > 1:
            group.folder = _common_folder(group)
            group.name = "; ".join(filter(None, [group.name, group.folder]))


def _differs(key: str, settings: Sequence[dict[str, str]]) -> bool:
    """Whether a key is worth a column. Other Tasks have other classes, code and keys anyway."""
    if key in ("class", "code"):
        pairs = {(_owner_of(key, setting), setting[key]) for setting in settings if key in setting}
        return len(pairs) > len({owner for owner, _ in pairs})
    if key == "forked at":
        return len({setting.get(key) for setting in settings}) > 1
    return len({setting[key] for setting in settings if key in setting}) > 1


def _owner_of(key: str, setting: dict[str, str]) -> tuple[str, ...]:
    """Return what explains another class or other code: the Task, or the classes that it uses."""
    if key == "class":
        return (setting["Task"],)
    return setting["class"], *(text for text in setting.values() if _NAMES_A_CLASS.fullmatch(text))


def _common_folder(group: Group) -> str:
    folder = os.path.commonpath([run.folder.absolute() for run in group.runs])
    return folder.removeprefix(f"{Path.cwd()}/")


def _env_steps_at(steps: Sequence[int], curves: dict[str, Curve]) -> list[int]:
    counts = {0: 0.0} | curves.get(TRAIN_ENV_STEPS, {})
    return [round(count) for count in np.interp(steps, list(counts), list(counts.values()))]


def _finite(curve: Curve) -> Curve:
    return {step: value for step, value in curve.items() if math.isfinite(value)}
