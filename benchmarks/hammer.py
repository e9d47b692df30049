"""Proves goals from their statements, beside a fixed schedule and with each part left out.

    python benchmarks/hammer.py GOALS.jsonl runs/hammer_benchmark [VARIANT...]

Each goal has 5 s of CPU time. A run that is stopped goes on where it was, so after a change to
the search name a new folder.
"""

import argparse
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from prooftrace.hammer.batch import GoalBatch, read_goals
from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.policy import HammerPolicy
from prooftrace.hammer.proofs import script_of
from prooftrace.hammer.prover import Hammer, HammerResult, StatedGoal
from prooftrace.hammer.search import HammerTuning, TacticSearch
from prooftrace.hammer.tactics import Z3_KINDS
from prooftrace.hammer.workers import HammerBudget
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.session import Limit
from th2vec.ragged import Array
from th2vec.retrieval.index import Signals
from utils.cores import usable_cores
from utils.log import start_logging
from utils.storage.envelope import peek_checksum

SECONDS = 5.0
LONGER_SECONDS = 30.0
PROCEDURES = [
    *(f"{name}_TAC" for name in ("NUMBER", "INTEGER", "ARITH", "REAL_ARITH", "INT_ARITH")),
    *(f"CONV_TAC {name}" for name in ("NUM_RING", "INT_RING", "REAL_FIELD")),
    "SET_TAC[]",
    "MESON_TAC[]",
]


class ByOverlap(LemmaIndex):
    """Ranks by the constants that a lemma shares with the goal, the rare ones weighing most."""

    def retrieve(self, goal: Goal) -> tuple[Array, Array]:
        _, signals = super().retrieve(goal)
        cosines = signals[:, Signals._fields.index("constants")]
        return 2 * cosines, np.zeros_like(signals)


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


def overlapping(whole: Hammer) -> LemmaIndex:
    return ByOverlap(whole.index.statements)


VARIANTS: dict[str, Callable[[Hammer], Hammer]] = {
    "whole": lambda whole: whole,
    "schedule": lambda whole: Schedule(whole.connect, overlapping(whole), HammerPolicy()),
    "overlap": lambda whole: replace(whole, index=overlapping(whole)),
    "one_tactic": lambda whole: replace(whole, tuning=HammerTuning(max_depth=1)),
    "no_z3": lambda whole: replace(whole, index=WithoutZ3(whole.index.statements)),
    "longer": lambda whole: whole,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("goals", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("variants", nargs="*", metavar="VARIANT", help=" ".join(VARIANTS))
    parser.add_argument("--weights", type=Path, help="a bundle of the Task hammer; by default none")
    parser.add_argument("--jobs", type=int, default=usable_cores())
    options = parser.parse_args()
    if unknown := set(options.variants) - VARIANTS.keys():
        parser.error(f"no variant is named {unknown.pop()}")
    start_logging()
    entries = read_goals(options.goals)
    policy = HammerPolicy.read(options.weights) if options.weights else HammerPolicy()
    whole = Hammer.on(Resident().connect, policy)
    proved: dict[str, set[str]] = {}
    for name in options.variants or VARIANTS:
        hammer = VARIANTS[name](whole)
        seconds = LONGER_SECONDS if name == "longer" else SECONDS
        # A search does not know its budget, so what it proves in 5 s it proves in 30 too.
        subfolder = "whole" if hammer is whole else name
        if options.weights:
            subfolder += f"-{peek_checksum(options.weights)}"
        batch = GoalBatch(
            hammer, HammerBudget(seconds, pruning=hammer is whole), options.folder / subfolder
        )
        list(batch.run(entries, options.jobs))
        outcomes = {entry.name: batch.outcome(entry) for entry in entries}
        proved[name] = {
            goal
            for goal, outcome in outcomes.items()
            if outcome and outcome.script and outcome.seconds <= seconds
        }
    first = next(iter(proved))
    print(f"| variant | proved | of those, not by `{first}` |\n| --- | --- | --- |")
    for name, goals in proved.items():
        print(f"| {name} | {len(goals)} | {len(goals - proved[first])} |")


if __name__ == "__main__":
    main()
