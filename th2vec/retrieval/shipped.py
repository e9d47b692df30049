"""Runs a trained retriever in NumPy, as `th2vec.models.towers` does, without importing torch."""

from pathlib import Path

import numpy as np

from th2vec.features import Bags
from th2vec.formulas import Formulas
from th2vec.ragged import Array, find
from th2vec.retrieval.index import LOGIT_UNIT, Signals, Vectors
from th2vec.settings import SHIPPED
from utils.errors import InputError
from utils.storage.envelope import CHECKPOINT_AS_NUMPY


class NumpyRetriever:
    """The towers and the blend of a bundle, which must be of a retriever on the tree encoder."""

    def __init__(self, bundle: Path = SHIPPED) -> None:
        header, self._weights = CHECKPOINT_AS_NUMPY.read(bundle)
        config = header["config"]
        self.config = config
        if config.get("th2vec_model") != "retriever" or config.get("th2vec_encoder") != "tree":
            raise InputError(f"{bundle}: not a retriever on the tree encoder")
        self.max_tokens: int = config["th2vec_max_tokens"]
        self._features = np.array(header["assets"]["vocabulary"]["features"], np.uint32)
        self._lemmas = np.array(header["assets"]["lemmas"], np.uint64)

    def towers(self, formulas: Formulas) -> Vectors:
        weights = self._weights
        bags = Bags.of(formulas, self._features, zoned=False)
        encoded = bags.matrix @ weights["weights/towers.encoder.table"]
        encoded += self._linear("towers.encoder.sizes", bags.sizes)
        for number in range(self.config["th2vec_layers"]):
            encoded += self._perceptron(f"towers.encoder.blocks.{number}", encoded)
        lemmas = self._linear("towers.lemma", encoded)
        is_known, rows = find(self._lemmas, formulas.digests())
        lemmas[is_known] += weights["weights/towers.identities"][rows]
        scale = np.exp(weights["weights/towers.log_scale"])
        goals = _unit(self._linear("towers.goal", encoded))
        return Vectors(goals, scale * _unit(lemmas[:, 1:]), LOGIT_UNIT * lemmas[:, 0])

    def blended(self, signals: Signals) -> Array:
        """Returns the final scores, [goals, theorems]."""
        inputs = signals.stacked()
        change = self._perceptron("blend.change", inputs) + self._linear("blend.shortcut", inputs)
        scores: Array = LOGIT_UNIT * (signals.network + change[..., 0])
        return scores

    def _linear(self, name: str, inputs: Array) -> Array:
        weight, bias = (self._weights[f"weights/{name}.{part}"] for part in ("weight", "bias"))
        outputs: Array = inputs @ weight.T + bias
        return outputs

    def _perceptron(self, name: str, inputs: Array) -> Array:
        return self._linear(f"{name}.2", self._linear(f"{name}.0", inputs).clip(0))


def _unit(vectors: Array) -> Array:
    unit: Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return unit
