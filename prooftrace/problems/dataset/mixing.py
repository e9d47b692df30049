"""Makes problems harder with distractors: other problems, whose premises and hints are mixed in."""

import heapq
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import xxhash

from prooftrace.hol.steps import NONE
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.dataset.splits import theorem_of
from prooftrace.problems.problem import Problem


class MixedProblemSet(ProblemSet):
    """The problems of one file, each with the premises and hints of `count` distractors."""

    def __init__(self, path: Path, count: int) -> None:
        super().__init__(path)
        self.fingerprint = f"{self.fingerprint}+{count}"
        self._count = count
        self._theorems = {name: theorem_of(name) for name in self.entries}

    def distractors(self, name: str) -> list[str]:
        """Returns a fixed choice of other theorems' problems. A small split may have too few.

        They are of the problem's own split, so training sees nothing of a held-out proof.
        """
        own = self._theorems[name]
        others = [n for n in self.names(self.entries[name].split) if self._theorems[n] != own]
        seed = xxhash.xxh64_intdigest(name.encode(errors="replace"))
        return heapq.nsmallest(
            self._count,
            others,
            key=lambda other: xxhash.xxh64_intdigest(other.encode(errors="replace"), seed),
        )

    def __getitem__(self, name: str) -> Problem:
        plain = super().__getitem__
        return mixed(plain(name), [plain(other) for other in self.distractors(name)])


def with_distractors(problems: ProblemSet, count: int) -> ProblemSet:
    return MixedProblemSet(problems.path, count) if count else problems


def mixed(problem: Problem, others: Sequence[Problem]) -> Problem:
    """Returns the problem with the others' premises and hints shuffled in among its own.

    A premise that states the goal, or any step of the recorded proof, is left out.
    """
    derived = set(problem.replay(problem.proof))
    names = dict(zip(problem.premises, problem.premise_names, strict=True))
    for other in others:
        for premise, name in zip(other.premises, other.premise_names, strict=True):
            if premise not in derived and not problem.is_goal(premise):
                names.setdefault(premise, name)
    all_hints = dict.fromkeys(hint for each in (problem, *others) for hint in each.hints)
    shuffler = random.Random(problem.name)  # Unlike shuffle(), random() is alike in every Python.
    premises = sorted(names, key=lambda _: shuffler.random())
    hints = sorted(all_hints, key=lambda _: shuffler.random())

    old_positions = [premises.index(premise) for premise in problem.premises]
    old_positions += range(len(premises), len(premises) + len(problem.proof))
    positions = dict(enumerate(old_positions))
    operands = {old: hints.index(hint) for old, hint in enumerate(problem.hints)} | {NONE: NONE}
    return replace(
        problem,
        premises=premises,
        premise_names=[names[premise] for premise in premises],
        hints=hints,
        proof=[step.renumbered(positions, operands[step.operand]) for step in problem.proof],
    )
