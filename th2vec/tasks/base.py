"""What the five Tasks share: their data, their vocabulary and their order of examples."""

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
_STEPS_FOR_FEATURES = 24  # of each proof
_EMBEDDED_AT_ONCE = 2048


class Th2vecTask(Task[OwnSettings, Batch]):
    """The data is read when it is first needed, so trained weights embed without it."""

    prefix = "th2vec"
    higher_is_better = True

    @cached_property
    def data(self) -> Dataset:
        return load_dataset(self.settings.source, self.settings.cache)

    def proofs(self, split: str) -> Array:
        return self.data.splits(self.settings.data.validation_share)[split]

    def test_on(self, source: Path) -> None:
        """Before any use of the data. Loose files take the place of the test files alone."""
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
        lengths, limit = self.data.formulas.rows.lengths, self.settings.data.max_tokens
        if count := (lengths > limit).sum():
            log.info(f"{count:,} of {len(lengths):,} formulas are cut short at {limit:,} tokens")

    def fingerprint(self) -> str:
        return self.data.checksum

    @cached_property
    def vocabulary(self) -> Vocabulary:
        data, shape, limit = self.data, self.settings.shape, self.settings.data.max_tokens
        groups, is_tree = self.feature_groups(), shape.encoder == "tree"
        facts = data.checksum, limit, shape.vocabulary_size, is_tree and shape.feature_count
        key = xxhash.xxh3_64_hexdigest(repr(facts).encode() + groups.values.tobytes())
        if not (path := self.settings.cache / f"{key}.vocabulary").exists():
            tokens = common_tokens(data.formulas, self.formulas_of("train"), shape.vocabulary_size)
            features = []
            if is_tree:
                features = common_features(data.formulas, groups, shape.feature_count, limit)
            _VOCABULARY.write(path, {"tokens": tokens, "features": features}, {})
        header = _VOCABULARY.read(path).header
        return Vocabulary(header["tokens"], header["features"])

    def feature_groups(self) -> Ragged:
        """A feature counts once in each: a proof's steps share many that no other proof has."""
        data, generator = self.data, np.random.default_rng(0)
        return Ragged.of(
            [
                [data.goals[proof], *generator.permutation(data.steps[proof])[:_STEPS_FOR_FEATURES]]
                for proof in self.proofs("train")
            ]
        )

    def formulas_of(self, split: str) -> Array:
        """Its conjectures, what they use and their steps, each once."""
        data, proofs = self.data, self.proofs(split)
        is_in = np.zeros(len(data.formulas), bool)
        is_in[data.goals[proofs]] = is_in[data.steps.take(proofs).values] = True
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
        """Numbers, whose meaning is `collate`'s to know."""

    @abstractmethod
    def collate(self, examples: Array, split: str) -> Batch: ...

    def shuffled(self, examples: Array, generator: np.random.Generator) -> Array:
        return generator.permutation(examples)

    def sampled(self, split: str) -> Array:
        examples, cap = self.examples(split), self.settings.data.max_validation_examples
        if split == "validation":
            return np.sort(np.random.default_rng(0).permutation(examples)[:cap])
        return examples

    def batches(self, split: str, seed: int, shard: Shard, position: int) -> Iterator[Batch]:
        examples = self.sampled(split)
        if split == "train":
            examples = self.shuffled(examples, np.random.default_rng(seed))
        for own in shares(examples, self.settings.train.batch_size, shard, position):
            yield self.collate(own, split)

    def batches_from(self, sources: Sequence[Path]) -> Iterator[Batch]:
        for source in sources:
            task = type(self)(self.settings)
            task.restore_assets(self.assets())
            task.modules, task.device = nn.ModuleDict(task.build()).to(self.device), self.device
            task.modules.load_state_dict(self.modules.state_dict())
            task.test_on(source)
            yield from task.batches("test", 0, Shard(), 0)

    def cut(self, rows: Array) -> Formulas:
        return self.data.formulas.take(rows, self.settings.data.max_tokens)

    def tensor(self, array: Array) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    @abstractmethod
    def vectors(self, formulas: Formulas) -> torch.Tensor:
        """The embedding that this model has learned."""

    def embed(self, formulas: Formulas) -> Array:
        """Of unit length."""
        rows, limit = np.arange(len(formulas)), self.settings.data.max_tokens
        with inference(self):
            parts = np.array_split(rows, 1 + len(rows) // _EMBEDDED_AT_ONCE)
            vectors = torch.cat([self.vectors(formulas.take(part, limit)) for part in parts])
        return nn.functional.normalize(vectors.float()).cpu().numpy()


def shares(examples: Array, size: int, shard: Shard, position: int) -> Iterator[Array]:
    """The shards divide each batch, so any number of ranks takes as many steps."""
    return (examples[own] for own in shard.slices(len(examples), size, position))
