"""Reads the formulas of a folder or an archive, with their labels."""

import itertools
import os
from pathlib import Path, PurePath
from typing import NamedTuple

from sat.dimacs import LABELS, parse_dimacs
from sat.formula import Formula
from utils.archives import files_in, members_in
from utils.errors import InputError
from utils.log import Progress
from utils.train.sources import rows_of

ANSWERS = "ANSWERS.tsv"

_PACKED = "", ".gz", ".xz", ".bz2", ".zst"
_ENDINGS = [kind + packed for kind in (".cnf", ".dimacs") for packed in _PACKED]


class Example(NamedTuple):
    """One file's formula and label."""

    path: PurePath
    formula: Formula  # as declared, so with any unused variables
    label: bool | None  # whether it is satisfiable


def read_examples(source: Path) -> list[Example]:
    """Reads a file, a folder or an archive. A label, if any, comes from a file's first line."""
    files = files_in(source, *_ENDINGS)
    examples = []
    with Progress() as progress:
        for number, file in enumerate(files):
            progress.show(f"reading {source}: {number:,} of {len(files):,}", number / len(files))
            examples.append(Example(file.path, *parse_dimacs(file.read(), file.path)))
    return examples


def read_labelled(source: Path) -> list[Example]:
    """Like `read_examples`, but takes missing labels from an ANSWERS.tsv beside or above a file."""
    examples = read_examples(source)
    unlabelled = [index for index, example in enumerate(examples) if example.label is None]
    answers = _answers(source) if unlabelled else {}
    for index in unlabelled:
        path, formula, _ = examples[index]
        if (label := answers.get(_absolute(path))) is None:
            raise InputError(
                f'{path}: has no label: its first line should be "c SAT" or "c UNSAT", '
                f"unless an {ANSWERS} lists it"
            )
        examples[index] = Example(path, formula, label)
    return examples


def _answers(source: Path) -> dict[Path, bool]:
    above = (folder / ANSWERS for folder in _absolute(source).parents)
    files = itertools.chain(*map(members_in, [source, *filter(Path.is_file, above)]))
    answers: dict[Path, bool] = {}
    for table in (file for file in files if file.path.name == ANSWERS):
        for number, (name, word) in enumerate(rows_of(table, (str, str))):
            if (label := LABELS.get(word.upper())) is None:
                if number:  # The first row may name the columns.
                    raise InputError(f"{table.path}: the answer for {name} should be SAT or UNSAT")
            elif answers.setdefault(_absolute(table.path.parent / name), label) != label:
                raise InputError(f"{table.path}: {name} has both answers")
    return answers


def _absolute(path: PurePath) -> Path:
    """Makes a path absolute without resolving links, since a link is listed under its own name."""
    return Path(os.path.abspath(path))  # noqa: PTH100
