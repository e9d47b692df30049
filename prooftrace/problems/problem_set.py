"""The file of extracted problems. It stands alone, and makes a problem's terms only when asked."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prooftrace.formats.library import Library
from prooftrace.formats.nodes import NodeReader, NodeTable, NodeWriter
from prooftrace.hol.kernel import Theory
from prooftrace.hol.steps import Step
from prooftrace.hol.types import Type
from prooftrace.problems.problem import Problem
from utils.stored import Format

FORMAT = Format("problem set", 1, compression=3, durable=True)


class Entry(NamedTuple):
    """From `start`, the array `numbers` has the goal's row, premises, hints, and four a step."""

    name: str
    split: str
    start: int
    premises: int
    hints: int
    length: int


class ProblemSet:
    def __init__(self, path: Path) -> None:
        header, arrays = FORMAT.read(path)
        self.path = path
        self.source: str = header["source"]
        self.entries = {entry[0]: Entry(*entry) for entry in header["entries"]}
        self._numbers = arrays["numbers"]
        self._names = {int(row): name for row, name in header["names"].items()}
        self._table = NodeTable(header["strings"], arrays)
        self._theory = Theory()
        nodes = NodeReader(self._table, self._theory)
        for name, arity in header["types"].items():
            self._theory.new_type(name, arity)
        for name, row in header["constants"].items():
            self._theory.new_constant(name, nodes.get(row, Type))
        self.notation = nodes.notation(header["notation"])

    def names(self, split: str = "all", shortest: int = 1) -> list[str]:
        return [
            entry.name
            for entry in self.entries.values()
            if split in (entry.split, "all") and entry.length >= shortest
        ]

    def __getitem__(self, name: str) -> Problem:
        _, _, start, premise_count, hint_count, length = self.entries[name]
        counts = np.cumsum([1, premise_count, hint_count, 4 * length])
        (goal,), premises, hints, steps, _ = np.split(self._numbers[start:], counts)
        nodes = NodeReader(self._table, self._theory)
        # The kernel proved the premises when they were extracted. Here they are the problem's
        # axioms, in a theory of its own, so that no list of axioms grows for as long as we run.
        given = Theory()
        sequents = [nodes.sequent(row) for row in premises.tolist()]
        return Problem(
            name=name,
            goal=nodes.sequent(int(goal)),
            premises=[given.new_axiom(term, hypotheses) for hypotheses, term in sequents],
            premise_names=[self._names.get(row, "") for row in premises.tolist()],
            hints=[nodes.operand(row) for row in hints.tolist()],
            proof=[Step(*step) for step in steps.reshape(-1, 4).tolist()],
        )


def write_problems(path: Path, library: Library, problems: Sequence[tuple[str, Problem]]) -> None:
    nodes = NodeWriter()
    entries, names = [], {}
    numbers: list[int] = []
    for split, problem in problems:
        counts = len(problem.premises), len(problem.hints), len(problem.proof)
        entries.append(Entry(problem.name, split, len(numbers), *counts))
        numbers += map(nodes.add, (problem.goal, *problem.premises, *problem.hints))
        numbers += (number for step in problem.proof for number in step)
        for premise, name in zip(problem.premises, problem.premise_names, strict=True):
            if name:
                names[nodes.add(premise)] = name
    theory, built_in = library.theory, Theory()
    header = {
        "source": library.source,
        "entries": entries,
        "names": names,
        "types": {
            name: ty.arity for name, ty in theory.types.items() if name not in built_in.types
        },
        "constants": {
            name: nodes.add(constant.generic_type)
            for name, constant in theory.constants.items()
            if name not in built_in.constants
        },
        "notation": nodes.add_notation(library.notation),
    }
    table = nodes.table()
    arrays = {**table.arrays, "numbers": np.array(numbers, dtype=np.int32)}
    FORMAT.write(path, {**header, "strings": table.strings}, arrays)
