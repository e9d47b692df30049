"""What an evaluation saves: how it was made, and its result for each problem."""

import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field

from prooftrace.hol.steps import Step
from prooftrace.problems.dataset.splits import theorem_of
from prooftrace.search.contract import SearchResult
from utils.files import write_atomically
from utils.results.history import Edit, History
from utils.storage.documents import document_of

FOLDER = "evaluations"
LIBRARY = "library"
"""The benchmark of whole theorems."""
_VERSION = 3
_VERSION_1_WALL_SECONDS = 10.0

Item = TypeVar("Item")


class Outcome(BaseModel):
    """The saved result of the search on one problem."""

    problem: str
    recorded_steps: int = 0  # A whole theorem has none.
    proved: bool
    steps: int  # for a whole theorem, the attempts
    seconds: float
    cpu_seconds: float
    proof: list[Step] | None = None
    timed_out: bool = False
    file: str | None = None  # of a whole theorem
    script: str | None = None  # that HOL Light has replayed, for a whole theorem
    proposer_seconds: float = 0.0  # the part of `cpu_seconds` that a user's proposers took
    error: str | None = None  # if a fault in the prover has ended the search

    @property
    def theorem(self) -> str:
        """The theorem that the problem is, or is a piece of."""
        return self.problem if self.file else theorem_of(self.problem)

    @classmethod
    def of(cls, result: SearchResult, recorded_steps: int) -> Self:
        return cls(**vars(result), recorded_steps=recorded_steps, proved=result.proved)


class Origin(BaseModel):
    """Where a policy comes from."""

    weights: str | None = None  # a path or "shipped"; None for a baseline, or unlearned
    training_steps: int | None = None
    training_cpu_seconds: float | None = None
    config: dict[str, Any] = {}  # that of the training, with the evaluation's search settings
    edits: list[Edit] = []  # of the training's config, before these weights

    @property
    def baseline(self) -> str:
        """Which policy it is, if it has no weights."""
        return str(self.config.get("policy", "random"))

    @property
    def history(self) -> History:
        """The config as it was at the start of training, and its edits."""
        first = self.config | {edit.key: edit.old for edit in reversed(self.edits)}
        return History(first_config=first, edits=self.edits)


class Report(BaseModel):
    """One evaluation, as `prooftrace_eval` saves it in JSON."""

    format: Literal["evaluation"] = "evaluation"
    version: int = _VERSION
    benchmark: str
    split: str
    corpus: str
    data: str  # the fingerprint of the problems
    hinted: bool
    origin: Origin
    outcomes: list[Outcome] = Field(min_length=1)
    missing: dict[str, str] = {}  # why each of these theorems could not be attempted

    def write(self, path: Path) -> None:
        write_atomically(path, self.model_dump_json().encode())

    @classmethod
    def of(cls, content: dict[str, Any], path: Path) -> Self:
        """Returns the report in `content`, the parsed JSON of the file `path`."""
        report = document_of(cls, content, path, "evaluation", _VERSION)
        if report.version == 1:  # Its limit was in wall time, and it did not record the cuts.
            for outcome in report.outcomes:
                is_late = outcome.seconds >= _VERSION_1_WALL_SECONDS
                outcome.timed_out = is_late and not outcome.proved
        return report


def share(outcomes: Sequence[Outcome]) -> float:
    """Returns the share of the problems that were proved."""
    return sum(outcome.proved for outcome in outcomes) / len(outcomes)


def timed_out_count(outcomes: Sequence[Outcome]) -> int:
    return sum(outcome.timed_out for outcome in outcomes)


def by_theorem(named: Iterable[tuple[str, Item]]) -> list[list[Item]]:
    """Groups items that each come with the name of their theorem."""
    groups: dict[str, list[Item]] = {}
    for theorem, item in named:
        groups.setdefault(theorem, []).append(item)
    return list(groups.values())


def mean_over_theorems(outcomes: Sequence[Outcome]) -> float:
    """Returns the mean of each theorem's share proved. A few long proofs give many problems."""
    groups = by_theorem((outcome.theorem, outcome) for outcome in outcomes)
    return statistics.mean(map(share, groups))


def steps_per_second(outcomes: Sequence[Outcome]) -> float:
    """Returns the steps applied for each second of CPU time."""
    seconds = sum(outcome.cpu_seconds for outcome in outcomes)
    return sum(outcome.steps for outcome in outcomes) / seconds


def counts(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """Returns the keys with which the `--json` of every benchmark starts."""
    return {
        "problems": len(outcomes),
        "proved": share(outcomes),
        "proved_count": sum(outcome.proved for outcome in outcomes),
        "timed_out_count": timed_out_count(outcomes),
    }
