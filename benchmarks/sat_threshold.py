"""Races the SAT network against WalkSAT at equal time, on satisfiable 3-SAT at the threshold.

    python benchmarks/sat_threshold.py runs/sat_benchmark [--weights PLACE...]

Each solver has one core and one formula at a time, and every assignment is checked. Times are wall
time, so it needs a quiet machine. The folder keeps the formulas, which take minutes to label.
"""

import time
from collections.abc import Callable
from pathlib import Path
from random import Random

import torch
from rig.printing import Row, parser_of, print_table
from rig.sat_sets import FEW_STEPS, barely_trained, test_set
from rig.walksat import walksat

from sat.examples import read_labelled
from sat.formula import Array, Formula
from sat.settings import SHIPPED, GraphSearchSettings
from sat.trained import load_network

FORMULAS = {100: 200, 250: 60}  # by their variables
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
    rows: list[Row] = [["variables", "solved within", *(f"{limit:g} s" for limit in SECONDS)]]
    for variables, count in FORMULAS.items():
        examples = read_labelled(test_set(options.folder, "ksat", variables, count))
        formulas = [example.formula.compact()[0] for example in examples if example.label]
        # The solvers take turns, so that a slow minute of the machine falls on them all.
        times = [
            [seconds_to_solve(solver, each) for solver in solvers.values()] for each in formulas
        ]
        for name, own in zip(solvers, zip(*times, strict=True), strict=True):
            shares = (sum(each <= limit for each in own) / count for limit in SECONDS)
            rows.append([variables, name, *(f"{share:.0%}" for share in shares)])
    print_table(rows)


if __name__ == "__main__":
    main()
