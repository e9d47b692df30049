"""Races the SAT network against WalkSAT at equal time, on 3-SAT at the threshold.

    python benchmarks/sat_threshold.py runs/sat_benchmark [--weights PLACE...]

Each solver has one core and one formula at a time, and every assignment is checked. Times are wall
time. Formulas that CaDiCaL refutes quickly are left out. That is every unsatisfiable one of 100
variables, but none of 250, where a refutation takes far longer than the race.
"""

import time
from collections.abc import Callable
from pathlib import Path
from random import Random

import torch
from rig.printing import Row, parser_of, print_table
from rig.sat_sets import FEW_STEPS, SEED, barely_trained
from rig.walksat import walksat

from sat.cadical import UndecidedError, decide_within
from sat.formula import Array, Formula
from sat.generators import threshold_clauses
from sat.settings import SHIPPED, GraphSearchSettings
from sat.trained import load_network

DRAWN = {100: 400, 250: 120}  # formulas, by their variables
REFUTING_SECONDS = 0.2
SECONDS = (0.03, 0.1, 0.3, 1.0)
UNLIMITED = 10**9
WEIGHTED = GraphSearchSettings(graph_search_rounds=UNLIMITED)
RESTARTS_ALONE = GraphSearchSettings(
    graph_search_rounds=UNLIMITED, graph_failure_weight=0, graph_restart_rounds=250
)

Solver = Callable[[Formula, float], Array]
"""Returns an assignment by a time of `time.monotonic`."""


def network_of(place: Path, budget: GraphSearchSettings = WEIGHTED) -> Solver:
    network = load_network(place, budget)
    return lambda formula, deadline: network(formula, deadline).assignment


def is_refuted(formula: Formula) -> bool:
    try:
        return decide_within(REFUTING_SECONDS, formula).assignment is None
    except UndecidedError:
        return False


def seconds_to_solve(solver: Solver, formula: Formula) -> float:
    started = time.monotonic()
    assignment = solver(formula, started + max(SECONDS))
    seconds = time.monotonic() - started
    return seconds if formula.is_satisfied_by(assignment) else float("inf")


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--weights", type=Path, nargs="+", default=[], help="more networks")
    options = parser.parse_args()
    torch.set_num_threads(1)
    solvers: dict[str, Solver] = {
        "the shipped network": network_of(SHIPPED),
        "with restarts in place of clause weights": network_of(SHIPPED, RESTARTS_ALONE),
        **{str(place): network_of(place) for place in options.weights},
        f"a network after {FEW_STEPS} steps": network_of(barely_trained(options.folder)),
        "WalkSAT": lambda formula, deadline: walksat(formula, UNLIMITED, Random(0), deadline),
    }
    limits = [f"{limit:g} s" for limit in SECONDS]
    rows: list[Row] = [["variables", "formulas", "solved within", *limits]]
    random = Random(SEED)
    for variables, count in DRAWN.items():
        drawn = [
            Formula.of(variables, threshold_clauses(random, variables, 3)) for _ in range(count)
        ]
        formulas = [formula.compact()[0] for formula in drawn if not is_refuted(formula)]
        # The solvers take turns, so that a slow minute of the machine falls on them all.
        times = [
            [seconds_to_solve(solver, each) for solver in solvers.values()] for each in formulas
        ]
        for name, own in zip(solvers, zip(*times, strict=True), strict=True):
            solved = (sum(each <= limit for each in own) for limit in SECONDS)
            rows.append([variables, len(formulas), name, *solved])
    print_table(rows)


if __name__ == "__main__":
    main()
