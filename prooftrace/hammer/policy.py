"""The policy without the learned networks: th2vec's ranking of lemmas, and the hand-set priors.

It can hold two small models that correct those. Release 2e5e673 trained such weights, and they
still open.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from prooftrace.hammer.lemmas.shortlist import LEMMA_FEATURES, Shortlist
from prooftrace.hammer.tactics import KINDS
from th2vec.ragged import Array
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY

NAME_BUCKETS = 4096  # A lemma's name is hashed to one of so many biases.
TACTIC_FEATURES = 15  # as `SubgoalContext` computes them

Weights = Mapping[str, Any]
"""Arrays, by the names that `weight_shapes` gives."""

_BY_KIND = ("step_biases", "step_numbers_by_kind")
_KIND_IDS = {kind: index for index, kind in enumerate(KINDS)}


def weight_shapes(width: int, kinds: int = len(KINDS)) -> dict[str, tuple[int, ...]]:
    """Returns each weight's shape, by its name in a checkpoint."""
    return {
        # A linear model for tactics, whose slopes have a shared part and one for each kind.
        "step_biases": (kinds,),
        "step_numbers": (TACTIC_FEATURES,),
        "step_numbers_by_kind": (kinds, TACTIC_FEATURES),
        # A network for lemmas: one hidden layer, a skip connection and a bias for each name.
        "lemma_features": (LEMMA_FEATURES, width),
        "lemma_biases": (width,),
        "lemma_out": (width,),
        "lemma_out_features": (LEMMA_FEATURES,),
        "lemma_out_names": (NAME_BUCKETS,),
    }


def tactic_corrections(weights: Weights, kinds: Any, features: Any) -> Any:
    """Returns what to add to each tactic's log prior, from [tactics] ids and their features.

    No feature names a constant, since a user's constants are new to the model.
    """
    slopes = weights["step_numbers"] + weights["step_numbers_by_kind"][kinds] / 2
    return weights["step_biases"][kinds] + (features * slopes).sum(-1)


def lemma_corrections(weights: Weights, names: Any, features: Any) -> Any:
    """Returns what to add to each lemma's logit, from [lemmas] ids and their features."""
    hidden = (features @ weights["lemma_features"] + weights["lemma_biases"]).clip(0)  # ReLU
    biases = weights["lemma_out_names"][names]
    return hidden @ weights["lemma_out"] + features @ weights["lemma_out_features"] + biases


def name_ids(names: Sequence[str]) -> Array:
    encoded = (name.encode(errors="replace") for name in names)
    return np.array([xxhash.xxh32_intdigest(name) % NAME_BUCKETS for name in encoded], int)


def kind_ids(kinds: Sequence[str]) -> Array:
    return np.array([_KIND_IDS[kind] for kind in kinds], int)


class HammerPolicy:
    """Both models in NumPy, as a search uses them. With no weights it corrects nothing."""

    def __init__(self, weights: Weights | None = None) -> None:
        zeros = {name: np.zeros(shape) for name, shape in weight_shapes(width=1).items()}
        self._weights = weights or zeros

    @classmethod
    def read(cls, bundle: Path) -> "HammerPolicy":
        """Reads a checkpoint or a bundle. A kind of tactic that it does not know gets zeros."""
        header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
        kinds = header["assets"].get("kinds")
        keys = {name: f"weights/policy.{name}" for name in weight_shapes(width=1)}
        if not kinds or not arrays.keys() >= set(keys.values()):
            raise InputError(f"{bundle}: not weights of the Task hammer")
        return cls.of({name: arrays[key] for name, key in keys.items()}, kinds)

    @classmethod
    def of(cls, stored: Weights, kinds: list[str]) -> "HammerPolicy":
        """Takes weights that have a row for each of these kinds of tactic."""
        weights = dict(stored)
        rows = [kinds.index(kind) if kind in kinds else -1 for kind in KINDS]
        for name in _BY_KIND:
            zero_row = np.zeros_like(weights[name][:1])
            weights[name] = np.concatenate([weights[name], zero_row])[rows]
        return cls(weights)

    def rank(self, shortlist: Shortlist) -> Shortlist:
        """Returns the shortlist in the order of its corrected scores."""
        names = name_ids([lemma.name for lemma in shortlist.lemmas])
        corrections = lemma_corrections(self._weights, names, shortlist.features)
        return shortlist.ordered_by(shortlist.priors + corrections)

    def corrections(self, kinds: Sequence[str], features: Array) -> Array:
        """Returns what to add to the log prior of each tactic."""
        corrections: Array = tactic_corrections(self._weights, kind_ids(kinds), features)
        return corrections
