"""Voting among several trained models of one Task. The first one makes the batches."""

import statistics
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch

from utils.metrics import Metrics
from utils.train.assembly import inference
from utils.train.loops import listed, require
from utils.train.seeds import seeded
from utils.train.task import AnyTask, NoDataError, Shard, ready_batches


def vote(members: Sequence[AnyTask], batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the ensemble's answer for each example."""
    for batch in ready_batches(members[0], batches):
        yield from listed(_answers(members, batch))


def evaluate_ensemble(members: Sequence[AnyTask], split: str) -> dict[str, float]:
    """Return the metrics that the Task's `grade` gives to the ensemble's answers."""
    first = members[0]
    metrics = Metrics()
    require(first, "grade")
    seed = first.settings.run.seed
    with seeded(seed, first.device):
        for batch in ready_batches(first, first.batches(split, seed, Shard(), 0)):
            metrics.add(first.grade(batch, _answers(members, batch)))
    if not metrics:
        raise NoDataError(f"the Task {first.name} has no {split} data")
    return metrics.values_now()


def majority(answers: Sequence[Any]) -> Any:
    """Return the commonest answer, and of those the earliest. For floats, return their mean.

    Lists of one length, and dictionaries with the same keys, are voted on part by part.
    """
    first = answers[0]
    if all(isinstance(answer, float) for answer in answers):
        return statistics.fmean(answers)
    if all(isinstance(answer, list) and len(answer) == len(first) for answer in answers):
        return [majority(parts) for parts in zip(*answers, strict=True)]
    if all(isinstance(answer, Mapping) and answer.keys() == first.keys() for answer in answers):
        return {key: majority([listed(answer[key]) for answer in answers]) for key in first}
    return max(answers, key=answers.count)


def _answers(members: Sequence[AnyTask], batch: Any) -> Any:
    """Return the ensemble's answers for a batch, in the form that `predict` gives."""
    first = members[0]
    with inference(first):
        if first.has("vote"):
            return first.vote(members, batch)
        require(first, "predict")
        given = [member.predict(batch) for member in members]
    by_example = zip(*map(listed, given), strict=True)
    voted = [majority([listed(answer) for answer in answers]) for answers in by_example]
    return given[0].new_tensor(voted) if isinstance(given[0], torch.Tensor) else voted
