"""How WRK searches, and with what budget TST scores."""

from typing import Literal

from prooftrace.search.best_first import best_first
from prooftrace.search.contract import Strategy
from utils.config import Settings, fixed, live

_STRATEGIES: dict[str, Strategy] = {"best_first": best_first}


class SearchSettings(Settings):
    prefix = "prooftrace_search_"

    type: Literal["best_first"] = live("best_first", "The strategy.")
    depth: int = live(256, "The most steps that WRK applies to one problem.", ge=1)
    step_factor: float = live(1.5, "WRK also stops at this many times the recorded steps.", gt=0)

    @property
    def strategy(self) -> Strategy:
        return _STRATEGIES[self.type]


class EvalSettings(Settings):
    prefix = "prooftrace_eval_"

    problem_count: int = fixed(100, "How many validation problems TST tries.", ge=1)
    step_factor: float = fixed(2.0, "It applies at most this many times the recorded steps.", gt=0)
    seconds: float = fixed(10.0, "Its time for one problem; none under `--serial`.", gt=0)
