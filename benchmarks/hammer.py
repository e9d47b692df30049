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

from prooftrace.hammer.batch import Batch, read_goals
from prooftrace.hammer.library import Library
from prooftrace.hammer.policy import Policy
from prooftrace.hammer.proofs import script_of
from prooftrace.hammer.prover import Budget, Prover, Result, Stated
from prooftrace.hammer.search import Search, Tuning
from prooftrace.hammer.steps import SIFTING
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.session import Limit
from th2vec.ragged import Array
from th2vec.retrieval.index import Signals
from utils.cores import usable_cores
from utils.log import start_logging
from utils.storage.envelope import peek_checksum

SECONDS, LONGER = 5.0, 30.0
PROCEDURES = [
    *(f"{name}_TAC" for name in ("NUMBER", "INTEGER", "ARITH", "REAL_ARITH", "INT_ARITH")),
    *(f"CONV_TAC {name}" for name in ("NUM_RING", "INT_RING", "REAL_FIELD")),
    "SET_TAC[]",
    "MESON_TAC[]",
]


class ByOverlap(Library):
    """Ranks by the constants that a lemma shares with the goal, the rare ones weighing most."""

    def retrieved(self, goal: Goal) -> tuple[Array, Array]:
        _, signals = super().retrieved(goal)
        cosines = signals[:, Signals._fields.index("constants")]
        return 2 * cosines, np.zeros_like(signals)


class WithoutZ3(Library):
    def offers(self, kind: str) -> bool:
        return kind not in SIFTING and super().offers(kind)


class Schedule(Prover):
    """Each procedure, and then the simplifier and MESON with ever more lemmas."""

    def prove(self, stated: Stated, budget: Budget, *_: object, **__: object) -> Result:
        search, spent = Search(stated.goal, self.library, self.policy, self.tuning), 0.0
        with self.connect() as session:
            for tactic, seconds in self._tactics(stated.goal, budget.seconds):
                script = script_of(stated.quotation or "", tactic)
                limit = Limit.only(min(seconds, budget.seconds - spent))
                reply = session.attempt("replay", limit, stated.goal.packed, script)
                spent += reply.seconds
                if reply.is_closed or spent >= budget.seconds:
                    return Result(search, spent, script=script if reply.is_closed else None)
        return Result(search, spent)

    def _tactics(self, goal: Goal, seconds: float) -> Iterator[tuple[str, float]]:
        yield from ((procedure, seconds / 12) for procedure in PROCEDURES)
        order = np.argsort(-self.library.retrieved(goal)[0], kind="stable")
        for count in (4, 8, 16, 32):
            lemmas = "; ".join(self.library.lemmas[place].name for place in order[:count])
            yield f"SIMP_TAC[{lemmas}]", seconds / 25
            yield f"MESON_TAC[{lemmas}]", seconds / 5


def overlapping(whole: Prover) -> Library:
    return ByOverlap(whole.library.statements)


VARIANTS: dict[str, Callable[[Prover], Prover]] = {
    "whole": lambda whole: whole,
    "schedule": lambda whole: Schedule(whole.connect, overlapping(whole), Policy()),
    "overlap": lambda whole: replace(whole, library=overlapping(whole)),
    "one_tactic": lambda whole: replace(whole, tuning=Tuning(depth=1)),
    "no_z3": lambda whole: replace(whole, library=WithoutZ3(whole.library.statements)),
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
    policy = Policy.read(options.weights) if options.weights else Policy()
    whole, proved = Prover.on(Resident().connect, policy), dict[str, set[str]]()
    for name in options.variants or VARIANTS:
        prover, seconds = VARIANTS[name](whole), LONGER if name == "longer" else SECONDS
        # A search does not know its budget, so what it proves in 5 s it proves in 30 too.
        place = "whole" if prover is whole else name
        place += f"-{peek_checksum(options.weights)}" if options.weights else ""
        batch = Batch(prover, Budget(seconds, pruning=prover is whole), options.folder / place)
        list(batch.run(entries, options.jobs))
        outcomes = {entry.name: batch.outcome(entry) for entry in entries}
        proved[name] = {
            goal for goal, o in outcomes.items() if o and o.script and o.seconds <= seconds
        }
    first = next(iter(proved))
    print(f"| variant | proved | of those, not by `{first}` |\n| --- | --- | --- |")
    for name, goals in proved.items():
        print(f"| {name} | {len(goals)} | {len(goals - proved[first])} |")


if __name__ == "__main__":
    main()
