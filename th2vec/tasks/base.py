"""The base of th2vec's five Tasks: their data, their vocabulary and their order of examples."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
import xxhash
from torch import nn

from th2vec.dataset import Dataset
from th2vec.formulas import Formulas
from th2vec.holstep.cache import load_dataset
from th2vec.models.encoders import Encoder
from th2vec.ragged import Array, Ragged
from th2vec.settings import CHOICE, Th2vecSettings
from th2vec.vocabulary import Vocabulary, common_features, common_tokens
from utils.errors import InputError
from utils.log import log
from utils.storage.envelope import Format
from utils.train.assembly import inference
from utils.train.task import Batch, Shard, Task

OwnSettings = TypeVar("OwnSettings", bound=Th2vecSettings)

_VOCABULARY = Format("vocabulary", 1)
_FEATURE_STEPS_PER_PROOF = 24
_EMBEDDED_AT_ONCE = 2048


class Th2vecTask(Task[OwnSettings, Batch]):
    """A Task on a HolStep dataset. The data loads lazily, so trained weights embed without it."""

    prefix = "th2vec"
    higher_is_better = True

    @cached_property
    def data(self) -> Dataset:
        return load_dataset(self.settings.source, self.settings.cache)

    def proofs(self, split: str) -> Array:
        """Returns the indices of the split's proofs."""
        return self.data.splits(self.settings.data.validation_share)[split]

    def test_on(self, source: Path) -> None:
        """Switches to the data in `source`. Call it before any use of the data.

        A source with only one split, such as loose files, replaces the test files alone.
        """
        other = load_dataset(source, self.settings.cache)
        if other.is_test.all() or not other.is_test.any():
            own = self.data.only(np.flatnonzero(~self.data.is_test))
            other = Dataset.joined([own, replace(other, is_test=np.ones_like(other.is_test))])
            other = replace(other, checksum=own.checksum)  # Its train files are still ours.
        self.data = other

    def prepare(self) -> None:
        CHOICE.require_agreement(self.settings.model, self.name)
        if not len(self.proofs("train")):
            raise InputError(f"{self.settings.source}: holds no folder named train")
        lengths = self.data.formulas.rows.lengths
        limit = self.settings.data.max_tokens
        if count := (lengths > limit).sum():
            log.info(f"{count:,} of {len(lengths):,} formulas are cut short at {limit:,} tokens")

    def fingerprint(self) -> str:
        return self.data.checksum

    @cached_property
    def vocabulary(self) -> Vocabulary:
        data = self.data
        shape = self.settings.shape
        limit = self.settings.data.max_tokens
        groups = self.feature_groups()
        is_tree = shape.encoder == "tree"
        facts = data.checksum, limit, shape.vocabulary_size, is_tree and shape.feature_count
        key = xxhash.xxh3_64_hexdigest(repr(facts).encode() + groups.values.tobytes())
        path = self.settings.cache / f"{key}.vocabulary"
        if not path.exists():
            tokens = common_tokens(data.formulas, self.formulas_of("train"), shape.vocabulary_size)
            features = []
            if is_tree:
                features = common_features(data.formulas, groups, shape.feature_count, limit)
            _VOCABULARY.write(path, {"tokens": tokens, "features": features}, {})
        header = _VOCABULARY.read(path).header
        return Vocabulary(header["tokens"], header["features"])

    def feature_groups(self) -> Ragged:
        """Returns the groups of formulas in each of which the vocabulary counts a feature once.

        A group is a proof, since its steps share many features that no other proof has.
        """
        generator = np.random.default_rng(0)
        groups = []
        for proof in self.proofs("train"):
            steps = generator.permutation(self.data.steps[proof])[:_FEATURE_STEPS_PER_PROOF]
            groups.append([self.data.goals[proof], *steps])
        return Ragged.of(groups)

    def formulas_of(self, split: str) -> Array:
        """Returns the indices of the split's distinct conjectures, lemmas and steps."""
        data = self.data
        proofs = self.proofs(split)
        is_in = np.zeros(len(data.formulas), bool)
        is_in[data.goals[proofs]] = True
        is_in[data.steps.take(proofs).values] = True
        is_in[data.statements[data.uses.take(proofs).values]] = True
        return np.flatnonzero(is_in)

    def assets(self) -> dict[str, Any]:
        vocabulary = self.vocabulary
        return {"vocabulary": {"tokens": vocabulary.tokens, "features": vocabulary.features}}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        self.vocabulary = Vocabulary(**assets["vocabulary"])

    def vocabularies(self) -> dict[str, Sequence[str]]:
        parts = self.modules.named_modules()
        return {f"{name}.table": part.keys for name, part in parts if isinstance(part, Encoder)}

    @abstractmethod
    def examples(self, split: str) -> Array:
        """Returns the split's examples, as the indices that `collate` takes."""

    @abstractmethod
    def collate(self, examples: Array, split: str) -> Batch: ...

    def shuffled(self, examples: Array, generator: np.random.Generator) -> Array:
        return generator.permutation(examples)

    def sampled(self, split: str) -> Array:
        """Returns the split's examples, of which validation has only a fixed random sample."""
        examples = self.examples(split)
        cap = self.settings.data.max_validation_examples
        if split == "validation":
            return np.sort(np.random.default_rng(0).permutation(examples)[:cap])
        return examples

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch]:
        examples = self.sampled(split)
        if split == "train":
            examples = self.shuffled(examples, np.random.default_rng(seed))
        for own in shard_batches(examples, self.settings.train.batch_size, shard, position):
            yield self.collate(own, split)

    def batches_from(self, sources: Sequence[Path]) -> Iterator[Batch]:
        for source in sources:
            task = type(self)(self.settings)
            task.restore_assets(self.assets())
            task.modules = nn.ModuleDict(task.build()).to(self.device)
            task.device = self.device
            task.modules.load_state_dict(self.modules.state_dict())
            task.test_on(source)
            yield from task.batches("test", seed=0, shard=Shard(), position=0)

    def cut(self, rows: Array) -> Formulas:
        """Returns the formulas with these indices, each truncated to `th2vec_max_tokens`."""
        return self.data.formulas.take(rows, self.settings.data.max_tokens)

    def tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    @abstractmethod
    def vectors(self, formulas: Formulas) -> torch.Tensor:
        """Returns the embedding that this model has learned, for each formula."""

    def embed(self, formulas: Formulas) -> Array:
        """Returns a vector of unit length for each formula, without gradients."""
        rows = np.arange(len(formulas))
        limit = self.settings.data.max_tokens
        with inference(self):
            parts = np.array_split(rows, 1 + len(rows) // _EMBEDDED_AT_ONCE)
            vectors = torch.cat([self.vectors(formulas.take(part, limit)) for part in parts])
        return nn.functional.normalize(vectors.float()).cpu().numpy()


def shard_batches(examples: Array, size: int, shard: Shard, position: int) -> Iterator[Array]:
    """Yields this shard's part of each batch, so the number of steps does not depend on ranks."""
    return (examples[own] for own in shard.slices(len(examples), size, position))
