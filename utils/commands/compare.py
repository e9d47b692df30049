"""iota_compare: a table and a plot of any runs and sweeps, with their seeds joined."""

import argparse
import difflib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from utils.cli import DONE, Parser, command, print_json, print_line, print_table
from utils.errors import InputError
from utils.files import expand_home, read_bytes, write_atomically
from utils.outputs import require_replaceable
from utils.results import tables
from utils.results.comparison import Group, groups_of
from utils.results.runs import StoredRun, find_runs

_PLOT_KINDS = (".png", ".svg", ".pdf")


def add_comparison_flags(parser: Parser) -> None:
    parser.add_argument(
        "--metric",
        metavar="NAME",
        help="compare its last value, such as train/loss, in place of the best validation score",
    )
    parser.add_argument("--csv", type=expand_home, metavar="FILE", help="write the table as CSV")
    parser.add_argument("--markdown", type=expand_home, metavar="FILE", help="or as Markdown")
    parser.add_argument(
        "--plot", type=expand_home, metavar="FILE", help="draw the curves, as .png, .svg or .pdf"
    )
    parser.add_json()


@command
def main(argv: Sequence[str]) -> int:
    parser = Parser(description="Compare runs and sweeps of any Task, with their seeds joined.")
    parser.add_argument(
        "runs", nargs="+", type=expand_home, metavar="RUN", help="a run, a sweep or a run_dir"
    )
    add_comparison_flags(parser)
    arguments = parser.parse_args(argv)
    compare(runs_in(arguments.runs), arguments)
    return DONE


def runs_in(places: Sequence[Path]) -> list[StoredRun]:
    runs = []
    for place in places:
        if not (found := find_runs(place)):
            raise InputError(f"{place}: no run here has a results.json and a metrics.csv")
        runs += found
    return runs


def compare(runs: Sequence[StoredRun], arguments: argparse.Namespace, heading: str = "") -> None:
    """Print the comparison, and write the files that the flags name."""
    metric = arguments.metric
    _require_known(metric, runs)
    groups = groups_of(runs)
    files = _files(groups, arguments)
    print_line(heading or f"Each run's {'last value' if metric else 'best validation score'}.")
    print_table(*tables.table_of(groups, metric), right=4)
    for group in groups:
        for run, score in zip(group.runs, group.scores(metric), strict=True):
            if score is None:
                why = "no score" if run.results.has_ended else run.results.outcome
                print_line(f"Left out: {run.folder} ({run.results.error or why})")
    for path, content in files.items():
        write_atomically(path, content)
        print_line(f"wrote {path}")
    if arguments.json:
        print_json({"settings": [_summary(group, metric) for group in groups]})


def _require_known(metric: str | None, runs: Sequence[StoredRun]) -> None:
    known = {name for run in runs for name in run.results.figures}
    if metric and metric not in known:
        near = difflib.get_close_matches(metric, known, n=3, cutoff=0)
        advice = f"; the nearest are {', '.join(near)}" if near else ""
        raise InputError(f"--metric {metric}: no run has it{advice}")


def _files(groups: Sequence[Group], arguments: argparse.Namespace) -> dict[Path, bytes]:
    """Return the content of each file that is asked for, once it may be written."""
    metric = arguments.metric
    files: dict[Path, bytes] = {}

    def add_table(path: Path, text: str, is_ours: Callable[[str], bool]) -> None:
        def is_of_kind(path: Path) -> bool:
            return is_ours(path.read_text(encoding="utf-8-sig", errors="replace"))

        require_replaceable(path, "table of a comparison", is_of_kind, files)
        files[path] = text.encode(errors="backslashreplace")

    if arguments.csv:
        add_table(arguments.csv, tables.csv_of(groups, metric), tables.is_our_csv)
    if arguments.markdown:
        add_table(arguments.markdown, tables.markdown_of(groups, metric), tables.is_our_markdown)
    if plot := arguments.plot:
        if plot.suffix.lower() not in _PLOT_KINDS:
            raise InputError(f"--plot {plot}: should end in {', '.join(_PLOT_KINDS)}")
        from utils.results.plots import MARK, plot_of

        require_replaceable(
            plot, "plot of a comparison", lambda path: MARK.encode() in read_bytes(path), files
        )
        files[plot] = plot_of(groups, metric, plot.suffix.lower().removeprefix("."))
    return files


def _summary(group: Group, metric: str | None) -> dict[str, Any]:
    results = group.runs[0].results
    estimate = group.score(metric)
    return {
        "name": group.name,
        "task": results.task,
        "config": {k: v for k, v in results.first_config.items() if k in group.differences},
        "edits": [edit.model_dump() for edit in results.edits],
        "score": group.score_name(metric),
        "runs": [str(run.folder) for run in group.runs],
        "seeds": [run.results.seed for run in group.runs],
        "scores": group.scores(metric),
        "mean": estimate.mean if estimate else None,
        "interval": estimate.interval if estimate else None,
    }
