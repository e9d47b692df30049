"""The base of the two SAT Tasks: their data, and how their answers are scored."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from sat.examples import Example, read_examples, read_labelled
from sat.formula import Formula, NetworkAttempt, signed
from sat.generating import folder_of, provide
from sat.settings import CHOICE, PREFIX, RecipeSettings, SatSettings
from utils.errors import InputError
from utils.log import log
from utils.metrics import Metric
from utils.splits import SPLITS
from utils.train.dataset import DatasetTask
from utils.train.ensemble import majority
from utils.train.task import Loss

OwnSettings = TypeVar("OwnSettings", bound=SatSettings)
Batch = list[Example]


class SatTask(DatasetTask[OwnSettings, Batch]):
    """A Task on labelled formulas. A subclass gives a classifier, and perhaps a search."""

    prefix = PREFIX
    data_keys = tuple(RecipeSettings().as_keys())

    _resumed_set: Path | None = None

    @abstractmethod
    def fits(self, formula: Formula) -> bool:
        """Whether the formula is small enough for the network."""

    @abstractmethod
    def loss_terms(self, batch: Batch) -> dict[str, Loss]:
        """Returns the loss of a batch in which every formula fits."""

    @abstractmethod
    def satisfiable_logits(self, formulas: Sequence[Formula]) -> torch.Tensor:
        """Returns the classifier's logit that each formula is satisfiable."""

    def attempts(self, formulas: Sequence[Formula]) -> Sequence[NetworkAttempt | None]:
        """Searches for an assignment to each formula. A model that only classifies gives None."""
        return [None] * len(formulas)

    def prepare(self) -> None:
        CHOICE.require_agreement(self.settings.model, self.name)
        if not self.settings.sources.train_files:
            if self.settings.sources.folds:
                raise InputError(f"folds would part generated pairs; set {PREFIX}_train_files")
            if not self._take_resumed_set():
                provide(self.settings.data, SPLITS)
        if not (examples := self.examples("train")):
            raise InputError(f"{folder_of(self.settings.data)}: holds no folder named train")
        if large := sum(not self.fits(example.formula) for example in examples):
            if large == len(examples):
                raise InputError(f"all {large:,} train formulas are too large for the network")
            log.warning(f"{large:,} train formulas are too large for the network, and are left out")

    def sources(self, split: str) -> Sequence[Path]:
        named = self.settings.sources
        if named.files(split) or named.train_files:
            return named.files(split)
        folder = (self._resumed_set or folder_of(self.settings.data)) / split
        return [folder] if folder.exists() else []

    def read(self, source: Path) -> Sequence[Example]:
        return read_labelled(source)

    def collate(self, examples: list[Any]) -> Batch:
        return examples

    def batches_from(self, sources: Sequence[Path]) -> Iterator[Batch]:
        """Yields a batch for each file. These files need no labels."""
        return ([example] for source in sources for example in read_examples(source))

    def loss(self, batch: Batch) -> dict[str, Loss]:
        fitting = [example for example in batch if self.fits(example.formula)]
        return self.loss_terms(fitting) if fitting else {}

    def classifier_loss(self, logits: torch.Tensor, labels: Sequence[bool | None]) -> Loss:
        targets = logits.new_tensor(labels)
        total = binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        return Loss(total, len(labels), groups=["classifier"])

    def measure(self, batch: Batch) -> dict[str, Metric]:
        """Scores the answers. For `accuracy`, an assignment that checks overrules the classifier.

        None can check for an unsatisfiable formula, so those are spared the search. A formula that
        is too large counts as answered wrongly.
        """
        fitting = [example for example in batch if self.fits(example.formula)]
        formulas = compacted(fitting)
        labels = [example.label for example in fitting]
        guesses = (self.satisfiable_logits(formulas) > 0).tolist() if fitting else []
        right = [guess == label for guess, label in zip(guesses, labels, strict=True)]
        satisfiable = [index for index, label in enumerate(labels) if label]
        attempts = self.attempts([formulas[index] for index in satisfiable])
        solved = {  # the rounds that each took
            index: found.rounds
            for index, found in zip(satisfiable, attempts, strict=True)
            if found and found.is_solution
        }
        return {
            "formulas": Metric(len(batch)),
            "too_large": Metric(len(batch) - len(fitting)),
            "accuracy": Metric(sum(right) + sum(not right[index] for index in solved), len(batch)),
            "classifier_accuracy": Metric(sum(right), len(batch)),
            "solved": Metric(len(solved), sum(bool(example.label) for example in batch)),
            "rounds_to_solve": Metric(sum(solved.values()), len(solved)),
        }

    def predict(self, batch: Batch) -> list[dict[str, Any]]:
        return [self._prediction(example) for example in batch]

    def vote(self, members: Sequence[Self], batch: Batch) -> list[dict[str, Any]]:
        """Takes the first assignment that a member found, since a majority of them may not hold."""
        votes = []
        for answers in zip(*(member.predict(batch) for member in members), strict=True):
            found = [each["assignment"] for each in answers if each["assignment"] is not None]
            votes.append(majority(answers) | {"assignment": found[0] if found else None})
        return votes

    def _take_resumed_set(self) -> bool:
        """Uses the default folder's set, whatever its recipe, if the resumed run was on it.

        The runs of older versions can be. Returns whether it was.
        """
        data = self.settings.data
        if not self.resumed_fingerprint or folder_of(data) == data.folder:
            return False
        self._resumed_set = data.folder
        if not self.has_data_of(self.resumed_fingerprint):
            self._resumed_set = None
            self._splits.clear()
        return self._resumed_set is not None

    def _prediction(self, example: Example) -> dict[str, Any]:
        probability = None
        solution = None
        if self.fits(example.formula):
            formula, names = example.formula.compact()
            probability = self.satisfiable_logits([formula]).sigmoid().item()
            [found] = self.attempts([formula])
            if found and found.is_solution:
                solution = signed(names, found.assignment).tolist()
        return {"file": str(example.path), "satisfiable": probability, "assignment": solution}


def compacted(examples: Sequence[Example]) -> list[Formula]:
    """Returns the examples' formulas without their unused variables."""
    return [example.formula.compact()[0] for example in examples]
