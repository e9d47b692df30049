"""The weights that a page can choose from."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from prooftrace.learn.settings import SHIPPED
from prooftrace.learn.trained import require_task
from prooftrace.viewer.places import Places, RunPlaces
from utils.errors import InputError
from utils.sync.broadcast import BroadcastReader
from utils.train.checkpoint import Checkpoint, Checkpoints, find_checkpoint

Content = TypeVar("Content")


@dataclass(frozen=True)
class Offer(Generic[Content]):
    """One line of a page's menu."""

    label: str
    read: Callable[[], Content]
    step: int | None = None  # of a run's newest weights
    version: str = ""  # changes when there are newer ones


Weights = Offer[tuple[Path, Checkpoint]]


def listed(offers: Mapping[str, Offer[Content]]) -> dict[str, object]:
    rows = [
        {"id": name, "label": offer.label, "step": offer.step, "version": offer.version}
        for name, offer in offers.items()
    ]
    return {"offers": rows}


SHIPPED_POLICY = Offer("shipped policy", lambda: find_checkpoint(SHIPPED))


class Shelf:
    """`given` is what `--load_dir` names. It is refused at once unless it is of one of `tasks`."""

    def __init__(self, places: Places, given: Path | None, tasks: Collection[str]) -> None:
        self._places = places
        self._given = find_checkpoint(given) if given else None
        if self._given:
            require_task(tasks, *self._given)

    def offers(self, tasks: Collection[str]) -> dict[str, Weights]:
        """Of these Tasks, the preferred first."""
        offers = {}
        if (given := self._given) and given[1].identity.task in tasks:
            offers["given"] = Offer(given[0].name, lambda: given)
        for run in self._places.runs().values():
            if run.task in tasks and (offer := _offer(run)):
                offers[f"run:{run.name}"] = offer
        return offers


def _offer(run: RunPlaces) -> Weights | None:
    checkpoints = Checkpoints(run.checkpoints)
    saved = checkpoints.paths("latest") or checkpoints.paths("best")
    if not saved:
        return None
    published = [stamp.version for stamp in run.sync.stamps()[:1]]
    step = max([int(saved[0].stem.rpartition("-")[2]), *published])
    return Offer(f"run {run.name}", lambda: _newest(run), step, f"{saved[0].stem}:{step}")


def _newest(run: RunPlaces) -> tuple[Path, Checkpoint]:
    """SYN publishes each step, and saves a checkpoint only now and then."""
    found = Checkpoints(run.checkpoints).load("latest", "best")
    if found is None:
        raise InputError(f"{run.checkpoints}: no checkpoint in this folder")
    path, checkpoint = found
    news = BroadcastReader(run.sync).news() if run.sync.stamps() else None
    if news and news.stamp.version > checkpoint.steps:
        return path, replace(checkpoint, steps=news.stamp.version, weights=news.weights)
    return found
