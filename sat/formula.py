"""A formula in conjunctive normal form, and the check of an assignment."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Formula:
    """A CNF formula. An assignment to it is an array of booleans, with variable 1 first."""

    variables: int  # as declared: some may not occur
    literals: Array  # clause after clause, signed and counted from 1
    widths: Array  # the number of literals in each clause

    @classmethod
    def of(cls, variables: int, clauses: Sequence[Sequence[int]]) -> "Formula":
        literals = np.fromiter(itertools.chain.from_iterable(clauses), np.int32)
        return cls(variables, literals, np.fromiter(map(len, clauses), np.int32))

    @property
    def size(self) -> int:
        return len(self.literals) + len(self.widths)

    def clauses(self) -> Iterator[list[int]]:
        for start, end in itertools.pairwise([0, *self.widths.cumsum().tolist()]):
            yield self.literals[start:end].tolist()

    def owners(self) -> Array:
        """Returns the index of the clause that each literal is in."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    def is_satisfied_by(self, assignment: Array) -> bool:
        is_true = assignment[np.abs(self.literals) - 1] == (self.literals > 0)
        return bool(np.bincount(self.owners()[is_true], minlength=len(self.widths)).all())

    def compact(self) -> tuple["Formula", Array]:
        """Returns the formula without unused variables, and the old number of each variable."""
        names, indices = np.unique(np.abs(self.literals), return_inverse=True)
        literals = (np.sign(self.literals) * (indices + 1)).astype(np.int32)
        return Formula(len(names), literals, self.widths), names


class NetworkAttempt(NamedTuple):
    """The result of a network's search for an assignment."""

    assignment: Array  # the one that left the fewest clauses unsatisfied
    is_solution: bool
    rounds: int


def signed(names: Array, assignment: Array) -> Array:
    """Returns the literals that an assignment makes true, given the variables' numbers."""
    return np.where(assignment, names, -names)
