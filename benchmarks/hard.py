"""Compares baselines, algorithms and searches on the hard benchmark.

    python benchmarks/hard.py runs/hard
    python benchmarks/hard.py runs/hard --split validation --limit 40 --mixes 3 4 5 6

Each algorithm goes on from the shipped policy with configs/hard.json, in one process, for the same
CPU time. Its last weights are scored. Started again, it makes only what the folder lacks.
With --mixes it trains nothing, and scores the shipped policy with so many distractors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import sched_getaffinity
from pathlib import Path

import torch
from rig.evaluating import against, evaluation, places
from rig.printing import Row, parser_of, print_table
from rig.trials import Trial

from prooftrace.algorithms import ALGORITHMS
from prooftrace.commands.report_text import share_text
from prooftrace.learn.settings import SHIPPED
from prooftrace.learn.trained import prover_of
from prooftrace.problems.benchmarks import BENCHMARKS, SECONDS, STEP_FACTOR, sample
from prooftrace.search.best_first import BestFirst
from prooftrace.search.contract import Budget
from prooftrace.search.report import Outcome, mean_over_theorems, timed_out_count
from prooftrace.search.settings import SEARCHES
from utils.train.checkpoint import Checkpoint, find_checkpoint

SCORES = "proved", "mean over theorems", "CPU seconds of search", "cut by time"


def scores(found: Sequence[Outcome]) -> Row:
    seconds = f"{sum(outcome.cpu_seconds for outcome in found):.0f}"
    return share_text(found), f"{mean_over_theorems(found):.1%}", seconds, timed_out_count(found)


class HardTables:
    """The runs and the evaluations of one folder."""

    def __init__(self, folder: Path, minutes: float, split: str, limit: int) -> None:
        self._folder = folder
        self._minutes = minutes
        self._split = split
        self._limit = limit

    def trained(self, algorithm: str) -> Path:
        folder = self._folder / algorithm
        trial = Trial(folder, algorithm, "hard.json", 0, SHIPPED, self._minutes, acks=None)
        trial.train(max(sched_getaffinity(0)))
        return trial.last_weights

    def mixes(self, counts: Sequence[int]) -> Iterator[Row]:
        torch.set_num_threads(1)
        policy = prover_of(ALGORITHMS, *find_checkpoint(SHIPPED)).follow
        yield "distractors", *SCORES
        for count in counts:
            benchmark = replace(BENCHMARKS["hard"], distractors=count)
            problems, names = benchmark.load(self._folder / "problems", self._split)
            found = []
            for problem in map(problems.__getitem__, sample(names, self._limit)):
                budget = Budget(STEP_FACTOR * len(problem.proof), SECONDS)
                found.append(Outcome.of(BestFirst()(problem, policy, budget), len(problem.proof)))
            yield count, *scores(found)

    def policies(self) -> Iterator[Row]:
        yield "policy", "training steps", *SCORES, "against the shipped one", "against `lm`"
        shipped = self._evaluate("shipped", f"--load_dir={SHIPPED}")
        for name in ("random", "heuristic"):
            found = self._evaluate(name, f"--policy={name}")
            yield name, "", *scores(found), against(shipped, found), ""
        yield "shipped", "", *scores(shipped), "", ""
        imitation = self._outcomes("lm")
        for name in ALGORITHMS:
            found = self._outcomes(name)
            steps = Checkpoint.read(self.trained(name)).steps
            to_lm = "" if name == "lm" else against(imitation, found)
            yield f"`{name}`", f"{steps:,}", *scores(found), against(shipped, found), to_lm

    def searches(self) -> Iterator[Row]:
        yield "search, with `lm`'s weights", *SCORES, "against `best_first`"
        reference = self._outcomes("lm")
        for name in SEARCHES:
            if name != "random":  # It asks no policy, so it is the first row of the other table.
                found = self._outcomes("lm", name)
                gain = "" if name == "best_first" else against(reference, found)
                yield f"`{name}`", *scores(found), gain

    def _outcomes(self, algorithm: str, search: str = "best_first") -> list[Outcome]:
        flags = f"--load_dir={self.trained(algorithm)}", f"--set=prooftrace_search_type={search}"
        return self._evaluate(f"{algorithm}-{search}", *flags)

    def _evaluate(self, name: str, *flags: str) -> list[Outcome]:
        which = "--benchmark=hard", f"--split={self._split}", f"--limit={self._limit}", "--jobs=1"
        kept = self._folder / f"{name}-{self._split}-{self._limit}.json"
        return evaluation(*places(self._folder), *which, *flags, kept=kept).outcomes


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("folder", type=Path, help="for the runs")
    parser.add_argument("--minutes", type=float, default=1.5, help="of CPU time, for each run")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--limit", type=int, default=100, help="problems in the fixed sample")
    parser.add_argument("--mixes", type=int, nargs="+", metavar="COUNT", help="of distractors")
    options = parser.parse_args()
    tables = HardTables(options.folder, options.minutes, options.split, options.limit)
    if options.mixes:
        print_table(tables.mixes(options.mixes))
    else:
        print_table(tables.policies())
        print_table(tables.searches())


if __name__ == "__main__":
    main()
