"""A proof attempt as a sequence of tokens: the goal, the hints, the premises, then the steps."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.hol.kernel import Sequent, Theorem
from prooftrace.hol.steps import NONE, Operand, Rule, Step, Substitution
from prooftrace.hol.terms import Term, sides, subterms
from prooftrace.hol.types import Type
from prooftrace.problems.problem import Problem
from prooftrace.problems.term_index import leaf_name

_GOAL, _PREMISE, _TERM, _SUBSTITUTION, _TYPE_SUBSTITUTION, KINDS = range(len(Rule), len(Rule) + 6)
ROLES = 4
"""The roles of a token's parts: a conclusion or a term, a left side, a right side, a hypothesis.

In a substitution, the variables are the left sides and their replacements the right sides.
"""
_HYPOTHESIS = 3


class Transcript(NamedTuple):
    """One proof attempt as arrays of integers, which a Reader embeds."""

    steps: np.ndarray  # [tokens, 3]: the rule or another kind, and the tokens of two inputs
    parts: np.ndarray  # [parts, 3]: the token, the role, and a number for the term or type
    nodes: np.ndarray  # [nodes, 3]: the TermGraph that those numbers refer to, if any


def token_count(problem: Problem, steps: int) -> int:
    """Returns the length of the problem's transcript after this many steps."""
    return 1 + len(problem.hints) + len(problem.premises) + steps


def pointers_of(problem: Problem, steps: Sequence[Step]) -> np.ndarray:
    """Returns each step's rule, and the tokens of its left and right: [steps, 3].

    A hint takes the right's place. A step that takes no theorem has the goal as its left.
    """
    first = 1 + len(problem.hints)
    rows = [
        (rule, 0 if left == NONE else first + left, 1 + hint if right == NONE else first + right)
        for rule, left, right, hint in steps
    ]
    return np.array(rows, np.int64).reshape(-1, 3)


def transcribe(
    problem: Problem,
    steps: Sequence[Step],
    derived: Sequence[Theorem],
    number: Callable[[Term | Type], int],
    start: int = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns a Transcript's `steps` and `parts` from the token `start`, which is 0 or a step's."""
    kinds = []
    contents = []
    if start == 0:
        kinds = [_GOAL, *map(_kind_of, problem.hints), *[_PREMISE] * len(problem.premises)]
        contents = [_of_sequent(problem.goal), *map(_of_hint, problem.hints)]
        contents += map(_of_sequent, problem.premises)
    done = max(0, start - token_count(problem, 0))
    contents += map(_of_sequent, derived[done:])
    given = np.array([(kind, 0, 0) for kind in kinds], np.int64).reshape(-1, 3)
    parts = [
        (token, role, number(part))
        for token, content in enumerate(contents)
        for role, part in content
    ]
    return (
        np.concatenate([given, pointers_of(problem, steps[done:])]),
        np.array(parts, np.int64).reshape(-1, 3),
    )


def _kind_of(hint: Operand) -> int:
    if isinstance(hint, Term):
        return _TERM
    return _SUBSTITUTION if isinstance(hint, Substitution) else _TYPE_SUBSTITUTION


def _of_sequent(sequent: Sequent | Theorem) -> list[tuple[int, Term | Type]]:
    hypotheses, conclusion = sequent
    assumed = sorted(hypotheses, key=_sort_key)
    return [
        *enumerate((conclusion, *(sides(conclusion) or ()))),
        *((_HYPOTHESIS, term) for term in assumed),
    ]


def _of_hint(hint: Operand) -> list[tuple[int, Term | Type]]:
    if isinstance(hint, Term):
        return [(0, hint)]
    pairs: Iterable[Sequence[Term | Type]] = hint.items()
    return [(role, part) for pair in pairs for role, part in enumerate(pair, 1)]


@functools.lru_cache(maxsize=256)
def _sort_key(term: Term) -> list[str]:
    """Orders hypotheses. A set's own order differs between processes, and so would the sums."""
    return [leaf_name(part) for part in subterms(term)]
