"""The file of a saved search. It is all text and numbers, so reading it needs no HOL Light."""

import re
from pathlib import Path
from typing import Literal, Self

import xxhash
from pydantic import BaseModel, model_validator

from utils.storage.documents import document_of
from utils.storage.envelope import Format

FORMAT = Format("saved search", 1, compression=3)
SUFFIX = ".search"
FOLDER = "searches"

_MAX_NAME_LENGTH = 80

AttemptOutcome = Literal["progress", "no progress", "failed", "stopped", "crashed"]


class SavedGoal(BaseModel):
    """A goal, whose terms are indices into the search's `terms`."""

    conclusion: int
    assumptions: list[int]  # the oldest first


class SavedSubgoal(SavedGoal):
    """An OR node of the search."""

    proved: bool


class SavedAttempt(BaseModel):
    """An AND node of the search: one tactic that was run, or one question to Z3."""

    subgoal: int
    kind: str
    tactic: str  # For a question to Z3, the lemmas that it was offered.
    asks_z3: bool
    prior: float
    cost: float  # the effort that it was expected to take
    effort: float  # that it took
    outcome: AttemptOutcome
    subgoals: list[int]  # that it left. Progress with none has closed the subgoal.
    in_proof: bool


class AuthorStep(SavedGoal):
    """One tactic of the author's proof, with the goal that it was applied to."""

    tactic: str
    parent: int | None  # an earlier step


class AuthorProof(BaseModel):
    """The proof that a theorem has in its library."""

    name: str
    file: str
    line: int
    steps: list[AuthorStep]  # in preorder


class SavedSearch(BaseModel):
    """One search for a whole theorem. The first subgoal is the goal itself."""

    name: str  # of the theorem, if it has one
    outcome: Literal["proved", "false", "not proved"]
    script: str | None
    seconds: float  # of CPU
    terms: list[str]
    subgoals: list[SavedSubgoal]
    attempts: list[SavedAttempt]  # in the order of their results
    author: AuthorProof | None = None

    @model_validator(mode="after")
    def _refers_to_itself(self) -> Self:
        steps = self.author.steps if self.author else []
        goals = [*self.subgoals, *steps]
        terms = {term for goal in goals for term in (goal.conclusion, *goal.assumptions)}
        subgoals = {0}.union(*([each.subgoal, *each.subgoals] for each in self.attempts))
        if not (
            terms.issubset(range(len(self.terms)))
            and subgoals.issubset(range(len(self.subgoals)))
            and all(step.parent in range(index) for index, step in enumerate(steps) if index)
        ):
            raise ValueError("it refers to a term, a subgoal or a step that it lacks")
        return self

    def write(self, folder: Path) -> Path:
        """Writes the search into a folder, beside any others, and returns its path."""
        folder.mkdir(parents=True, exist_ok=True)
        path = folder / file_name(self.name, len(self.attempts), self.seconds)
        FORMAT.write(path, self.model_dump(), {})
        return path

    @classmethod
    def read(cls, path: Path) -> Self:
        return document_of(cls, FORMAT.read(path).header, path, FORMAT.name, FORMAT.version)


def file_name(name: str, attempts: int, seconds: float) -> str:
    """Returns the name of a search's file. An evaluation's outcome has all three values.

    Two searches for one theorem get different names, so an outcome never leads to another's search.
    """
    digest = xxhash.xxh3_64_hexdigest(ascii((name, attempts, seconds)).encode())
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", name)[-_MAX_NAME_LENGTH:].strip("-") or "goal"
    return f"{readable}-{digest}{SUFFIX}"
