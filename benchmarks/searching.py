"""Prints tables that compare searches and settings, for one set of weights.

    python benchmarks/searching.py searches configs/dev.json --limit 200
    python benchmarks/searching.py unseen configs/dev.json --corpus prime.corpus
    python benchmarks/searching.py unhinted configs/dev.json
    python benchmarks/searching.py speed configs/dev.json

Further arguments, such as --load_dir, --split or --benchmark, go to prooftrace_eval.
"""

import time
from collections.abc import Iterator
from pathlib import Path

from rig.evaluating import against, by_length, evaluation
from rig.printing import Row, parser_of, print_table

from prooftrace.commands.data import SCHEMA
from prooftrace.commands.report_text import share_text
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.learn.settings import LmSettings
from prooftrace.problems.benchmarks import BENCHMARKS
from prooftrace.problems.dataset.problem_set import ProblemSet
from prooftrace.problems.dataset.splits import Outlines
from prooftrace.problems.guessing import unhinted
from prooftrace.problems.problem import Problem
from prooftrace.problems.state import ProofState
from prooftrace.problems.teacher import Teacher
from prooftrace.search.report import (
    Outcome,
    Report,
    mean_over_theorems,
    steps_per_second,
    timed_out_count,
)
from prooftrace.search.settings import SEARCHES
from utils.config import Config


class SearchTables:
    """Each public method yields the rows of the table with its name."""

    def __init__(self, config: Path, corpus: str | None, further: list[str]) -> None:
        self._config = config
        self._corpus = corpus
        self._further = further
        self._settings = Config.load(SCHEMA, config).section(LmSettings)

    def searches(self) -> Iterator[Row]:
        costs = "steps applied", "CPU seconds", "cut by time"
        yield "search", "proved", "against best_first (95%)", *costs
        reference: list[Outcome] = []
        for name in SEARCHES:
            outcomes = self._evaluate(f"--set=prooftrace_search_type={name}").outcomes
            gain = against(reference, outcomes) if reference else ""
            steps = sum(o.steps for o in outcomes)
            seconds = sum(o.cpu_seconds for o in outcomes)
            spent = f"{steps:,}", f"{seconds:.0f}", timed_out_count(outcomes)
            yield f"`{name}`", share_text(outcomes), gain, *spent
            reference = reference or outcomes

    def unseen(self) -> Iterator[Row]:
        if self._corpus is None:
            raise SystemExit("unseen needs --corpus")
        core = self._evaluate()
        other = self._evaluate(f"--corpus={self._corpus}", "--split=all")
        outline = Outlines().of
        training = self._problems(core)
        problems = self._problems(other)
        trained = {outline(training[name].goal) for name in training.names("train")}
        new = [o for o in other.outcomes if outline(problems[o.problem].goal) not in trained]
        yield "problems", "proved", "mean over theorems"
        for title, outcomes in (
            (f"the bundled corpus, {core.split} split", core.outcomes),
            (Path(self._corpus).name, other.outcomes),
            ("the same, less any goal that a training problem has", new),
        ):
            yield title, share_text(outcomes), f"{mean_over_theorems(outcomes):.1%}"

    def unhinted(self) -> Iterator[Row]:
        """Compares recorded and guessed hints. The last row is the most that guesses allow."""
        recorded = self._evaluate()
        guessed = self._evaluate("--unhinted")
        benchmark = recorded.benchmark
        problems = self._problems(recorded)
        taught = [
            outcome.model_copy(update={"proved": _is_retraceable(problems[outcome.problem])})
            for outcome in guessed.outcomes
        ]
        yield "hints", "proved", *by_length(taught, benchmark)
        for title, outcomes in (
            ("recorded", recorded.outcomes),
            ("guessed", guessed.outcomes),
            ("guessed, by a policy that knows the recorded proof", taught),
        ):
            yield title, *map(share_text, [outcomes, *by_length(outcomes, benchmark).values()])

    def speed(self) -> Iterator[Row]:
        """Compares a search's speed with the kernel's replay, a yardstick for the machine."""
        report = self._evaluate("--jobs=1")
        outcomes = report.outcomes
        problems = self._problems(report)
        seconds = 0.0
        with no_cycle_collection():
            for problem in (problems[outcome.problem] for outcome in outcomes):
                started = time.process_time()
                problem.replay(problem.proof)
                seconds += time.process_time() - started
        replayed = sum(outcome.recorded_steps for outcome in outcomes) / seconds
        searched = steps_per_second(outcomes)
        yield "benchmark", "proved", "applied steps a second", "an applied step, in replayed steps"
        yield report.benchmark, share_text(outcomes), f"{searched:,.0f}", round(replayed / searched)

    def _evaluate(self, *arguments: str) -> Report:
        return evaluation(*self._further, *arguments, config=self._config)

    def _problems(self, report: Report) -> ProblemSet:
        cache = self._settings.data.cache(self._settings.run.run_dir)
        return BENCHMARKS[report.benchmark].load(cache, report.split, Path(report.corpus))[0]


def _is_retraceable(problem: Problem) -> bool:
    state = ProofState(unhinted(problem))
    teacher = Teacher(problem, problem.proof)
    while right := teacher.right_candidates(state, teacher.missing(state)):
        state.apply(state.candidates[right[0]].step)
    return state.proved


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("table", choices=["searches", "unseen", "unhinted", "speed"])
    parser.add_argument("config", type=Path)
    parser.add_argument("--corpus", help="for unseen: a recording of files outside the core")
    arguments, further = parser.parse_known_args()
    benchmarks = SearchTables(arguments.config, arguments.corpus, further)
    print_table(getattr(benchmarks, arguments.table)())


if __name__ == "__main__":
    main()
