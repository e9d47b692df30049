"""Trains the two image examples at full size, and scores them on their test splits."""

import string
from pathlib import Path
from typing import Any

import psutil
from rig.commands import EXAMPLES, cpu_seconds, results_of
from rig.printing import parser_of, print_table

LINES = f"--task={EXAMPLES}/lines.py:Lines"
LANES = f"--task={EXAMPLES}/lanes.py:Lanes"
LINE_STEPS = 1400
LANE_STEPS = 3000
WARM_STEPS = 50, 200  # after which a warm start is compared with a cold one
LARGER_ALPHABET = string.ascii_letters + string.digits + ".,:;!?()-" + "äöüßéèàçñÄÖÜÉ€$%&/+="


def run(folder: Path, *arguments: str) -> tuple[dict[str, Any], str]:
    """Runs `iota_train`, and returns its results and its CPU minutes."""
    before = cpu_seconds(psutil.Process())
    results = results_of("iota_train", f"--run_dir={folder}", *arguments)
    return results, f"{(cpu_seconds(psutil.Process()) - before) / 60:.1f}"


def errors(metrics: dict[str, float]) -> list[str]:
    return [f"{metrics['cer']:.2%}", f"{metrics['wrong_lines']:.1%}"]


def lines(folder: Path) -> None:
    _, minutes = run(folder, LINES, f"--steps={LINE_STEPS}", "--fresh")
    rows = [["one model", minutes, *errors(run(folder, LINES, "--evaluate")[0]["test"])]]
    unseen = run(folder, LINES, "--evaluate", '--set=task_fonts=["cmr10", "cmss10"]')[0]
    rows.append(["the same, on two unseen fonts", "", *errors(unseen["test"])])

    larger = LINES, f"--set=task_alphabet={LARGER_ALPHABET}", "--set=task_drawn=4000"
    for start, weights in ("cold", []), ("warm", [f"--load_dir={folder / 'lines'}"]):
        for steps in WARM_STEPS:
            fresh = ["--fresh"] if steps == WARM_STEPS[0] else []
            run(folder / "larger", *larger, f"--steps={steps}", *weights, *fresh)
            metrics = run(folder / "larger", *larger, "--evaluate")[0]["test"]
            rows.append([f"larger alphabet, {start}, {steps} steps", "", *errors(metrics)])

    _, minutes = run(folder, LINES, "--folds=3", f"--steps={LINE_STEPS}", "--fresh")
    test = run(folder, LINES, "--folds=3", "--evaluate")[0]["test"]
    rows += [[f"fold {n + 1}", "", *errors(metrics)] for n, metrics in enumerate(test["models"])]
    rows.append(["their ensemble", minutes, *errors(test["ensemble"])])
    print_table([["", "CPU minutes", "character error rate", "wrong lines"], *rows])


def lanes(folder: Path) -> None:
    _, minutes = run(folder, LANES, f"--steps={LANE_STEPS}", "--fresh")
    test = run(folder, LANES, "--evaluate")[0]["test"]
    kinds = "precision", "recall", "f1"
    classes = [name.removeprefix("f1/") for name in test if name.startswith("f1/")]
    rows = [[name, *(f"{test[f'{kind}/{name}']:.3f}" for kind in kinds)] for name in classes]
    print_table([[f"after {minutes} CPU minutes", *kinds], *rows])


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("example", choices=("lines", "lanes"))
    parser.add_argument("folder", type=Path, help="a new one, so that drawing the data is counted")
    arguments = parser.parse_args()
    {"lines": lines, "lanes": lanes}[arguments.example](arguments.folder)


if __name__ == "__main__":
    main()
