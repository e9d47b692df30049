"""Times `prooftrace_suggest`, and scores th2vec's shipped retriever on the core's test theorems.

    python benchmarks/suggesting.py

A theorem sees only those proved before it. Its targets are its proof's non-routine lemmas.
"""

import statistics
import subprocess
import sys
import time

import numpy as np
from rig.commands import command_line
from rig.printing import parser_of, print_table

from prooftrace.formats.statements import core_statements
from prooftrace.hammer.suggesting import Suggester
from prooftrace.hol.terms import Const, Term, subterms
from prooftrace.problems.dataset.splits import split_of
from th2vec.ragged import Ragged
from th2vec.retrieval.scoring import ranking_metrics
from th2vec.retrieval.shipped import NumpyRetriever
from th2vec.retrieval.uses import use_matrix, without_routine
from th2vec.settings import SHIPPED

GOAL = "!s t. FINITE s ==> CARD(s INTER t) <= CARD s"
REPEATS = 3
SUGGESTIONS = 100


def median_seconds(*command: str) -> float:
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def constants(term: Term) -> set[str]:
    return {part.constant.name for part in subterms(term) if type(part) is Const}


def main() -> None:
    parser_of(__doc__).parse_args()
    cold = median_seconds(*command_line("prooftrace_suggest", GOAL))
    torch = median_seconds(sys.executable, "-c", "import torch")
    print(f"A cold start takes {cold:.2f} s; importing torch alone takes {torch:.2f} s.")

    theorems = core_statements().theorems
    names = list(theorems)
    positions = {name: position for position, name in enumerate(theorems)}
    rows = Ragged.of([[positions[used] for used in theorem.uses] for theorem in theorems.values()])
    targets = without_routine(use_matrix(rows, len(names))).toarray() > 0
    queries = [
        p for p, name in enumerate(names) if split_of(f"{name}/") == "test" and targets[p].any()
    ]

    default = Suggester(theorems)
    started = time.perf_counter()
    for position in queries:
        default.suggest(theorems[names[position]].conclusion)
    milliseconds = (time.perf_counter() - started) / len(queries) * 1e3
    print(f"Each further goal takes {milliseconds:.1f} ms.\n")

    suggester = Suggester(theorems, NumpyRetriever(SHIPPED))
    ours = np.zeros((len(queries), len(names)))
    for row, name in enumerate(names[position] for position in queries):
        for lemma, score in suggester.suggest(theorems[name].conclusion, SUGGESTIONS, before=name):
            ours[row, positions[lemma]] = score

    sets = [constants(theorem.conclusion) for theorem in theorems.values()]
    # The baseline is the Jaccard similarity of the two theorems' constants.
    overlap = [[len(sets[p] & own) / len(sets[p] | own) for own in sets] for p in queries]
    earlier = np.arange(len(names)) < np.array(queries)[:, None]
    table = [[f"{len(queries)} theorems", "Recall@10", "Recall@100", "MRR"]]
    for label, scores in {
        "the most used so far": targets.cumsum(axis=0)[queries] - targets[queries],
        "shared constants": np.array(overlap),
        "the shipped retriever": ours,
    }.items():
        metrics = ranking_metrics(scores, earlier, targets[queries])
        means = (
            metrics[name].total / len(queries) for name in ("recall_at_10", "recall_at_100", "mrr")
        )
        table.append([label, *(f"{mean:.3f}" for mean in means)])
    print_table(table)


if __name__ == "__main__":
    main()
