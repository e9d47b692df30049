"""The table of searches, and the settings by which WRK searches and TST scores."""

import functools
import inspect
import math
from typing import Annotated

from pydantic import AfterValidator

from prooftrace.problems.problem import Problem
from prooftrace.search.beam import Beam
from prooftrace.search.best_first import BestFirst
from prooftrace.search.contract import Strategy
from prooftrace.search.mcts import Mcts
from prooftrace.search.particles import Particles
from prooftrace.search.sample import Sample
from prooftrace.search.search import Search
from prooftrace.search.tuning import Tuning
from prooftrace.search.uniform import Uniform
from utils.config import NAMES_CODE, Settings, fixed, live
from utils.errors import InputError
from utils.loading import load_class

SEARCHES: dict[str, type[Search]] = {
    "best_first": BestFirst,
    "beam": Beam,
    "sample": Sample,
    "mcts": Mcts,
    "particles": Particles,
    "random": Uniform,
}
_CHOICES = f"{', '.join(SEARCHES)}, or your own FILE.py:CLASS"


@functools.cache
def _search_class(name: str) -> type[Search]:
    found = SEARCHES.get(name) or load_class(name, Search)  # type: ignore[type-abstract]
    if inspect.isabstract(found):
        raise InputError(f"{name}: a Search must define explore")
    return found


def _loadable(name: str) -> str:
    """Loads the search now, so that a bad live edit is refused before WRK meets it."""
    if name not in SEARCHES and ":" not in name:
        raise ValueError(f"should be {_CHOICES}")
    _search_class(name)
    return name


class SearchSettings(Settings):
    """Which search WRK and `prooftrace_eval` use, and WRK's budget."""

    prefix = "prooftrace_search_"

    type: Annotated[str, AfterValidator(_loadable), NAMES_CODE] = live(
        "best_first", f"The search of WRK and prooftrace_eval: {_CHOICES}."
    )
    depth: int = live(256, "The most steps that WRK applies to one problem.", ge=1)
    step_factor: float = live(1.5, "WRK also stops at this many times the recorded steps.", gt=0)
    tuning: Tuning = Tuning()

    def steps_for(self, problem: Problem) -> int:
        """Returns WRK's budget of steps for this problem."""
        return min(self.depth, math.ceil(self.step_factor * len(problem.proof)))

    def seeded(self, seed: int) -> Strategy:
        return _search_class(self.type)(self.tuning, seed)


class EvalSettings(Settings):
    """How many validation problems TST tries, and its budget for each."""

    prefix = "prooftrace_eval_"

    problem_count: int = fixed(100, "How many validation problems TST tries.", ge=1)
    step_factor: float = fixed(2.0, "It applies at most this many times the recorded steps.", gt=0)
    seconds: float = fixed(10.0, "Its CPU time for one problem; none under `--serial`.", gt=0)
