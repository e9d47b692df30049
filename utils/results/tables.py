"""A comparison as a table: for a terminal, as CSV and as Markdown. Names stay text in each."""

import csv
import io
import re
from collections.abc import Sequence

from utils.log import printable
from utils.results.comparison import CONFIDENCE, Group

INTERVAL_TITLE = f"{CONFIDENCE:.0%} interval"

_CSV_FIRST = "setting"
_CSV_LAST = ["score", "seeds", "runs", "steps", "mean", "low", "high"]
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$@#!:]|(?<=www)\.")


def number_text(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def interval_text(interval: Sequence[float] | None) -> str:
    return " to ".join(map(number_text, interval)) if interval else "-"


def table_of(groups: Sequence[Group], metric: str | None) -> tuple[list[str], list[list[str]]]:
    """Return the header, and a row for each group. A folder is named where keys fall short."""
    keys = list(groups[0].differences)
    has_folders = any(group.folder for group in groups)
    rows = []
    for group in groups:
        estimate = group.score(metric)
        count = _seed_count(group, metric)
        steps = sorted({run.results.steps for run in group.counted})
        row = [group.folder] if has_folders else []
        row += group.differences.values()
        row += [
            group.score_name(metric),
            str(count) if count == len(group.runs) else f"{count} of {len(group.runs)}",
            f"{steps[0]} to {steps[-1]}" if len(steps) > 1 else "".join(map(str, steps)) or "-",
            number_text(estimate.mean if estimate else None),
            interval_text(estimate.interval if estimate else None),
        ]
        rows.append(row)
    header = ["run"] if has_folders else []
    return [*header, *keys, "score", "seeds", "steps", "mean", INTERVAL_TITLE], rows


def markdown_of(groups: Sequence[Group], metric: str | None) -> str:
    header, rows = table_of(groups, metric)
    lines = [[_as_markdown(cell) for cell in line] for line in (header, *rows)]
    lines.insert(1, ["---"] * len(header))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def is_our_markdown(text: str) -> bool:
    """Whether a text is a table from `markdown_of`, and nothing more."""
    lines = text.splitlines()
    is_table = all(line.startswith("| ") for line in lines)
    return bool(lines) and is_table and lines[0].endswith(f"| mean | {INTERVAL_TITLE} |")


def csv_of(groups: Sequence[Group], metric: str | None) -> str:
    """Return the table with every digit. `steps` is the fewest that a counted run has taken."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_cell, [_CSV_FIRST, *groups[0].differences, *_CSV_LAST]))
    for group in groups:
        names = [group.name, *group.differences.values(), group.score_name(metric)]
        steps = min((run.results.steps for run in group.counted), default=None)
        counts = [_seed_count(group, metric), len(group.runs), steps]
        writer.writerow([*map(_as_cell, names), *counts, *(group.score(metric) or [None] * 3)])
    return text.getvalue()


def is_our_csv(text: str) -> bool:
    header = text.partition("\n")[0]
    return header.startswith(f"{_CSV_FIRST},") and header.endswith(",".join(_CSV_LAST))


def _seed_count(group: Group, metric: str | None) -> int:
    return sum(score is not None for score in group.scores(metric))


def _as_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    is_formula = _FORMULA.match(text) and not _NUMBER.fullmatch(text)
    return f"'{text}" if is_formula else text


def _as_markdown(text: str) -> str:
    def escaped(match: re.Match[str]) -> str:
        before = text[match.start() - 1 : match.start()]
        after = text[match.end() : match.end() + 1]
        is_inside_a_word = match[0] == "_" and before.isalnum() and after.isalnum()
        return match[0] if is_inside_a_word else _ENTITIES.get(match[0], f"\\{match[0]}")

    text = printable(text)
    return _MARKUP.sub(escaped, text)
