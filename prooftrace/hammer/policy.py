"""What has been learned: how to rank a subgoal's lemmas, and its steps.

Both models only correct what was set by hand, so with no weights a search still works. Their
functions serve NumPy, for searching without the import of torch, and torch, for learning.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from prooftrace.hammer.shortlist import FEATURES, Shortlist
from prooftrace.hammer.steps import KINDS
from th2vec.ragged import Array
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY

NAMES = 4096  # of lemmas, hashed
STEP_NUMBERS = 15

Weights = Mapping[str, Any]

_BY_KIND = ("step_biases", "step_numbers_by_kind")
_KIND_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}


def shapes_of(width: int) -> dict[str, tuple[int, ...]]:
    return {
        "step_biases": (len(KINDS),),
        "step_numbers": (STEP_NUMBERS,),
        "step_numbers_by_kind": (len(KINDS), STEP_NUMBERS),
        "lemma_features": (FEATURES, width),
        "lemma_biases": (width,),
        "lemma_out": (width,),
        "lemma_out_features": (FEATURES,),
        "lemma_out_names": (NAMES,),
    }


def step_changes(weights: Weights, kinds: Any, numbers: Any) -> Any:
    """To the logarithm of each step's chance. It sees no constant, for a user's are new to it."""
    slopes = weights["step_numbers"] + weights["step_numbers_by_kind"][kinds] / 2
    return weights["step_biases"][kinds] + (numbers * slopes).sum(-1)


def lemma_changes(weights: Weights, names: Any, features: Any) -> Any:
    hidden = (features @ weights["lemma_features"] + weights["lemma_biases"]).clip(0)
    own = weights["lemma_out_names"][names]
    return hidden @ weights["lemma_out"] + features @ weights["lemma_out_features"] + own


def name_numbers(names: Sequence[str]) -> Array:
    encoded = (name.encode(errors="replace") for name in names)
    return np.array([xxhash.xxh32_intdigest(name) % NAMES for name in encoded], int)


def kind_numbers(kinds: Sequence[str]) -> Array:
    return np.array([_KIND_NUMBERS[kind] for kind in kinds], int)


class Policy:
    def __init__(self, weights: Weights | None = None) -> None:
        self._weights = weights or {name: np.zeros(shape) for name, shape in shapes_of(1).items()}

    @classmethod
    def read(cls, bundle: Path) -> "Policy":
        header, arrays = CHECKPOINT_AS_NUMPY.read(bundle)
        kinds = header["assets"].get("kinds")
        stored = {name: f"weights/policy.{name}" for name in shapes_of(1)}
        if not kinds or not arrays.keys() >= set(stored.values()):
            raise InputError(f"{bundle}: not weights of the Task hammer")
        weights = {name: arrays[key] for name, key in stored.items()}
        rows = [kinds.index(kind) if kind in kinds else -1 for kind in KINDS]
        for name in _BY_KIND:  # A kind that the weights do not know gets zeros.
            weights[name] = np.concatenate([weights[name], np.zeros_like(weights[name][:1])])[rows]
        return cls(weights)

    def ranked(self, shortlist: Shortlist) -> Shortlist:
        names = name_numbers([lemma.name for lemma in shortlist.lemmas])
        changes = lemma_changes(self._weights, names, shortlist.features)
        return shortlist.ordered_by(shortlist.priors + changes)

    def changes(self, kinds: Sequence[str], numbers: Array) -> Array:
        changes: Array = step_changes(self._weights, kind_numbers(kinds), numbers)
        return changes
