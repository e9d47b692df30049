"""Scoring trained weights on splits, and printing the metrics."""

import statistics
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from utils.cli import print_table
from utils.log import log
from utils.train.ensemble import evaluate_ensemble
from utils.train.loops import evaluate
from utils.train.task import AnyTask, NoDataError


def print_scores(task: AnyTask, splits: Sequence[str]) -> dict[str, Mapping[str, float]]:
    """Score and print each split. Of several splits, those without data are left out."""
    scores = _having_data(splits, lambda split: evaluate(task, split).metrics)
    if task.ranks.is_writer:
        _print_metrics("", scores)
    return scores


def print_ensemble_scores(members: Sequence[AnyTask], splits: Sequence[str]) -> dict[str, Any]:
    return _having_data(splits, partial(_print_ensemble, members))


def _print_ensemble(members: Sequence[AnyTask], split: str) -> dict[str, Any]:
    """Score and print each member, their mean, and on the test split their vote.

    They vote on test alone, because one fold's validation examples are the others' training data.
    """
    each = [evaluate(member, split).metrics for member in members]
    shared = [name for name in each[0] if all(name in metrics for metrics in each)]
    joint = {"mean": {name: statistics.fmean(m[name] for m in each) for name in shared}}
    if split == "test" and members[0].has("grade"):
        joint["ensemble"] = evaluate_ensemble(members, split)
    elif split == "test":
        log.warning(f"the Task {members[0].name} has no grade() to score the ensemble's answers")
    _print_metrics(split, {f"model {n + 1}": metrics for n, metrics in enumerate(each)} | joint)
    return {"models": each, **joint}


def _having_data(splits: Sequence[str], score: Callable[[str], Any]) -> dict[str, Any]:
    scores = {}
    for split in splits:
        try:
            scores[split] = score(split)
        except NoDataError:
            if len(splits) == 1:
                raise
    return scores


def _print_metrics(title: str, columns: Mapping[str, Mapping[str, float]]) -> None:
    names = dict.fromkeys(name for metrics in columns.values() for name in metrics)
    rows = [[k, *(_number_text(m[k]) if k in m else "" for m in columns.values())] for k in names]
    print_table([title, *columns], rows, right=len(columns))


def _number_text(value: float) -> str:
    """Format a metric. A count keeps all its digits."""
    return f"{value:.0f}" if value.is_integer() else f"{value:.4g}"
