"""The base of the two premisers: batches of steps with their conjectures, and their metrics."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch.nn import functional

from th2vec.formulas import Formulas
from th2vec.ragged import Array
from th2vec.tasks.base import OwnSettings, Th2vecTask
from th2vec.vocabulary import UNKNOWN
from utils.metrics import Metric
from utils.train.task import Loss

_RUN_LENGTH = 4  # steps of one proof that stay together, and share the cost of their conjecture


@dataclass(frozen=True)
class StepBatch:
    """Proof steps with their labels. Steps of one proof share an entry of `conjectures`."""

    steps: Formulas
    conjectures: Formulas
    conjecture_of: Array  # each step's index into `conjectures`
    useful: torch.Tensor
    unseen: torch.Tensor  # whether no step of train has its line of tokens
    cut_short: int  # how many of the steps were truncated


class UsefulnessTask(Th2vecTask[OwnSettings, StepBatch]):
    """A binary classifier of whether a step is useful in the proof of a conjecture."""

    score = "accuracy"

    @abstractmethod
    def logits(self, batch: StepBatch) -> dict[str, torch.Tensor]:
        """Returns each head's logits, by the prefix of its metrics. The main head's is empty."""

    def groups_of(self, head: str) -> Sequence[str] | None:
        """Returns the parameter groups that a head's loss trains, or None for all."""
        return None

    def loss(self, batch: StepBatch) -> dict[str, Loss]:
        terms = {}
        count = len(batch.useful)
        for head, logits in self.logits(batch).items():
            total = functional.binary_cross_entropy_with_logits(
                logits, batch.useful.to(logits), reduction="sum"
            )
            is_correct = (logits > 0) == batch.useful
            terms[f"{head}entropy"] = Loss(total, count, groups=self.groups_of(head))
            terms[f"{head}accuracy"] = Loss(is_correct.sum(), count, groups=())
            if unseen := int(batch.unseen.sum()):
                terms[f"{head}accuracy_unseen"] = Loss(
                    is_correct[batch.unseen].sum(), unseen, groups=()
                )
        return terms

    def measure(self, batch: StepBatch) -> dict[str, Metric]:
        tokens = self.vocabulary.numbered(batch.steps).values
        return {
            "examples": Metric(len(batch.useful)),
            "unseen": Metric(int(batch.unseen.sum()), len(batch.useful)),
            "cut_short": Metric(batch.cut_short),
            "unknown_tokens": Metric(int((tokens == UNKNOWN).sum()), len(tokens)),
        }

    def predict(self, batch: StepBatch) -> torch.Tensor:
        return self.logits(batch)[""].float().sigmoid()

    def examples(self, split: str) -> Array:
        return self.data.steps.indices(self.proofs(split))

    def shuffled(self, examples: Array, generator: np.random.Generator) -> Array:
        """Shuffles the steps within each proof, and then short runs of them among all proofs."""
        by_proof = examples[np.argsort(self._owners[examples] + generator.random(len(examples)))]
        runs = generator.permutation(len(examples) // _RUN_LENGTH + 1)
        indices = (runs[:, None] * _RUN_LENGTH + np.arange(_RUN_LENGTH)).ravel()
        order: Array = by_proof[indices[indices < len(examples)]]
        return order

    def collate(self, examples: Array, split: str) -> StepBatch:
        data = self.data
        formulas = data.steps.values[examples]
        goals, goal_of = np.unique(data.goals[self._owners[examples]], return_inverse=True)
        steps = self.cut(formulas)
        offsets = data.formulas.rows.offsets
        unseen = np.zeros(len(examples), bool) if split == "train" else self._unseen[examples]
        cut_short = int((offsets[formulas + 1] - offsets[formulas] > steps.rows.lengths).sum())
        useful = self.tensor(data.useful[examples])
        return StepBatch(steps, self.cut(goals), goal_of, useful, self.tensor(unseen), cut_short)

    @cached_property
    def _owners(self) -> Array:
        return self.data.steps.owners

    @cached_property
    def _unseen(self) -> Array:
        """Whether each step's line is in no earlier split, of train, validation and test."""
        _, line_of = np.unique(self.data.lines, return_inverse=True)
        lines = line_of[self.data.steps.values]
        is_seen = np.zeros(len(line_of), bool)
        unseen = np.zeros(len(lines), bool)
        for steps in map(self.examples, ("train", "validation", "test")):
            unseen[steps] = ~is_seen[lines[steps]]
            is_seen[lines[steps]] = True
        return unseen
