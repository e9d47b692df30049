"""The episodes that WRK hands to ACK."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from utils.storage.array_layout import tensors_in

_SEEN = "seen/"
_STEPS = "actions", "log_probabilities", "rewards"


class Episode(NamedTuple):
    """An episode, or any stretch of one.

    It has a state before each step. If it was cut off and did not end, it has one more after them.

    With `successors` it holds the steps of many episodes at once, and `ended` is not read. They
    give the row of the state after each step, which is a later one, or -1 if that step ended its
    episode. The states at which episodes were cut off come after all the others.
    """

    seen: Mapping[str, np.ndarray]  # whatever the Task needs to judge those states again
    actions: np.ndarray  # [steps], or [steps, numbers in an action]
    log_probabilities: np.ndarray  # [steps]: of those actions, as they were drawn
    rewards: np.ndarray  # [steps]
    ended: bool
    successors: np.ndarray | None = None  # [steps]

    @property
    def next_rows(self) -> np.ndarray:
        """The row of the state after each step, or -1 if there is none."""
        if self.successors is not None:
            return self.successors
        count = len(self.actions)
        return np.append(np.arange(1, count), -1 if self.ended else count)

    @property
    def state_count(self) -> int:
        return max(len(self.actions), int(self.next_rows.max()) + 1)

    def as_record(self) -> dict[str, Any]:
        """Return the episode as a record's data, whose arrays the store keeps raw."""
        arrays = {f"{_SEEN}{name}": array for name, array in self.seen.items()}
        arrays |= {name: getattr(self, name) for name in _STEPS}
        if self.successors is not None:
            arrays["successors"] = self.successors
        return {"ended": bool(self.ended)} | {k: np.asarray(x) for k, x in arrays.items()}

    @classmethod
    def from_record(cls, data: Mapping[str, Any]) -> Self:
        if "arrays" in data:  # Version 1 of the rollouts' format has them as text.
            data = {**data, **tensors_in(base64.b64decode(data["arrays"]))}
        seen = {k.removeprefix(_SEEN): x for k, x in data.items() if k.startswith(_SEEN)}
        actions, log_probabilities, rewards = (data[name] for name in _STEPS)
        return cls(seen, actions, log_probabilities, rewards, data["ended"], data.get("successors"))


Picks = Sequence[tuple[Episode, np.ndarray]]
"""Episodes, each with the rows of some of its states."""


def gathered(picks: Picks, name: str) -> np.ndarray:
    """Concatenate the picked rows of an array in `seen` that has a row for each state."""
    return np.concatenate([episode.seen[name][rows] for episode, rows in picks])


def draw(scores: np.ndarray, generator: np.random.Generator) -> tuple[int, float]:
    """Sample an action from the softmax of the scores. Returns it with its log-probability."""
    action = int((scores + generator.gumbel(size=len(scores))).argmax())
    return action, float(scores[action] - np.logaddexp.reduce(scores))
