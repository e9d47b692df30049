"""`prooftrace_compare`: compares saved evaluations on the problems that all tried, or else runs."""

import argparse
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
    Origin,
    Outcome,
    Report,
    mean_over_theorems,
    share,
    timed_out_count,
)
from utils.cli import DONE, Parser, command, print_json, print_line, print_table
from utils.commands.compare import add_comparison_flags, compare, runs_in
from utils.config import Config
from utils.credentials import without_credentials
from utils.errors import DamagedFileError, InputError
from utils.files import expand_home, read_json
from utils.results.comparison import key_texts
from utils.results.runs import RESULTS_FILE, Results, StoredRun, find_runs, read_run

_LISTED = 40
"""Without --all, this many problems are listed for each run."""


class _SavedReport(NamedTuple):
    path: Path
    report: Report


_Evaluations = list[_SavedReport]
"""The reports on one run, newest first."""


def _parser() -> Parser:
    parser = Parser(
        description="Compare runs on the problems that prooftrace_eval gave to all of them; two "
        "are paired. Runs and sweeps without evaluations are compared by their training's metrics."
    )
    parser.add_argument(
        "runs",
        nargs="+",
        type=expand_home,
        metavar="RUN",
        help="a run's or a sweep's folder, a config, or a file that prooftrace_eval saved",
    )
    parser.add_argument(
        "--all", action="store_true", help=f"list more than {_LISTED} problems for each"
    )
    add_comparison_flags(parser)
    return parser


@command
def main(argv: Sequence[str]) -> int:
    arguments = _parser().parse_args(argv)
    sources = arguments.runs
    by_training = arguments.metric or arguments.plot
    evaluated = [] if by_training else [_evaluated_runs(source) for source in sources]
    if by_training or not all(evaluated):
        compare(_training_runs(sources, evaluated), arguments)
    elif [len(runs) for runs in evaluated] == [1, 1] and not (arguments.csv or arguments.markdown):
        _compare_paired(arguments, *_pair(sources, evaluated[0][0], evaluated[1][0]))
    else:
        _compare_by_seeds(arguments, list(itertools.chain(*evaluated)))
    return DONE


def _training_runs(
    sources: Sequence[Path], evaluated: Sequence[list[_Evaluations]]
) -> list[StoredRun]:
    """Returns the runs of every source. One that has none is a mistake in either comparison."""
    folders = [_folder_of(source) for source in sources]
    if not all(folder.is_dir() and find_runs(folder) for folder in folders):
        for folder, runs in zip(folders, evaluated, strict=False):
            if not runs:
                raise InputError(
                    f"{folder}: no saved evaluation here; run prooftrace_eval on it first"
                )
    return runs_in(folders)


def _compare_by_seeds(arguments: argparse.Namespace, runs: Sequence[_Evaluations]) -> None:
    """Compares the shares proved, in the newest setting in which every run was evaluated."""
    for wanted in runs[0]:
        alike = [[s for s in run if _setting(s.report) == _setting(wanted.report)] for run in runs]
        if not all(alike):
            continue
        chosen = [reports[0] for reports in alike]
        tried = [{outcome.problem for outcome in saved.report.outcomes} for saved in chosen]
        if common := set.intersection(*tried):
            problems = count_text(len(common), "problem")
            heading = f"The {setting_text(wanted.report)}, on the {problems} that all tried."
            compare([_as_run(saved, common) for saved in chosen], arguments, heading)
            return
    raise InputError(
        "these runs have no problems in common; "
        "run prooftrace_eval on all with the same corpus, benchmark and split"
    )


def _setting(report: Report) -> tuple[object, ...]:
    return report.data, report.benchmark, report.split, report.hinted


def _as_run(saved: _SavedReport, problems: set[str]) -> StoredRun:
    """Returns an evaluation in the form that a comparison over seeds takes."""
    origin = saved.report.origin
    proved = share([outcome for outcome in saved.report.outcomes if outcome.problem in problems])
    steps = origin.training_steps or 0
    results = Results(
        outcome="finished",
        steps=steps,
        best={"name": "proved", "score": proved, "step": steps, "split": saved.report.split},
        seed=origin.config.get("seed"),
        first_config=without_credentials(origin.history.first_config),
        edits=origin.edits,
    )
    run_folder = saved.path.parent.parent
    if saved.path.parent.name == FOLDER and (run_folder / RESULTS_FILE).exists():
        trained = read_run(run_folder).results  # It knows the Task, its code and its limits.
        kept = ("task", "task_class", "starts", "parent")
        results = results.model_copy(update={name: getattr(trained, name) for name in kept})
    return StoredRun(saved.path, results)


def _compare_paired(
    arguments: argparse.Namespace, a: _SavedReport, b: _SavedReport, paired: Comparison
) -> None:
    origins = a.report.origin, b.report.origin
    configs = without_credentials([origin.config for origin in origins])
    texts = without_credentials([_key_texts(origin) for origin in origins])
    changed = {
        key: [config.get(key) for config in configs]
        for key in sorted(configs[0].keys() | configs[1].keys())
        if texts[0].get(key, "-") != texts[1].get(key, "-")
    }
    for label, (path, report) in zip("AB", (a, b), strict=True):
        print_line(f"{label}: {path}")
        print_line(f"   {setting_text(report)}, {count_text(len(report.outcomes), 'problem')}")
        baseline = f"none; the {report.origin.baseline} policy"
        unlearned = "none" if report.benchmark == LIBRARY else baseline
        print_line(f"   weights: {report.origin.weights or unlearned}")
    if changed:
        rows = [[key, *(text.get(key, "-") for text in texts)] for key in changed]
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


def _pair(
    sources: Sequence[Path], first: _Evaluations, second: _Evaluations
) -> tuple[_SavedReport, _SavedReport, Comparison]:
    """Returns the newest two reports with problems in common, and if possible the same hints."""
    pairs = list(itertools.product(first, second))
    for a, b in sorted(pairs, key=lambda pair: pair[0].report.hinted != pair[1].report.hinted):
        if a.report.data == b.report.data:
            paired = Comparison(a.report.outcomes, b.report.outcomes)
            if paired.first:
                return a, b, paired
    settings = " against the ".join(setting_text(saved.report) for saved in pairs[0])
    raise InputError(
        f"{sources[0]} and {sources[1]} have no problems in common (the {settings}); "
        "run prooftrace_eval on both with the same corpus, benchmark and split"
    )


def _is_report(path: Path) -> bool:
    try:
        return not path.is_dir() and "format" in read_json(path)
    except DamagedFileError:
        return False  # The reader of configs says better what is wrong with it.


def _folder_of(source: Path) -> Path:
    """Returns a config's run_dir, or else the source as it is."""
    if source.is_dir() or _is_report(source):
        return source
    run = Config.load(SCHEMA, source).section(LmSettings).run
    return run.run_dir / (run.run_subdir or "")


def _evaluated_runs(source: Path) -> list[_Evaluations]:
    """Returns the reports of a file or a run_dir; or of each run of a sweep, if all have any."""
    if _is_report(source):
        return [[_SavedReport(source, Report.of(read_json(source), source))]]
    folder = _folder_of(source)
    if reports := _reports_in(folder):
        return [reports]
    runs = [_reports_in(run.folder) for run in find_runs(folder)] if folder.is_dir() else []
    return runs if all(runs) else []


def _reports_in(folder: Path) -> _Evaluations:
    """In a run_dir, the reports on its runs' own weights come before any others."""
    paths = [
        path
        for pattern in (f"*/{FOLDER}/*.json", f"{FOLDER}/*.json")
        for path in sorted(folder.glob(pattern), key=lambda path: path.name, reverse=True)
    ]
    return [_SavedReport(path, Report.of(read_json(path), path)) for path in paths]


def _key_texts(origin: Origin) -> dict[str, str]:
    """Returns each key's value, and for an edited key all its values with their steps."""
    over_time = key_texts(origin.history)
    edited = {edit.key: over_time[edit.key] for edit in origin.edits}
    return {key: _value_text(value) for key, value in origin.config.items()} | edited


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
        "edits": [edit.model_dump() for edit in saved.report.origin.edits],
        "proved_only_here": only,
        "timed_out_count": timed_out_count(outcomes),
        "search_cpu_seconds": sum(outcome.cpu_seconds for outcome in outcomes),
        "training_cpu_seconds": saved.report.origin.training_cpu_seconds,
    }
