"""Measures the search beside a fixed schedule, and with each of its parts left out.

    python benchmarks/hammer.py validation runs/ablations [VARIANT...] [--first N]

The goals are a split of the library benchmark, or those of a file GOALS.jsonl. Each has 5 s of CPU
time. For a split, the folder gets a report of each variant, for prooftrace_compare. For a file, it
keeps the outcomes, so after a change to the search name a new one.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from prooftrace.commands.weights import ChosenPolicy
from prooftrace.hammer.api.proposer import Proposers
from prooftrace.hammer.batch import GoalBatch, read_goals
from prooftrace.hammer.benchmark.attempts import Contender
from prooftrace.hammer.benchmark.files import BenchmarkFile
from prooftrace.hammer.benchmark.journal import environment
from prooftrace.hammer.benchmark.splits import LISTED_SPLITS, listed_theorems
from prooftrace.hammer.guide import HammerTuning
from prooftrace.hammer.learning.networks import LearnedPolicy
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.proofs import script_of
from prooftrace.hammer.prover import Hammer, HammerResult, StatedGoal
from prooftrace.hammer.search import TacticSearch
from prooftrace.hammer.tactics import Z3_KINDS
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.session import Limit
from prooftrace.hol_light.sources import Source
from prooftrace.search.report import LIBRARY, Origin, Report
from utils.cores import usable_cores
from utils.log import start_logging

SECONDS = 5.0
LONGER_SECONDS = 30.0
PROCEDURES = [
    *(f"{name}_TAC" for name in ("NUMBER", "INTEGER", "ARITH", "REAL_ARITH", "INT_ARITH")),
    *(f"CONV_TAC {name}" for name in ("NUM_RING", "INT_RING", "REAL_FIELD")),
    "SET_TAC[]",
    "MESON_TAC[]",
]


class WithoutZ3(LemmaIndex):
    """Offers no question to Z3, so that there is no unsat-core premise selection."""

    def offers(self, kind: str) -> bool:
        return kind not in Z3_KINDS and super().offers(kind)


class Schedule(Hammer):
    """A baseline with no search: each procedure, then the simplifier and MESON with more and more
    lemmas."""

    def prove(
        self, stated: StatedGoal, budget: HammerBudget, *_: object, **__: object
    ) -> HammerResult:
        search = TacticSearch(stated.goal, self.index, self.policy, self.tuning)  # stays empty
        spent = 0.0
        with self.connect() as session:
            for tactic, seconds in self._tactics(stated.goal, budget.seconds):
                script = script_of(stated.quotation or "", tactic)
                limit = Limit.only(min(seconds, budget.seconds - spent))
                reply = session.attempt("replay", limit, stated.goal.packed, script)
                spent += reply.seconds
                if reply.is_closed or spent >= budget.seconds:
                    return HammerResult(search, spent, script=script if reply.is_closed else None)
        return HammerResult(search, spent)

    def _tactics(self, goal: Goal, seconds: float) -> Iterator[tuple[str, float]]:
        """Yields each tactic with its share of the seconds."""
        yield from ((procedure, seconds / 12) for procedure in PROCEDURES)
        order = np.argsort(-self.index.retrieve(goal)[0], kind="stable")
        for count in (4, 8, 16, 32):
            lemmas = "; ".join(self.index.lemmas[position].name for position in order[:count])
            yield f"SIMP_TAC[{lemmas}]", seconds / 25
            yield f"MESON_TAC[{lemmas}]", seconds / 5


def from_authors_only(whole: Hammer) -> Hammer:
    """Keeps the ranker and the recalled steps, and nothing that WRK's searches have taught."""
    assert isinstance(whole.policy, LearnedPolicy)
    weights = {
        name: {part: array * (name == "lemmas") for part, array in own.items()}
        for name, own in whole.policy.weights.items()
    }
    return replace(whole, policy=LearnedPolicy(weights))


def without_z3(whole: Hammer) -> Hammer:
    index = WithoutZ3(whole.index.statements, steps=whole.index.steps)
    return replace(whole, index=index.steered(whole.index.steering))


VARIANTS: dict[str, Callable[[Hammer], Hammer]] = {
    "whole": lambda whole: whole,
    "authors_only": from_authors_only,
    "no_recall": lambda whole: replace(whole, index=whole.index.without_proofs()),
    "schedule": lambda whole: Schedule(whole.connect, whole.index, HammerPolicy()),
    "one_tactic": lambda whole: replace(whole, tuning=HammerTuning(max_depth=1)),
    "no_z3": without_z3,
    "longer": lambda whole: whole,
}


def proved_of_split(options: argparse.Namespace, chosen: ChosenPolicy, variant: str) -> set[str]:
    """Runs a variant on the library benchmark, and saves its report."""
    hol_light = Installation.find()
    contender = Contender(chosen.policy, Proposers(), seconds_of(variant), vary=VARIANTS[variant])
    setting = {
        "variant": variant,
        "variants": Source(Path(__file__)).digest(),
        "seconds": contender.seconds,
        "weights": chosen.digest,
        **environment(hol_light),
    }
    outcomes = []
    missing: dict[str, str] = {}
    for label, listed in listed_theorems(options.goals).items():
        names = listed[: options.first]
        file = BenchmarkFile(hol_light.folder / label, label, setting)
        file.attempt(names, contender, options.jobs, lambda _: None)
        outcomes += file.outcomes(names)
        missing |= file.missing(names)
    report = Report(
        benchmark=LIBRARY,
        split=options.goals,
        corpus="",
        data=LIBRARY,
        hinted=False,
        origin=Origin(weights=str(chosen.path), config=setting),
        outcomes=outcomes,
        missing=missing,
    )
    options.folder.mkdir(parents=True, exist_ok=True)
    report.write(options.folder / f"{variant}.json")
    return {outcome.problem for outcome in outcomes if outcome.proved}


def proved_of_file(options: argparse.Namespace, chosen: ChosenPolicy, variant: str) -> set[str]:
    """Runs a variant on a file of goals, each over the core."""
    entries = read_goals(Path(options.goals))[: options.first]
    whole = Hammer.on(Resident().connect, chosen.policy)
    hammer = VARIANTS[variant](whole)
    seconds = seconds_of(variant)
    # A search does not know its budget, so what it proves in 5 s it proves in 30 too.
    subfolder = f"{'whole' if hammer is whole else variant}-{chosen.digest}"
    budget = HammerBudget(seconds, pruning=hammer is whole)
    results = GoalBatch(hammer, budget, options.folder / subfolder).run(entries, options.jobs)
    return {
        result.entry.name
        for result in results
        if result.outcome.script and result.outcome.seconds <= seconds
    }


def seconds_of(variant: str) -> float:
    return LONGER_SECONDS if variant == "longer" else SECONDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goals", help=f"{' or '.join(LISTED_SPLITS)}, or a file of goals")
    parser.add_argument("folder", type=Path)
    parser.add_argument("variants", nargs="*", metavar="VARIANT", help=" ".join(VARIANTS))
    parser.add_argument("--weights", type=Path, help="of the Task hammer; by default the shipped")
    parser.add_argument("--first", type=int, metavar="N", help="only the first N of each file")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    options = parser.parse_args()
    if unknown := set(options.variants) - VARIANTS.keys():
        parser.error(f"no variant is named {unknown.pop()}")
    start_logging()
    chosen = ChosenPolicy.of(options.weights)
    run = proved_of_split if options.goals in LISTED_SPLITS else proved_of_file
    proved = {name: run(options, chosen, name) for name in options.variants or VARIANTS}
    first = next(iter(proved))
    print(f"| variant | proved | of those, not by `{first}` |\n| --- | --- | --- |")
    for name, goals in proved.items():
        print(f"| {name} | {len(goals)} | {len(goals - proved[first])} |")


if __name__ == "__main__":
    main()
