"""What a sweep of short trials costs, against running the same trials bare.

Each trial trains examples/digits.py for a few steps. There are two baselines: a Python loop around
`fit` in one process, which isolates nothing, and a shell loop of iota_train. That shares no work
between trials, so it runs only the first few. All run one trial at a time, and must find the same
scores. The cost is CPU time, with that of all child processes.
"""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from rig.commands import EXAMPLES, command_line
from rig.printing import Row, parser_of, print_table

TASK = f"{EXAMPLES / 'digits.py'}:Digits"

PYTHON_LOOP = """
import json, sys
from utils.config import Config
from utils.train.assembly import load_task_class, tune_process
from utils.train.fitting import fit
from utils.train.run import Limits, Run, schema_of

task, trials, steps = load_task_class(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
scores = []
for seed in range(trials):
    config = Config.load(schema_of(task), None, {"run_dir": str(seed), "seed": seed})
    if seed == 0:
        tune_process(config.section(task.settings_class))
    scores.append(fit(Run(task, config), Limits(steps=steps))["best"]["score"])
print(json.dumps(scores))
"""

Way = Callable[[Path, int, int], list[float]]
"""Trains so many seeds for so many steps in a folder, and returns their scores."""


def last_line(words: list[str], folder: Path) -> str:
    done = subprocess.run(words, cwd=folder, capture_output=True, check=True, text=True)
    return done.stdout.splitlines()[-1]


def shell_loop(folder: Path, trials: int, steps: int) -> list[float]:
    scores = []
    for seed in range(trials):
        flags = f"--task={TASK}", f"--steps={steps}", f"--set=seed={seed}", f"--run_dir={seed}"
        line = last_line(command_line("iota_train", *flags, "--json"), folder)
        scores.append(json.loads(line)["best"]["score"])
    return scores


def python_loop(folder: Path, trials: int, steps: int) -> list[float]:
    words = [sys.executable, "-c", PYTHON_LOOP, TASK, str(trials), str(steps)]
    return list(json.loads(last_line(words, folder)))


def sweep(folder: Path, trials: int, steps: int) -> list[float]:
    (folder / "config.json").write_text("{}")
    flags = f"--task={TASK}", f"--steps={steps}", f"--seeds={trials}", "--jobs=1", "--json"
    line = last_line(command_line("iota_sweep", "config.json", *flags), folder)
    return list(json.loads(line)["settings"][0]["scores"])


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def rows(trials: int, shell_trials: int, steps: int) -> Iterator[Row]:
    yield f"trials of {steps} steps", "count", "CPU seconds", "for each", "the sweep's, by it"
    ways: dict[str, tuple[Way, int]] = {
        "sweep": (sweep, trials),
        "Python loop": (python_loop, trials),
        "shell loop": (shell_loop, min(trials, shell_trials)),
    }
    costs = {}
    scores = {}
    for name, (way, count) in ways.items():
        with tempfile.TemporaryDirectory() as folder:
            before = children_cpu_seconds()
            scores[name] = way(Path(folder), count, steps)
            seconds = children_cpu_seconds() - before
        if scores[name] != scores["sweep"][:count]:
            sys.exit(f"the {name} has the scores {scores[name]}, and the sweep {scores['sweep']}")
        costs[name] = seconds / count
        ratio = costs["sweep"] / costs[name]
        yield name, count, f"{seconds:.1f}", f"{costs[name]:.3f}", f"{ratio:.2f}"


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--trials", type=int, default=100)
    parser.add_argument("--shell_trials", type=int, default=5)
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    print_table(rows(options.trials, options.shell_trials, options.steps))


if __name__ == "__main__":
    main()
