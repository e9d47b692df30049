"""`prooftrace_compare`: compares two saved evaluations on the problems that both tried."""

import itertools
import json
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from prooftrace.commands.data import SCHEMA
from prooftrace.commands.report_text import count_text, setting_text, share_text
from prooftrace.learn.settings import LmSettings
from prooftrace.search.comparison import CONFIDENCE, Comparison
from prooftrace.search.report import (
    FOLDER,
    LIBRARY,
    Outcome,
    Report,
    mean_over_theorems,
    share,
    timed_out_count,
)
from utils.cli import DONE, Parser, command, print_json, print_line, print_table
from utils.config import Config
from utils.credentials import without_credentials
from utils.errors import DamagedFileError, InputError
from utils.files import expand_home, read_json

_LISTED = 40
"""Without --all, this many problems are listed for each run."""


class _SavedReport(NamedTuple):
    path: Path
    report: Report


def _parser() -> Parser:
    parser = Parser(
        description="Compare two runs, A and B, on the problems that prooftrace_eval gave to both."
    )
    parser.add_argument(
        "runs",
        nargs=2,
        type=expand_home,
        metavar="RUN",
        help="a run's folder, its config, or a file that prooftrace_eval saved",
    )
    parser.add_argument(
        "--all", action="store_true", help=f"list more than {_LISTED} problems for each"
    )
    parser.add_json()
    return parser


@command
def main(argv: Sequence[str]) -> int:
    arguments = _parser().parse_args(argv)
    a, b, paired = _pair(*arguments.runs)
    configs = without_credentials([a.report.origin.config, b.report.origin.config])
    changed = {
        key: [config.get(key) for config in configs]
        for key in sorted(configs[0].keys() | configs[1].keys())
        if configs[0].get(key) != configs[1].get(key)
    }
    for label, (path, report) in zip("AB", (a, b), strict=True):
        print_line(f"{label}: {path}")
        print_line(f"   {setting_text(report)}, {count_text(len(report.outcomes), 'problem')}")
        unlearned = "none" if report.benchmark == LIBRARY else "none; the random policy"
        print_line(f"   weights: {report.origin.weights or unlearned}")
    if changed:
        rows = [[key, *map(_value_text, values)] for key, values in changed.items()]
        print_table(["config", "A", "B"], rows)
    else:
        print("\nTheir configs do not differ.")
    columns = _column(a.report, paired.first), _column(b.report, paired.second)
    rows = [[title, *(column[title] for column in columns)] for title in columns[0]]
    print_table(["on the problems that both tried", "A", "B"], rows, right=2)
    _show_verdict(paired)
    for label, names in zip("AB", (paired.only_first, paired.only_second), strict=True):
        _show_names(label, names, None if arguments.all else _LISTED)
    if arguments.json:
        print_json(
            {
                "problems": len(paired.first),
                "theorems": len(paired.theorems),
                "difference": paired.difference,
                "interval": paired.interval,
                "config": changed,
                "a": _summary(a, paired.first, paired.only_first),
                "b": _summary(b, paired.second, paired.only_second),
            }
        )
    return DONE


def _pair(first: Path, second: Path) -> tuple[_SavedReport, _SavedReport, Comparison]:
    """Returns the newest two reports with problems in common, and if possible the same hints."""
    pairs = list(itertools.product(_evaluations(first), _evaluations(second)))
    for a, b in sorted(pairs, key=lambda pair: pair[0].report.hinted != pair[1].report.hinted):
        if a.report.data == b.report.data:
            paired = Comparison(a.report.outcomes, b.report.outcomes)
            if paired.first:
                return a, b, paired
    settings = " against the ".join(setting_text(saved.report) for saved in pairs[0])
    raise InputError(
        f"{first} and {second} have no problems in common (the {settings}); "
        "run prooftrace_eval on both with the same corpus, benchmark and split"
    )


def _evaluations(source: Path) -> list[_SavedReport]:
    """Returns the reports of a file, a folder or a config, newest first.

    In a run_dir, those of its runs' own weights come before any others.
    """
    if not source.is_dir():
        try:
            content = read_json(source)
        except DamagedFileError:
            content = {}  # The reader of configs says better what is wrong with it.
        if "format" in content:
            return [_SavedReport(source, Report.of(content, source))]
        source = Config.load(SCHEMA, source).section(LmSettings).run.run_dir
    paths = [
        path
        for pattern in (f"*/{FOLDER}/*.json", f"{FOLDER}/*.json")
        for path in sorted(source.glob(pattern), key=lambda path: path.name, reverse=True)
    ]
    if not paths:
        raise InputError(f"{source}: no saved evaluation here; run prooftrace_eval on it first")
    return [_SavedReport(path, Report.of(read_json(path), path)) for path in paths]


def _value_text(value: object) -> str:
    return "-" if value is None else json.dumps(value, ensure_ascii=False)


def _column(report: Report, outcomes: list[Outcome]) -> dict[str, str]:
    """Returns one run's column of the table, by row title."""

    def training_cost(number: float | None, form: str) -> str:
        absent = "unknown" if report.origin.weights else "-"
        return absent if number is None else format(number, form)

    steps = f"{sum(outcome.steps for outcome in outcomes):,}"
    if report.benchmark == LIBRARY:
        particular = {"attempts": steps}
    else:
        mean = f"{mean_over_theorems(outcomes):.1%}"
        particular = {"mean over named theorems": mean, "steps applied": steps}
    return {
        "proved": share_text(outcomes),
        **particular,
        "searches cut by the time limit": f"{timed_out_count(outcomes):,}",
        "CPU seconds of search": f"{sum(outcome.cpu_seconds for outcome in outcomes):,.1f}",
        "CPU seconds of training": training_cost(report.origin.training_cpu_seconds, ",.1f"),
        "training steps": training_cost(report.origin.training_steps, ","),
    }


def _show_verdict(paired: Comparison) -> None:
    low, high = paired.interval
    print(
        f"B - A: {100 * paired.difference:+.1f} points; {CONFIDENCE:.0%} interval "
        f"{100 * low:+.1f} to {100 * high:+.1f}, paired, "
        f"over {count_text(len(paired.theorems), 'theorem')}."
    )
    if low > 0 or high < 0:
        print(f"{'B' if low > 0 else 'A'} proves more.")
    else:
        print("These problems do not tell the two apart.")


def _show_names(label: str, names: list[str], most: int | None) -> None:
    print(f"\nProved only by {label}: {len(names)}")
    for line in textwrap.wrap(" ".join(names[:most]), 96, break_on_hyphens=False):
        print_line(f"  {line}")
    if most and len(names) > most:
        print(f"  and {len(names) - most} more; --all lists them")


def _summary(saved: _SavedReport, outcomes: list[Outcome], only: list[str]) -> dict[str, Any]:
    return {
        "evaluation": str(saved.path),
        "proved": share(outcomes),
        "proved_only_here": only,
        "timed_out_count": timed_out_count(outcomes),
        "search_cpu_seconds": sum(outcome.cpu_seconds for outcome in outcomes),
        "training_cpu_seconds": saved.report.origin.training_cpu_seconds,
    }
