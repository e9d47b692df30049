"""The file of extracted problems. It needs no corpus, and builds a problem's terms on demand."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prooftrace.formats.library import Library
from prooftrace.formats.nodes import NodeReader, NodeTable, NodeWriter
from prooftrace.hol.kernel import Theory
from prooftrace.hol.steps import Step
from prooftrace.problems.dataset.splits import Outlines
from prooftrace.problems.problem import Problem
from utils.storage.envelope import Format, Stored


def _not_screened(stored: Stored) -> Stored:
    """Upgrades version 1, which may have problems that rest on an added axiom."""
    return Stored({**stored.header, "screened": False}, stored.arrays)


FORMAT = Format("problem set", 2, compression=3, durable=True, upgrades=[_not_screened])
_PART_FORMAT = Format("part of a problem set", 1, compression=1)


class ProblemEntry(NamedTuple):
    """One problem's line in the file's index.

    From `start`, the array `numbers` has the node rows of the goal, the premises and the hints, and
    then four integers for each of the `length` steps.
    """

    name: str
    split: str
    start: int
    premises: int
    hints: int
    length: int


class ProblemSet:
    """The problems in one file, by name."""

    def __init__(self, path: Path) -> None:
        header, arrays = FORMAT.read(path)
        self.path = path
        self.fingerprint = path.stem
        self.source: str = header["source"]
        self.is_screened: bool = header["screened"]  # No problem rests on an added axiom.
        self.entries = {entry[0]: ProblemEntry(*entry) for entry in header["entries"]}
        self._numbers = arrays["numbers"]
        self._names = {int(row): name for row, name in header["names"].items()}
        self._table = NodeTable(header["strings"], arrays)
        self.theory = Theory()
        nodes = NodeReader(self._table, self.theory)
        nodes.declare_theory(header)
        self.notation = nodes.notation(header["notation"])

    def names(self, split: str = "all", shortest: int = 1) -> list[str]:
        return [
            entry.name
            for entry in self.entries.values()
            if split in (entry.split, "all") and entry.length >= shortest
        ]

    def proof_of(self, name: str) -> list[Step]:
        """Returns the steps as they are stored, without the cost of building any term."""
        _, _, start, premise_count, hint_count, length = self.entries[name]
        numbers = self._numbers[start + 1 + premise_count + hint_count :][: 4 * length]
        return [Step(*step) for step in numbers.reshape(-1, 4).tolist()]

    def __getitem__(self, name: str) -> Problem:
        _, _, start, premise_count, hint_count, _ = self.entries[name]
        counts = np.cumsum([1, premise_count, hint_count])
        (goal,), premises, hints, _ = np.split(self._numbers[start:], counts)
        nodes = NodeReader(self._table, self.theory)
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
            proof=self.proof_of(name),
        )


@dataclass
class Part:
    """Some of a corpus's problems, with a node table of their own and no splits yet."""

    entries: list[ProblemEntry]
    outlines: dict[str, str]  # of each problem's goal
    names: dict[int, str]  # of premises, by row
    numbers: np.ndarray
    table: NodeTable

    @classmethod
    def of(cls, problems: Sequence[Problem]) -> "Part":
        nodes = NodeWriter()
        outline = Outlines().of
        entries = []
        names = {}
        numbers: list[int] = []
        for problem in problems:
            entry = ProblemEntry(
                name=problem.name,
                split="",
                start=len(numbers),
                premises=len(problem.premises),
                hints=len(problem.hints),
                length=len(problem.proof),
            )
            entries.append(entry)
            numbers += map(nodes.add, (problem.goal, *problem.premises, *problem.hints))
            numbers += itertools.chain.from_iterable(problem.proof)
            for premise, name in zip(problem.premises, problem.premise_names, strict=True):
                if name:
                    names[nodes.add(premise)] = name
        outlines = {problem.name: outline(problem.goal) for problem in problems}
        return cls(entries, outlines, names, np.array(numbers, dtype=np.int32), nodes.table())

    def write(self, path: Path) -> None:
        header = {"entries": self.entries, "outlines": self.outlines, "names": self.names}
        arrays = {**self.table.arrays, "numbers": self.numbers}
        _PART_FORMAT.write(path, {**header, "strings": self.table.strings}, arrays)

    @classmethod
    def read(cls, path: Path) -> "Part":
        header, arrays = _PART_FORMAT.read(path)
        entries = [ProblemEntry(*entry) for entry in header["entries"]]
        names = {int(row): name for row, name in header["names"].items()}
        table = NodeTable(header["strings"], arrays)
        return cls(entries, header["outlines"], names, arrays["numbers"], table)


def write_problems(
    path: Path, library: Library, parts: Sequence[Part], splits: Mapping[str, str]
) -> None:
    """Joins the parts into one file, with only the problems that `splits` names."""
    nodes = NodeWriter()
    entries = []
    names: dict[int, str] = {}
    numbers: list[np.ndarray] = [np.empty(0, dtype=np.int32)]
    start = 0
    for part in parts:
        offset = nodes.append_table(part.table)
        shifted = part.numbers.copy()
        for entry in part.entries:
            shifted[entry.start : entry.start + 1 + entry.premises + entry.hints] += offset
            if entry.name in splits:
                entries.append(entry._replace(split=splits[entry.name], start=start + entry.start))
        names |= {row + offset: name for row, name in part.names.items()}
        numbers.append(shifted)
        start += len(shifted)
    header = {
        "source": library.source,
        "screened": True,
        "entries": entries,
        "names": names,
        **nodes.add_theory(library.theory),
        "notation": nodes.add_notation(library.notation),
    }
    table = nodes.table()
    arrays = {**table.arrays, "numbers": np.concatenate(numbers)}
    FORMAT.write(path, {**header, "strings": table.strings}, arrays)
