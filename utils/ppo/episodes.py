"""The episodes that WRK hands to ACK."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from utils.storage.array_layout import laid_out, tensors_in

_STEPS = "actions", "log_probabilities", "rewards"


class Episode(NamedTuple):
    """An episode, or any stretch of one.

    It has a state before each step. If it was cut off and did not end, it has one more after them.
    """

    seen: Mapping[str, np.ndarray]  # whatever the Task needs to judge those states again
    actions: np.ndarray  # [steps]
    log_probabilities: np.ndarray  # [steps]: of those actions, as they were drawn
    rewards: np.ndarray  # [steps]
    ended: bool

    @property
    def state_count(self) -> int:
        return len(self.actions) + (not self.ended)

    def as_json(self) -> dict[str, Any]:
        arrays = {f"seen/{name}": array for name, array in self.seen.items()}
        (packed,) = laid_out(arrays | {name: getattr(self, name) for name in _STEPS})
        return {"arrays": base64.b64encode(packed).decode(), "ended": bool(self.ended)}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        arrays = tensors_in(base64.b64decode(data["arrays"]))
        actions, log_probabilities, rewards = map(arrays.pop, _STEPS)
        seen = {name.removeprefix("seen/"): array for name, array in arrays.items()}
        return cls(seen, actions, log_probabilities, rewards, data["ended"])


Picks = Sequence[tuple[Episode, np.ndarray]]
"""Episodes, each with the rows of some of its states."""


def gathered(picks: Picks, name: str) -> np.ndarray:
    """Concatenate the picked rows of an array in `seen` that has a row for each state."""
    return np.concatenate([episode.seen[name][rows] for episode, rows in picks])


def draw(scores: np.ndarray, generator: np.random.Generator) -> tuple[int, float]:
    """Sample an action from the softmax of the scores. Returns it with its log-probability."""
    action = int((scores + generator.gumbel(size=len(scores))).argmax())
    return action, float(scores[action] - np.logaddexp.reduce(scores))
