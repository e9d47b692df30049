"""Scores the shipped SAT network, beside CaDiCaL alone and WalkSAT. Times are CPU time.

    python benchmarks/sat_solvers.py [--satlib DIR]

DIR has a folder for each family, and ANSWERS.tsv.
"""

import contextlib
import io
import itertools
import json
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import numpy as np
import torch
from rig.printing import parser_of, print_table
from rig.sat_sets import FEW_STEPS, SEED, barely_trained
from rig.walksat import walksat

from sat.cadical import decide
from sat.commands import sat_eval, sat_solve
from sat.examples import Example, read_labelled
from sat.formula import Array, Formula
from sat.generating import generate
from sat.settings import SHIPPED, FormulaSettings, GraphSearchSettings, RecipeSettings
from sat.solving import EXIT_CODES, SATISFIABLE, UNSATISFIABLE, Network
from sat.trained import load_network
from utils.cores import usable_cores
from utils.train.settings import RunSettings

Result = TypeVar("Result")

FLIPS = 100_000
MAX_UNSATISFIABLE = 50  # from each set, since each costs the network all its rounds


@dataclass
class SolverTrial:
    """How each solver did on one formula, by the solver's name."""

    label: bool
    solved: dict[str, bool]
    seconds: dict[str, float]
    conflicts: tuple[int, int]  # without the network's phases, and with them


def generate_sr40(folder: Path) -> Path:
    """Makes the test formulas, and returns where they are."""
    recipe = RecipeSettings(families=("sr",), min_variables=40, max_variables=40, test_pairs=500)
    settings = FormulaSettings(run=RunSettings(seed=SEED), recipe=recipe)
    generate(folder, settings, ["test"], usable_cores())
    return folder / "test"


def run(command: Any, *arguments: object) -> tuple[int, list[str]]:
    """Runs a command in this process, since importing torch takes longer than most formulas."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        code = command.__wrapped__(list(map(str, arguments)))
    return code, printed.getvalue().splitlines()


def timed(work: Callable[[], Result]) -> tuple[Result, float]:
    started = time.process_time()
    return work(), time.process_time() - started


def conflicts_from(phases: Array, formula: Formula) -> int:
    """Returns CaDiCaL's conflicts if it starts from these phases, which `sat_solve` does not do.

    CaDiCaL tries `true` first, so each variable whose phase is false is negated for it. Its own
    call for phases would force them for good, in place of those that it saves as it learns.
    """
    signs = np.where(phases, 1, -1).astype(np.int32)[np.abs(formula.literals) - 1]
    return decide(Formula(formula.variables, signs * formula.literals, formula.widths)).conflicts


def trial(example: Example, network: Network) -> SolverTrial:
    formula = example.formula.compact()[0]
    seconds = {}
    attempt, seconds["network"] = timed(lambda: network(formula, math.inf))
    alone, seconds["CaDiCaL"] = timed(lambda: decide(formula))
    solved = {"network": attempt.is_solution, "CaDiCaL": alone.assignment is not None}
    if example.label:
        walked, seconds["WalkSAT"] = timed(lambda: walksat(formula, FLIPS, Random(0)))
        solved["WalkSAT"] = formula.is_satisfied_by(walked)
    conflicts = alone.conflicts, conflicts_from(attempt.assignment, formula)
    return SolverTrial(bool(example.label), solved, seconds, conflicts)


def is_right(example: Example) -> bool:
    """Whether `sat_solve` has the right exit code, and prints an assignment that holds."""
    code, lines = run(sat_solve, example.path)
    true = {int(word) for line in lines if line.startswith("v ") for word in line.split()[1:]}
    holds = all(true.intersection(clause) for clause in example.formula.clauses())
    is_consistent = not any(-literal in true for literal in true - {0})
    if not example.label:
        return code == EXIT_CODES[UNSATISFIABLE]
    return code == EXIT_CODES[SATISFIABLE] and holds and is_consistent


def print_scores(sets: dict[str, Path], scratch: Path) -> None:
    (config := scratch / "config.json").write_text("{}")
    weights = {"shipped": "shipped", f"after {FEW_STEPS} steps": barely_trained(scratch)}
    rows = []
    for (name, folder), (label, place) in itertools.product(sets.items(), weights.items()):
        flags = "--data", folder, "--load_dir", place, "--run_dir", scratch, "--json"
        scores = json.loads(run(sat_eval, config, *flags)[1][-1])
        shares = (f"{scores[key]:.1%}" for key in ("accuracy", "classifier_accuracy", "solved"))
        rows.append([name, label, *shares, f"{scores['rounds_to_solve']:.0f}"])
    print_table(
        [["set", "weights", "accuracy", "classifier alone", "solved", "mean rounds"], *rows]
    )


def print_times(trials: dict[str, list[SolverTrial]]) -> None:
    solvers = "network", "WalkSAT", "CaDiCaL"
    rows = []
    for name, own in trials.items():
        if own := [each for each in own if each.label]:
            cells = (
                f"{sum(each.solved[solver] for each in own)} in "
                f"{1e3 * statistics.mean(each.seconds[solver] for each in own):,.1f} ms"
                for solver in solvers
            )
            rows.append([name, len(own), *cells])
    print_table([["set", "satisfiable", *solvers], *rows])


def print_conflicts(trials: dict[str, list[SolverTrial]]) -> None:
    """Prints CaDiCaL's conflicts on the formulas that the network leaves to it."""
    rows = []
    for name, own in trials.items():
        for label in True, False:
            if left := [t.conflicts for t in own if t.label == label and not t.solved["network"]]:
                totals = (f"{sum(column):,}" for column in zip(*left, strict=True))
                fewer = sum(with_phases < alone for alone, with_phases in left)
                more = sum(with_phases > alone for alone, with_phases in left)
                rows.append([name, "SAT" if label else "UNSAT", len(left), *totals, fewer, more])
    print_table(
        [["set", "answer", "formulas", "conflicts alone", "with phases", "fewer", "more"], *rows]
    )


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--satlib", type=Path, metavar="DIR")
    parser.add_argument("--scores_only", action="store_true", help="leave out the other solvers")
    options = parser.parse_args()
    satlib = options.satlib
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch:
        sets = {"SR(40)": generate_sr40(Path(scratch) / "sr-40")}
        print_scores(sets | ({"SATLIB": satlib} if satlib else {}), Path(scratch))
        if options.scores_only:
            return
        examples = {name: read_labelled(folder) for name, folder in sets.items()}
    if satlib:
        published = read_labelled(satlib)
        print(f"sat_solve is right on {sum(map(is_right, published))} of {len(published)}.\n")
        for example in published:
            examples.setdefault(example.path.parent.name, []).append(example)
    network = load_network(SHIPPED, GraphSearchSettings())
    trials = {}
    for name, own in examples.items():
        unsatisfiable = [example for example in own if not example.label][:MAX_UNSATISFIABLE]
        satisfiable = [example for example in own if example.label]
        trials[name] = [trial(example, network) for example in satisfiable + unsatisfiable]
    print_times(trials)
    print_conflicts(trials)


if __name__ == "__main__":
    main()
