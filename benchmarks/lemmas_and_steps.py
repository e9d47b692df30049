"""Compares the hammer with authors' proofs: the lemmas that it ranks first, and the steps it finds.

    python benchmarks/lemmas_and_steps.py recall test
    python benchmarks/lemmas_and_steps.py reach validation [--steps 300] [--unlearned]

Each theorem has only what comes before it. `recall` takes every theorem of the split's files whose
proof cites a lemma. `reach` takes a fixed sample of their steps, less those that only strip.
"""

import argparse
import os
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from rig.printing import parser_of, print_table

from prooftrace.commands.weights import ChosenPolicy
from prooftrace.hammer.benchmark.splits import LISTED_SPLITS, listed_theorems
from prooftrace.hammer.learning.networks import LearnedPolicy, shipped_policy
from prooftrace.hammer.learning.problems import RECALL_AT, AuthorsProof, proofs_in
from prooftrace.hammer.learning.reach import Reach, only_strips, reach_of
from prooftrace.hammer.prover import Hammer
from prooftrace.hol_light.resident import Resident
from prooftrace.hol_light.sources import sources_of

RANKS = (1, 5, 20)


def proofs_by_file(split: str) -> Iterator[tuple[str, list[AuthorsProof]]]:
    for file in listed_theorems(split):
        [source] = sources_of([Path(file)])
        yield file, proofs_in(Hammer.on(Resident([source]).connect, shipped_policy()), source.path)


def recalls(proof: AuthorsProof, policy: LearnedPolicy) -> tuple[float, float, int] | None:
    """Returns the recall of th2vec's retriever and of the ranker, and the number of lemmas."""
    index = proof.index()
    if (ranked := proof.recall(index, policy)) is None:
        return None
    cited = proof.cited(proof.steps, index)
    is_visible = np.arange(len(index.lemmas)) < index.visible
    scores, _ = index.retriever().scores(index.steps.goal(proof.steps[0])[0], is_visible)
    best = np.argsort(-scores[: index.visible])[:RECALL_AT].tolist()
    return len(cited.intersection(best)) / len(cited), ranked, len(cited)


def show_recall(options: argparse.Namespace) -> None:
    policy = ChosenPolicy.of(options.weights).policy
    assert isinstance(policy, LearnedPolicy)
    rows = {
        file: [row for proof in proofs if (row := recalls(proof, policy))]
        for file, proofs in proofs_by_file(options.split)
    }
    rows["all"] = [row for own in rows.values() for row in own]
    table = [[f"Recall@{RECALL_AT}", "theorems", "th2vec", "the ranker", "of all citations"]]
    for file, own in rows.items():
        retrieved, ranked, counts = np.array(own).T
        shares = retrieved.mean(), ranked.mean(), np.average(ranked, weights=counts)
        table.append([file, str(len(own)), *(f"{share:.3f}" for share in shares)])
    print_table(table)


def show_reach(options: argparse.Namespace) -> None:
    policy = ChosenPolicy.of(options.weights, options.unlearned).policy
    proofs = [proof for _, own in proofs_by_file(options.split) for proof in own]
    steps = [(proof, step) for proof in proofs for step in proof.steps]
    random.Random(0).shuffle(steps)
    found: list[Reach] = []
    for proof, step in steps:
        if len(found) < options.steps and not only_strips(proof, step):
            found.append(reach_of(proof, step, policy))
    groups = {name: [x for x in found if x.family == name] for name in {x.family for x in found}}
    by_misses = sorted(groups.items(), key=lambda pair: -sum(not x.rank for x in pair[1]))
    table = [["the author's step", "steps", *(f"by rank {n}" for n in RANKS), "at all", "median"]]
    for family, own in [*by_misses, ("all", found)]:
        ranks = [each.rank for each in own if each.rank]
        counts = [*(sum(rank <= most for rank in ranks) for most in RANKS), len(ranks)]
        median = f"{statistics.median(ranks):g}" if ranks else ""
        table.append([family, str(len(own)), *(f"{n / len(own):.0%}" for n in counts), median])
    print_table(table)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("measure", choices=["recall", "reach"])
    parser.add_argument("split", choices=LISTED_SPLITS)
    parser.add_argument("--steps", type=int, default=300)
    weights = parser.add_mutually_exclusive_group()
    weights.add_argument("--weights", type=Path, help="of the Task hammer; by default the shipped")
    weights.add_argument("--unlearned", action="store_true", help="for reach")
    options = parser.parse_args()
    (show_recall if options.measure == "recall" else show_reach)(options)


if __name__ == "__main__":
    main()
