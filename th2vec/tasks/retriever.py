"""Trains two towers contrastively to rank lemmas, and a blend that adds TF-IDF and votes."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from th2vec.features import Bags
from th2vec.formulas import Formulas
from th2vec.models.encoders import make_encoder
from th2vec.models.towers import Blend, Towers
from th2vec.ragged import Array, Ragged, find
from th2vec.retrieval.index import RetrievalIndex, Signals, Vectors
from th2vec.retrieval.questions import Questions
from th2vec.retrieval.scoring import ranking_metrics
from th2vec.settings import RetrieverSettings
from th2vec.tasks.base import Th2vecTask, shard_batches
from utils.metrics import Metric, Metrics
from utils.train.assembly import inference
from utils.train.task import Loss, Shard

_GOALS_AT_ONCE = 8  # in a batch that is ranked against all theorems
_BLEND_GOALS = 256  # that the blend trains on in an epoch
_MIN_USES = 3  # A lemma that train uses so often gets an embedding of its own.
_MASKED_LOGIT = -1e4
_PREDICTED_LEMMAS = 10


class ContrastBatch(NamedTuple):
    """A batch for the towers: goals, the lemmas that any of them uses, and sampled negatives."""

    proofs: Array
    theorems: Array
    stands_for: Array  # each theorem's importance weight: how many lemmas it represents


class RankingBatch(NamedTuple):
    """A batch for the blend, and for evaluation: goals against all theorems."""

    proofs: Array
    signals: Signals
    offered: Array
    wanted: Array


class Retriever(Th2vecTask[RetrieverSettings, ContrastBatch | RankingBatch]):
    """Ranks the lemmas that a goal may need.

    The towers fit their own training goals too well for the blend to learn from those. So some
    goals are held out from them, and each epoch ends with batches of these for the blend alone.
    """

    name = "th2vec_retriever"
    settings_class = RetrieverSettings
    score = "recall_at_10"

    def build(self) -> dict[str, nn.Module]:
        shape = self.settings.shape
        encoder = make_encoder(shape, self.vocabulary, zoned=False)
        self.network = Towers(encoder, shape.hidden_size, len(self.known_lemmas))
        self.blend = Blend()
        self._indexes: dict[str, RetrievalIndex] = {}
        return {"towers": self.network, "blend": self.blend}

    def groups(self) -> dict[str, list[nn.Parameter]]:
        return {name: list(module.parameters()) for name, module in self.modules.items()}

    def loss(self, batch: ContrastBatch | RankingBatch) -> dict[str, Loss]:
        if isinstance(batch, RankingBatch):
            logits = self.blend(self.tensor(batch.signals.stacked()))
            total = self._contrastive_loss(logits, batch.offered, batch.wanted)
            return {"blend": Loss(total, len(logits), groups=["blend"])}
        proofs, theorems, stands_for = batch
        network = self.network
        rows = self._theorem_rows[theorems]
        encoded = network.encoder(self._inputs.take(np.append(self._goal_rows[proofs], rows)))
        goals = network.goals(encoded[: len(proofs)])
        lemmas, biases = self._lemmas(encoded[len(proofs) :], self._digests[rows])
        logits = goals @ lemmas.T + biases + self.tensor(np.log(stands_for))
        wanted = self.questions.wanted[proofs][:, theorems].toarray() > 0
        total = self._contrastive_loss(logits, self.questions.visible(proofs, theorems), wanted)
        return {"contrast": Loss(total, len(proofs), groups=["towers"])}

    def _contrastive_loss(
        self, logits: torch.Tensor, offered: Array, wanted: Array
    ) -> torch.Tensor:
        """Sets each wanted lemma against all unwanted ones. Goals weigh the same, as in recall."""
        masked = logits.float().masked_fill(self.tensor(wanted | ~offered), _MASKED_LOGIT)
        negatives = masked.logsumexp(dim=1)
        goals, lemmas = map(self.tensor, np.nonzero(wanted))
        losses = functional.softplus(negatives[goals] - logits[goals, lemmas])
        return (losses / goals.bincount()[goals]).sum()

    def measure(self, batch: ContrastBatch | RankingBatch) -> Metrics:
        metrics = Metrics(examples=Metric(len(batch.proofs)))
        for _, signals, offered, wanted in self._ranked(batch):
            metrics.add(ranking_metrics(self.blended(signals), offered, wanted))
            alone = ranking_metrics(signals.network, offered, wanted)
            metrics.add({f"network_{name}": metric for name, metric in alone.items()})
        return metrics

    def predict(self, batch: ContrastBatch | RankingBatch) -> list[dict[str, Any]]:
        names = np.array(self.data.names, object)
        answers = []
        for proofs, signals, offered, _ in self._ranked(batch):
            orders = np.argsort(-self.blended(signals), axis=1, kind="stable")
            for theorem, order, is_offered in zip(
                self.data.conjectures[proofs], orders, offered, strict=True
            ):
                lemmas = names[order[is_offered[order]][:_PREDICTED_LEMMAS]].tolist()
                answers.append({"name": names[theorem], "lemmas": lemmas})
        return answers

    def examples(self, split: str) -> Array:
        """Returns the proofs with a relevant lemma; in train, only those that the towers see."""
        asked = self.questions.asked_by(self.proofs(split))
        if split != "train":
            return asked
        held_out = int(self.settings.retriever_blend_share * len(asked))
        return np.sort(np.random.default_rng(0).permutation(asked)[held_out:])

    def collate(self, examples: Array, split: str) -> ContrastBatch:
        used = np.unique(self.questions.wanted[examples].indices)
        others = np.setdiff1d(self._negative_pool, used, assume_unique=True)
        drawn = others[torch.randperm(len(others))[: self.settings.retriever_negatives].numpy()]
        stands_for = np.ones(len(used) + len(drawn), np.float32)
        stands_for[len(used) :] = len(others) / max(1, len(drawn))
        return ContrastBatch(examples, np.append(used, drawn), stands_for)

    def batches(
        self, split: str, seed: int, shard: Shard, position: int
    ) -> Iterator[ContrastBatch | RankingBatch]:
        proofs = self.sampled(split)
        skipped = position
        if split == "train":
            yield from super().batches(split, seed, shard, position)
            skipped = max(0, position - math.ceil(len(proofs) / self.settings.train.batch_size))
            held_out = np.setdiff1d(self.questions.asked_by(self.proofs("train")), proofs)
            proofs = np.random.default_rng(seed).permutation(held_out)[:_BLEND_GOALS]
        yield from self.rankings(shard_batches(proofs, _GOALS_AT_ONCE, shard, skipped), split)

    def rankings(self, batches: Iterable[Array], split: str) -> Iterator[RankingBatch]:
        questions = self.questions
        everything = np.arange(len(self.data.names))
        # The blend must not learn that a lemma which no voter uses is there because it is wanted.
        # So its pool also has the theorems that nothing uses.
        pool = questions.theorems_in(self.proofs(split)) if split == "train" else questions.pool
        vectors = self._vectors(self._inputs, self._digests)
        theorems = Vectors(*(part[self._theorem_rows] for part in vectors))
        for proofs in batches:
            visible = questions.visible(proofs, everything) & ~questions.is_common
            goals = self.cut(self.data.goals[proofs])
            goal_vectors = vectors.goals[self._goal_rows[proofs]]
            signals = self._index(split).signals(goals, goal_vectors, theorems, visible)
            yield RankingBatch(
                proofs, signals, visible & pool, questions.wanted[proofs].toarray() > 0
            )

    def towers(self, formulas: Formulas) -> Vectors:
        return self._vectors(self.network.encoder.inputs(formulas), formulas.digests())

    def blended(self, signals: Signals) -> Array:
        with inference(self):
            scores: Array = self.blend(self.tensor(signals.stacked())).float().cpu().numpy()
        return scores

    def vectors(self, formulas: Formulas) -> torch.Tensor:
        return self.network.goals(self.network.encoder.encode(formulas))

    @cached_property
    def questions(self) -> Questions:
        common = self.settings.retriever_common
        routine = self.settings.retriever_routine
        return Questions(self.data, np.flatnonzero(~self.data.is_test), common, routine)

    @cached_property
    def known_lemmas(self) -> Array:
        """The sorted digests of the lemmas with an embedding, since names differ by library."""
        is_known = self.questions.wanted[self.examples("train")].sum(axis=0) >= _MIN_USES
        return np.unique(self._digests[self._theorem_rows[is_known]])

    def feature_groups(self) -> Ragged:
        theorems = self.questions.theorems_in(self.proofs("train"))
        formulas = np.unique(self.data.statements[theorems])
        return Ragged.with_lengths(formulas, np.ones_like(formulas))

    def assets(self) -> dict[str, Any]:
        return super().assets() | {"lemmas": self.known_lemmas.tolist()}

    def restore_assets(self, assets: Mapping[str, Any]) -> None:
        super().restore_assets(assets)
        self.known_lemmas = np.array(assets["lemmas"], np.uint64)

    def vocabularies(self) -> dict[str, Sequence[str]]:
        return super().vocabularies() | {"towers.identities": list(map(str, self.known_lemmas))}

    def _ranked(self, batch: ContrastBatch | RankingBatch) -> Iterable[RankingBatch]:
        if isinstance(batch, RankingBatch):
            return [batch]
        return self.rankings(
            shard_batches(batch.proofs, _GOALS_AT_ONCE, Shard(), position=0), "train"
        )

    def _index(self, split: str) -> RetrievalIndex:
        """Returns the split's index, in which no proof of that split's own queries votes.

        The voters are the towers' proofs for train, all of train for validation, and both train and
        validation for test.
        """
        if split not in self._indexes:
            voters = {
                "train": self.examples("train"),
                "validation": self.proofs("train"),
                "test": np.flatnonzero(~self.data.is_test),
            }
            uses = self.questions.uses_in(voters[split])
            self._indexes[split] = RetrievalIndex(self.cut(self.data.statements), uses)
        return self._indexes[split]

    def _vectors(self, inputs: Bags | Ragged, digests: Array) -> Vectors:
        with inference(self):
            encoded = self.network.encoder(inputs)
            parts = self.network.goals(encoded), *self._lemmas(encoded, digests)
        return Vectors(*(part.float().cpu().numpy() for part in parts))

    def _lemmas(self, encoded: torch.Tensor, digests: Array) -> tuple[torch.Tensor, torch.Tensor]:
        return self.network.lemmas(encoded, *map(self.tensor, find(self.known_lemmas, digests)))

    @cached_property
    def _negative_pool(self) -> Array:
        return np.flatnonzero(self.questions.theorems_in(self.examples("train")))

    @cached_property
    def _formulas(self) -> Array:
        """The indices of all goals and theorems. `_inputs` and `_digests` have a row for each."""
        return np.union1d(self.data.statements, self.data.goals)

    @cached_property
    def _theorem_rows(self) -> Array:
        return np.searchsorted(self._formulas, self.data.statements)

    @cached_property
    def _goal_rows(self) -> Array:
        return np.searchsorted(self._formulas, self.data.goals)

    @cached_property
    def _inputs(self) -> Bags | Ragged:
        return self.network.encoder.inputs(self.cut(self._formulas))

    @cached_property
    def _digests(self) -> Array:
        return self.cut(self._formulas).digests()
