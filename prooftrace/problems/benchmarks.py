"""The benchmarks: fixed sets of problems with a fixed search budget. No config changes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import xxhash

from prooftrace.formats.corpus import BUNDLED
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.dataset.problem_set import ProblemSet

STEP_FACTOR = 4
"""A search may apply this many times the recorded number of steps..."""
SECONDS = 10.0
"""...within this much CPU time."""


@dataclass(frozen=True)
class Benchmark:
    """The problems whose recorded length lies in one of `bands`. Results are given by band."""

    bands: tuple[range, ...]

    def load(
        self, cache: Path, split: str, corpus: Path = BUNDLED, test_filter: Sequence[str] = ()
    ) -> tuple[ProblemSet, list[str]]:
        """Returns the corpus's problems, and the names of this benchmark's in `split`."""
        shortest, longest = self.bands[0][0], self.bands[-1][-1]
        problems = extract(corpus, cache, longest, test_filter)
        return problems, problems.names(split, shortest)


BENCHMARKS = {
    "standard": Benchmark((range(8, 17), range(17, 33), range(33, 49), range(49, 65))),
    "long": Benchmark((range(65, 129), range(129, 193), range(193, 257))),
}


def sample(names: Sequence[str], count: int | None) -> list[str]:
    """Returns a fixed pseudo-random sample. A smaller sample is part of a larger one."""
    return sorted(names, key=lambda name: xxhash.xxh64_intdigest(name.encode()))[:count]
