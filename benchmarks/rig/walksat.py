"""Plain WalkSAT (Selman, Kautz and Cohen, 1994), in Python."""

import math
import time
from collections import defaultdict
from random import Random

import numpy as np

from sat.formula import Array, Formula

NOISE = 0.5  # the probability of a random flip, when every flip would break a clause


def walksat(formula: Formula, flips: int, random: Random, deadline: float = math.inf) -> Array:
    """Returns a solution, or the assignment at either limit. No clause may be empty."""
    clauses = [list(set(clause)) for clause in formula.clauses()]
    containing = defaultdict(list)
    for number, clause in enumerate(clauses):
        for literal in clause:
            containing[literal].append(number)
    names = range(1, formula.variables + 1)
    true = {random.choice((name, -name)) for name in names}
    true_counts = [len(true.intersection(clause)) for clause in clauses]
    unsatisfied = {number for number, count in enumerate(true_counts) if not count}
    for _ in range(flips):
        if not unsatisfied or time.monotonic() > deadline:
            break
        clause = clauses[random.choice(list(unsatisfied))]
        breaks = [sum(true_counts[n] == 1 for n in containing[-literal]) for literal in clause]
        least = min(breaks)
        if least == 0 or random.random() >= NOISE:
            clause = [x for x, count in zip(clause, breaks, strict=True) if count == least]
        chosen = random.choice(clause)
        true ^= {chosen, -chosen}
        for number in containing[chosen]:
            true_counts[number] += 1
            unsatisfied.discard(number)
        for number in containing[-chosen]:
            true_counts[number] -= 1
            if not true_counts[number]:
                unsatisfied.add(number)
    return np.array([name in true for name in names], bool)
