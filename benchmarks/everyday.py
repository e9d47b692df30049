"""Counts what prooftrace_prove makes of a small development, and of any files of goals.

    python benchmarks/everyday.py [GOALS.jsonl...]

The development is in benchmarks/development, and each of its goals may use the earlier ones. Each
goal of another file is attempted by itself, over the core. Every goal has 5 s of one core.
"""

import statistics
from pathlib import Path

from rig.commands import results_of
from rig.printing import Row, parser_of, print_table

DEVELOPMENT = Path(__file__).parent / "development"
SECONDS = 5


def measured(goals: Path, *flags: object) -> Row:
    """Returns the row of one file of goals."""
    flags = ("--file", goals, "--seconds", SECONDS, "--fresh", *flags)
    results = results_of("prooftrace_prove", *flags, check=False)["results"]
    seconds = [each["seconds"] for each in results if each["script"]]
    refuted = sum(each["counterexample"] is not None for each in results)
    unread = sum(each["error"] is not None for each in results)
    median = f"{statistics.median(seconds):.2f}" if seconds else ""
    return [f"`{goals.name}`", len(results), len(seconds), refuted, unread, median]


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("goals", nargs="*", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    jobs = f"--jobs={options.jobs}"
    loaded = ("--load", DEVELOPMENT / "definitions.ml", jobs)
    rows: list[Row] = [["goals", "count", "proved", "refuted", "not read", "median s of a proof"]]
    rows += [measured(DEVELOPMENT / name, *loaded) for name in ("goals.jsonl", "false.jsonl")]
    rows += [measured(path, "--independent", jobs) for path in options.goals]
    print_table(rows)


if __name__ == "__main__":
    main()
