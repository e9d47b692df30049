"""The benchmarks: fixed sets of problems with a fixed search budget. No config changes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import xxhash

from prooftrace.formats.corpus import BUNDLED
from prooftrace.hol.steps import NONE
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.dataset.mixing import with_distractors
from prooftrace.problems.dataset.problem_set import ProblemSet

STEP_FACTOR = 4
"""A search may apply this many times the recorded number of steps..."""
SECONDS = 10.0
"""...within this much CPU time."""


@dataclass(frozen=True)
class Benchmark:
    """The problems whose recorded length lies in one of `bands`. Results are given by band."""

    bands: tuple[range, ...]
    distractors: int = 0
    new_trees_only: bool = False
    """Whether a held-out problem is dropped if a training problem has its tree of rules."""

    def load(
        self, cache: Path, split: str, corpus: Path = BUNDLED, test_filter: Sequence[str] = ()
    ) -> tuple[ProblemSet, list[str]]:
        """Returns the corpus's problems, and the names of this benchmark's in `split`."""
        shortest, longest = self.bands[0][0], self.bands[-1][-1]
        problems = extract(corpus, cache, longest, test_filter)
        names = problems.names(split, shortest)
        if self.new_trees_only:
            names = _without_trained_trees(problems, names)
        return with_distractors(problems, self.distractors), names


_STANDARD_BANDS = range(8, 17), range(17, 33), range(33, 49), range(49, 65)
BENCHMARKS = {
    "standard": Benchmark(_STANDARD_BANDS),
    "long": Benchmark((range(65, 129), range(129, 193), range(193, 257))),
    "hard": Benchmark(_STANDARD_BANDS, distractors=5, new_trees_only=True),
}


def _without_trained_trees(problems: ProblemSet, names: Sequence[str]) -> list[str]:
    subtrees: dict[tuple[int, int, int], int] = {}

    def tree_of(name: str) -> int:
        """Numbers the proof's tree of rules. It ignores terms, and all premises are alike."""
        trees = [NONE] * problems.entries[name].premises
        for rule, left, right, _ in problems.proof_of(name):
            key = (
                rule,
                NONE if left == NONE else trees[left],
                NONE if right == NONE else trees[right],
            )
            trees.append(subtrees.setdefault(key, len(subtrees)))
        return trees[-1]

    trained = set(map(tree_of, problems.names("train")))
    return [n for n in names if problems.entries[n].split == "train" or tree_of(n) not in trained]


def sample(names: Sequence[str], count: int | None) -> list[str]:
    """Returns a fixed pseudo-random sample. A smaller sample is part of a larger one."""
    return sorted(names, key=lambda name: xxhash.xxh64_intdigest(name.encode()))[:count]
