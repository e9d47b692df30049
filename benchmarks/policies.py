"""Trains the prover's models, and prints tables of their results on test problems.

    python benchmarks/policies.py shipped runs/shipped
    python benchmarks/policies.py best runs/best --bundle prooftrace/data/policy.safetensors
    python benchmarks/policies.py torsos runs/torsos --minutes 10 --limit 300
    python benchmarks/policies.py value runs/value --minutes 3

`shipped` only scores the weights that ship; the others train from scratch. `best` is
configs/best.json on two cores, and makes those of `lm`. `torsos` gives each model one core, as many
at a time as there are cores. `value` runs on one.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from rig.commands import CONFIGS, results_of
from rig.evaluating import by_length, evaluation, places
from rig.printing import Row, parser_of, print_table

from prooftrace.algorithms import ALGORITHMS
from prooftrace.commands.report_text import share_text
from prooftrace.learn.settings import SHIPPED_OF
from prooftrace.search.report import Outcome, mean_over_theorems, steps_per_second, timed_out_count
from utils.config.json_input import read_object
from utils.cores import usable_cores
from utils.train.checkpoint import find_checkpoint

TORSOS = {"mlp": "evidence", "lstm": "treelstm", "transformer": "treelstm", "universal": "treelstm"}

SCORES = "proved", "mean over theorems", "search steps a second", "cut by time"
TRAINING_COST = "training steps", "CPU minutes"


def run(options: argparse.Namespace, name: str, config: str, *flags: str, at: str = "") -> Any:
    return results_of(name, CONFIGS / config, *places(options.folder, at), *flags)


def evaluate(options: argparse.Namespace, *flags: str, at: str = "") -> list[Outcome]:
    which = [f"--split={options.split}"]
    if options.limit:
        which.append(f"--limit={options.limit}")
    return evaluation(*places(options.folder, at), *which, *flags).outcomes


def scores(found: Sequence[Outcome]) -> Row:
    shares = share_text(found), f"{mean_over_theorems(found):.1%}"
    return *shares, f"{steps_per_second(found):,.0f}", timed_out_count(found)


def training_cost(folder: Path) -> Row:
    checkpoint = find_checkpoint(folder)[1]
    return f"{checkpoint.steps:,}", f"{checkpoint.progress['cpu_seconds'] / 60:.1f}"


def shipped(options: argparse.Namespace) -> Iterator[Row]:
    yield "weights", "benchmark", *SCORES, "proved, by recorded steps"
    for algorithm, benchmark in ("lm", "standard"), ("lm", "long"), ("ppo", "long"):
        flags = f"--algo={algorithm}", f"--load_dir={SHIPPED_OF[algorithm]}"
        found = evaluate(options, *flags, f"--benchmark={benchmark}")
        bands = (
            f"{band}: {sum(outcome.proved for outcome in own)} of {len(own)}"
            for band, own in by_length(found, benchmark).items()
        )
        yield f"`{algorithm}`", benchmark, *scores(found), "; ".join(bands)


def best(options: argparse.Namespace) -> Iterator[Row]:
    steps = read_object(CONFIGS / "best.json")["prooftrace_lm_learning_rate_period"]
    limits = f"--steps={steps}", f"--minutes={options.minutes or 30}"
    started = time.monotonic()
    run(options, "prooftrace_lm_run", "best.json", *limits, "--acks=2", "--wrks=0")
    minutes = f"{(time.monotonic() - started) / 60:.1f}"
    if options.bundle:
        task = f"--task={ALGORITHMS['lm']}"
        run(options, "iota_train", "best.json", task, f"--bundle={options.bundle}")
    yield "benchmark", "minutes", *TRAINING_COST, *SCORES
    for name in ("standard", "long"):
        found = evaluate(options, f"--benchmark={name}")
        yield name, minutes, *training_cost(options.folder / "lm"), *scores(found)


def torsos(options: argparse.Namespace) -> Iterator[Row]:
    def row(torso: str) -> Row:
        model = f"--set=prooftrace_torso={torso}", f"--set=prooftrace_embedder={TORSOS[torso]}"
        limits = f"--minutes={options.minutes or 10}", f"--task={ALGORITHMS['lm']}"
        run(options, "iota_train", "torsos.json", *model, *limits, at=torso)
        found = scores(evaluate(options, "--jobs=1", at=torso))
        return (
            f"`{TORSOS[torso]}`",
            f"`{torso}`",
            *training_cost(options.folder / torso / "lm"),
            *found,
        )

    # The first of them would otherwise spend its time on this.
    run(options, "prooftrace_extract", "torsos.json")
    yield "embedder", "torso", *TRAINING_COST, *SCORES
    with ThreadPoolExecutor(options.together) as pool:
        yield from pool.map(row, TORSOS)


def value(options: argparse.Namespace) -> Iterator[Row]:
    run(options, "prooftrace_v_run", "dev.json", f"--minutes={options.minutes or 3}", "--serial")
    task = f"--task={ALGORITHMS['v']}"
    split = f"--split={options.split}"
    found = run(options, "iota_train", "dev.json", task, "--evaluate", split)[options.split]
    yield "guess", "mean squared error"
    yield "the value model", f"{found['error']:.4f}"
    yield "the best guess from the step count", f"{found['step_counter_error']:.4f}"
    yield "the best constant", f"{found['constant_error']:.4f}"


_TABLES = {table.__name__: table for table in (shipped, best, torsos, value)}


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("table", choices=_TABLES)
    parser.add_argument("folder", type=Path, help="for the runs; a new one")
    parser.add_argument("--minutes", type=float, help="of training, at most")
    parser.add_argument("--limit", type=int, help="score only a fixed sample of this size")
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--together", type=int, default=usable_cores(), help="torsos at a time")
    parser.add_argument("--bundle", type=Path, help="for best: where to write its weights")
    options = parser.parse_args()
    print_table(_TABLES[options.table](options))


if __name__ == "__main__":
    main()
