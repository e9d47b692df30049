"""The base of the autoencoder and the generator: short formulas, and the metrics of samples."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, TypeVar

import numpy as np

from th2vec.formulas import Formulas
from th2vec.grammar import is_well_formed
from th2vec.models.decoder import Decoder
from th2vec.ragged import Array, find
from th2vec.settings import GenerativeSettings
from th2vec.tasks.base import Th2vecTask
from th2vec.vocabulary import FORMULAS_AT_ONCE
from utils.metrics import Metric
from utils.train.task import Evaluation

OwnSettings = TypeVar("OwnSettings", bound=GenerativeSettings)


class GenerativeTask(Th2vecTask[OwnSettings, Formulas]):
    """A Task whose decoder generates formulas. It leaves out those that are too long for that."""

    score_name: ClassVar[str]
    """The metric that picks the best weights. `score` could only name a sum over batches."""
    decoder: Decoder

    @abstractmethod
    def samples(self, count: int) -> Formulas: ...

    def examples(self, split: str) -> Array:
        formulas = self.formulas_of(split)
        short: Array = formulas[self.data.formulas.rows.lengths[formulas] <= self._max_length]
        return short

    def collate(self, examples: Array, split: str) -> Formulas:
        return self.cut(examples)

    def measure(self, batch: Formulas) -> dict[str, Metric]:
        return {
            "examples": Metric(len(batch)),
            "tokens": Metric(len(batch.rows.values), len(batch)),
        }

    def evaluate(self, split: str) -> Evaluation:
        metrics = {**super().evaluate(split).metrics, **self._sample_metrics()}
        metrics["too_long"] = len(self.formulas_of(split)) - len(self.examples(split))
        return Evaluation(metrics, self.score_name, self.higher_is_better)

    def _sample_metrics(self) -> dict[str, float]:
        """Returns shares of all samples. `new` ones are well formed, and `distinct` ones new."""
        samples = self.samples(self.settings.decoder.decoder_samples)
        well_formed = np.array([is_well_formed(samples[row]) for row in range(len(samples))])
        new = well_formed & self.is_new(samples)
        distinct = len(np.unique(samples.digests()[new])) / len(samples)
        shares = {"well_formed": well_formed.mean(), "new": new.mean(), "distinct": distinct}
        return shares | {"sample_tokens": samples.rows.lengths.mean()}

    def is_new(self, formulas: Formulas) -> Array:
        """Returns a mask of the formulas that are not in train."""
        return ~find(self._trained_on, formulas.digests())[0]

    def vocabularies(self) -> dict[str, Sequence[str]]:
        rows = ["tokens.weight", "choice.1.weight", "choice.1.bias"]
        if self.decoder.tree:
            rows += ["tree.parents.weight", "tree.elders.weight"]
        return super().vocabularies() | {f"decoder.{name}": self.vocabulary.tokens for name in rows}

    @property
    def _max_length(self) -> int:
        return min(self.settings.decoder.decoder_tokens, self.settings.data.max_tokens)

    @cached_property
    def _trained_on(self) -> Array:
        rows = self.examples("train")
        parts = np.array_split(rows, 1 + len(rows) // FORMULAS_AT_ONCE)
        return np.unique(np.concatenate([self.cut(part).digests() for part in parts]))
