"""The three networks, and the weights that a search uses.

Each network adds a correction to values that are set by hand, so training starts from a search that
works. The forward pass takes NumPy arrays, for searching without torch, or tensors, for training.
"""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from prooftrace.formats.corpus import BUNDLED
from prooftrace.hammer.lemmas.signals import LEMMA_SIGNALS, GoalSignals
from prooftrace.hammer.policy import HammerPolicy
from th2vec.ragged import Array
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY

SHIPPED = BUNDLED.with_name("hammer.safetensors")

TOKEN_BUCKETS = 4096  # A token, such as a tactic's kind, is hashed to one of so many vectors.
_TOKEN_WIDTH = 16

HORIZONS = np.array([0.0, 0.04, 0.2, 0.7, 2.5])
"""A subgoal has one rate of being proved between each two of these efforts."""

Weights = Mapping[str, Any]
"""One network's arrays or tensors, by the names that `Network.shapes` gives."""


class Network(NamedTuple):
    """A perceptron with two hidden layers, over numbers and embedded tokens."""

    features: int
    tokens: int
    outputs: int

    def shapes(self, width: int) -> dict[str, tuple[int, ...]]:
        shapes: dict[str, tuple[int, ...]] = {
            "first": (self.features, width),
            "first_bias": (width,),
            "second": (width, width),
            "second_bias": (width,),
            "out": (width, self.outputs),
            "out_bias": (self.outputs,),
            "skip": (self.features, self.outputs),
        }
        if self.tokens:
            shapes["embeddings"] = (TOKEN_BUCKETS, _TOKEN_WIDTH)
            shapes["first_of_tokens"] = (self.tokens * _TOKEN_WIDTH, width)
        return shapes


NETWORKS = {
    # The logits that a lemma is cited in the rest of the proof, and by its next step.
    "lemmas": Network(features=LEMMA_SIGNALS, tokens=0, outputs=2),
    # The logit that an attempt leads to a proof of its subgoal, and the log of the effort that it
    # takes with its own subgoals. Two more, that it closes and that it progresses, only train.
    "tactics": Network(features=108, tokens=5, outputs=4),
    # The log of the rate at which a subgoal is proved, up to each of the HORIZONS.
    "subgoals": Network(features=161, tokens=6, outputs=len(HORIZONS) - 1),
}


def forward(weights: Weights, features: Any, tokens: Any = None) -> Any:
    """Returns [rows, outputs], from [rows, features] and [rows, tokens]."""
    hidden = features @ weights["first"] + weights["first_bias"]
    if tokens is not None:
        projection = weights["first_of_tokens"]
        hidden = hidden + weights["embeddings"][tokens].reshape(-1, len(projection)) @ projection
    hidden = hidden.clip(0)  # ReLU
    hidden = hidden + (hidden @ weights["second"] + weights["second_bias"]).clip(0)
    return hidden @ weights["out"] + features @ weights["skip"] + weights["out_bias"]


class LearnedPolicy:
    """The networks' weights in NumPy, by the network's name."""

    def __init__(self, weights: Mapping[str, Weights]) -> None:
        self.weights = weights

    def lemma_logits(self, goal: GoalSignals) -> Array:
        """Returns [candidates, 2]: that each is cited in the rest of the proof, and right away."""
        logits: Array = goal.priors[:, None] + forward(self.weights["lemmas"], goal.signals)
        return logits

    def best_lemmas(self, goal: GoalSignals, count: int) -> list[int]:
        """Returns the positions of the lemmas that a goal's proof is likeliest to cite."""
        order = np.argsort(-self.lemma_logits(goal)[:, 0], kind="stable")
        positions: list[int] = goal.candidates[order[:count]].tolist()
        return positions


Policy = HammerPolicy | LearnedPolicy


def read_policy(bundle: Path) -> Policy:
    """Reads a checkpoint or a bundle of the Task hammer, of this version or of an earlier one."""
    header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
    if "kinds" in header["assets"]:
        return HammerPolicy.read(bundle)
    width = len(arrays.get("weights/lemmas.first_bias", ()))
    weights: dict[str, dict[str, Array]] = {}
    for name, network in NETWORKS.items():
        for part, shape in network.shapes(width).items():
            array = arrays.get(f"weights/{name}.{part}")
            if array is None or array.shape != shape:
                raise InputError(f"{bundle}: not weights of the Task hammer")
            weights.setdefault(name, {})[part] = array
    return LearnedPolicy(weights)


@functools.cache
def shipped_policy() -> LearnedPolicy:
    policy = read_policy(SHIPPED)
    assert isinstance(policy, LearnedPolicy)
    return policy
