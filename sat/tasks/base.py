"""What the two Tasks share: their data, and how their answers are scored."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from sat.examples import Example, read_examples, read_labelled
from sat.formula import Attempt, Formula, signed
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
    prefix = PREFIX
    data_keys = tuple(RecipeSettings().as_keys())

    _resumed_set: Path | None = None

    @abstractmethod
    def fits(self, formula: Formula) -> bool:
        """Whether it is small enough for the network."""

    @abstractmethod
    def terms(self, batch: Batch) -> dict[str, Loss]:
        """The loss of formulas that all fit."""

    @abstractmethod
    def verdicts(self, formulas: Sequence[Formula]) -> torch.Tensor:
        """The classifier's logit that each is satisfiable."""

    def attempts(self, formulas: Sequence[Formula]) -> Sequence[Attempt | None]:
        """Optional: look for assignments."""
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
        """These need no labels."""
        return ([example] for source in sources for example in read_examples(source))

    def loss(self, batch: Batch) -> dict[str, Loss]:
        read = [example for example in batch if self.fits(example.formula)]
        return self.terms(read) if read else {}

    def classifier_loss(self, logits: torch.Tensor, labels: Sequence[bool | None]) -> Loss:
        wanted = logits.new_tensor(labels)
        total = binary_cross_entropy_with_logits(logits, wanted, reduction="sum")
        return Loss(total, len(labels), groups=["classifier"])

    def measure(self, batch: Batch) -> dict[str, Metric]:
        """For `accuracy`, an assignment that checks overrules the classifier.

        None can check for an unsatisfiable formula, so those are spared the search. A formula that
        is too large counts as answered wrongly.
        """
        read = [example for example in batch if self.fits(example.formula)]
        formulas, labels = compacted(read), [example.label for example in read]
        verdicts = (self.verdicts(formulas) > 0).tolist() if read else []
        right = [verdict == label for verdict, label in zip(verdicts, labels, strict=True)]
        places = [place for place, label in enumerate(labels) if label]
        attempts = zip(places, self.attempts([formulas[place] for place in places]), strict=True)
        solved = {place: found.rounds for place, found in attempts if found and found.is_solution}
        return {
            "formulas": Metric(len(batch)),
            "too_large": Metric(len(batch) - len(read)),
            "accuracy": Metric(sum(right) + sum(not right[place] for place in solved), len(batch)),
            "classifier_accuracy": Metric(sum(right), len(batch)),
            "solved": Metric(len(solved), sum(bool(example.label) for example in batch)),
            "rounds_to_solve": Metric(sum(solved.values()), len(solved)),
        }

    def predict(self, batch: Batch) -> list[dict[str, Any]]:
        return [self._prediction(example) for example in batch]

    def vote(self, members: Sequence[Self], batch: Batch) -> list[dict[str, Any]]:
        """A majority of assignments need not be one. Any member's has been checked."""
        votes = []
        for answers in zip(*(member.predict(batch) for member in members), strict=True):
            found = [each["assignment"] for each in answers if each["assignment"] is not None]
            votes.append(majority(answers) | {"assignment": found[0] if found else None})
        return votes

    def _take_resumed_set(self) -> bool:
        """An older version's run may be on the default folder's set, whatever its recipe."""
        data = self.settings.data
        if not self.resumed_fingerprint or folder_of(data) == data.folder:
            return False
        self._resumed_set = data.folder
        if not self.has_data_of(self.resumed_fingerprint):
            self._resumed_set = None
            self._splits.clear()
        return self._resumed_set is not None

    def _prediction(self, example: Example) -> dict[str, Any]:
        chance = solution = None
        if self.fits(example.formula):
            formula, names = example.formula.compact()
            chance, [found] = self.verdicts([formula]).sigmoid().item(), self.attempts([formula])
            if found and found.is_solution:
                solution = signed(names, found.assignment).tolist()
        return {"file": str(example.path), "satisfiable": chance, "assignment": solution}


def compacted(examples: Sequence[Example]) -> list[Formula]:
    return [example.formula.compact()[0] for example in examples]
