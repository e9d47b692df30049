"""The loops that change no weights: validating, testing and predicting."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any

from utils.errors import InputError
from utils.train.assembly import inference
from utils.train.seeds import seeded
from utils.train.task import AnyTask, Evaluation, ready_batches
from utils.train.weights import Weights, load_state, weights_of


def evaluate(task: AnyTask, split: str) -> Evaluation:
    """Score the Task on a split. Every rank must call it, and all get the same answer."""
    with seeded(task.settings.run.seed, task.device), inference(task):
        own = task.evaluate(split)
    own = replace(own, metrics={name: float(value) for name, value in own.metrics.items()})
    return Evaluation(**task.ranks.all_gather(asdict(own))[0])


def evaluate_weights(task: AnyTask, weights: Weights, split: str) -> Evaluation:
    """Score other weights than the Task's own, which it gets back afterwards."""
    own = weights_of(task)
    try:
        load_state(task, weights)
        return evaluate(task, split)
    finally:
        load_state(task, own)


def predict(task: AnyTask, batches: Iterable[Any]) -> Iterator[Any]:
    """Yield the Task's answer for each example."""
    require(task, "predict")
    for batch in ready_batches(task, batches):
        with inference(task):
            answers = task.predict(batch)
        yield from listed(answers)


def require(task: AnyTask, optional: str) -> None:
    """Raise InputError unless the Task defines this optional method."""
    if not task.has(optional):
        raise InputError(f"the Task {task.name} has no {optional}()")


def listed(value: Any) -> Any:
    """Turn a tensor or an array into lists, and leave anything else as it is."""
    return value.tolist() if hasattr(value, "tolist") else value
