"""The commands sat_generate, sat_train, sat_eval and sat_solve. torch loads only when needed."""

import argparse
from collections.abc import Sequence

from sat.dimacs import read_dimacs, read_standard_input
from sat.generating import folder_of, generate
from sat.settings import CHOICE, SHIPPED, FormulaSettings, GraphSearchSettings
from sat.solving import EXIT_CODES, Network, competition_lines, solve
from utils.cli import DONE, Parser, at_least, command, load_config, print_json, print_line
from utils.commands.train import train_command
from utils.config import Schema
from utils.cores import usable_cores
from utils.files import expand_home
from utils.signals import StopSignals, end_at_once_on_ctrl_c
from utils.splits import splits_of


@command
def sat_generate(argv: Sequence[str]) -> int:
    parser = Parser(
        description="Write labelled formulas into sat_dataset_dir. Starting again resumes."
    )
    parser.add_config("run_dir")
    parser.add_split("all")
    parser.add_argument(
        "--jobs", type=at_least(int, 1), default=usable_cores(), help="by default, one a core"
    )
    parser.add_json()
    arguments = parser.parse_args(argv)
    settings = load_config(arguments, Schema("sat", FormulaSettings)).section(FormulaSettings)
    splits = splits_of(arguments.split)
    StopSignals()  # So SIGTERM ends the forks too.
    folder = folder_of(settings, may_grow=True)
    made = 2 * generate(folder, settings, splits, arguments.jobs)
    counts = {split: 2 * settings.recipe.pairs(split) for split in splits}
    listed = ", ".join(f"{count:,} in {split}" for split, count in counts.items())
    print_line(f"{folder} has its formulas: {listed}; {made:,} are new")
    if arguments.json:
        print_json({"path": str(folder), "made": made, **counts})
    return DONE


sat_train = train_command(CHOICE.task_to_train)


@command
def sat_eval(argv: Sequence[str]) -> int:
    parser = Parser(
        description="Score a model on labelled formulas. The weights are --load_dir, "
        "else the run's best or latest, else those that are shipped."
    )
    parser.add_config("device", "run_dir", "save_dir", "load_dir")
    parser.add_argument(
        "--data", type=expand_home, metavar="DIR", help="a generated set, or any labelled files"
    )
    parser.add_split("test")
    parser.add_json()
    arguments = parser.parse_args(argv)
    end_at_once_on_ctrl_c()
    from sat.trained import evaluate

    results = evaluate(arguments)
    if arguments.json:
        print_json(results)
    return DONE


@command
def sat_solve(argv: Sequence[str]) -> int:
    arguments = _solve_parser().parse_args(argv)
    if arguments.file == "-":
        formula = read_standard_input().formula
    else:
        formula = read_dimacs(expand_home(arguments.file)).formula
    network = None
    if formula.size > arguments.max_size:
        print(f"c too large for the network: {formula.size} literals and clauses")
    elif not arguments.solver_only:
        network = _network(arguments)
    StopSignals()  # So that SIGTERM, too, takes CaDiCaL's process along.
    answer = solve(formula, arguments.seconds, network, arguments.neural_only)
    for line in competition_lines(answer, formula.variables):
        print(line)
    return EXIT_CODES[answer.status]


def _network(arguments: argparse.Namespace) -> Network:
    end_at_once_on_ctrl_c()
    import torch

    from sat.trained import load_network

    torch.set_num_threads(1)
    budget = GraphSearchSettings(graph_search_rounds=arguments.rounds)
    network = load_network(arguments.load_dir or SHIPPED, budget, arguments.seed % 2**32)
    print_line(f"c weights: {arguments.load_dir or 'shipped'}")
    return network


def _solve_parser() -> Parser:
    parser = Parser()
    budget = GraphSearchSettings()
    parser.description = (
        "Solve a DIMACS formula: the network tries first, and then CaDiCaL. "
        "Exits with 10 if it is satisfiable, 20 if it is not, and 0 if that is unknown."
    )
    parser.add_argument(
        "file", help="plain, or packed by gzip, xz, bzip2 or zstd; - for standard input"
    )
    alone = parser.add_mutually_exclusive_group()
    alone.add_argument("--neural-only", action="store_true", help="never ask CaDiCaL")
    alone.add_argument("--solver-only", action="store_true", help="never ask the network")

    def add_number(flag: str, kind: type, lowest: int, default: int, meaning: str) -> None:
        text = f"{meaning}; by default {default}"
        parser.add_argument(flag, type=at_least(kind, lowest), default=default, help=text)

    add_number(
        "--seconds",
        float,
        lowest=0,
        default=300,
        meaning="the time limit, once the formula and the network are loaded",
    )
    add_number(
        "--rounds",
        int,
        lowest=1,
        default=budget.graph_search_rounds,
        meaning="the most rounds that the network takes, over all restarts",
    )
    add_number(
        "--max-size",
        int,
        lowest=0,
        default=budget.graph_max_size,
        meaning="the most literals and clauses, together, that the network is given",
    )
    add_number("--seed", int, lowest=0, default=0, meaning="the seed of the network's noise")
    parser.add_argument(
        "--load_dir", type=expand_home, help="a run's folder, a checkpoint or a bundle"
    )
    return parser
