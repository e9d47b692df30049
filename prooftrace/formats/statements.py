"""What a library states, without its proofs: small enough to ship, and quick to load."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.headers import Header, well_formed
from prooftrace.formats.library import Library
from prooftrace.formats.nodes import NodeReader, NodeTable, NodeWriter
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.kernel import Sequent, Theory
from prooftrace.hol.notation import Notation
from prooftrace.hol.parser import Parser
from prooftrace.hol.printer import Printer, sorted_sequent
from prooftrace.hol.terms import Term
from utils.storage.envelope import Format, Stored


def _without_axioms(stored: Stored) -> Stored:
    """Upgrade version 1, which does not say what rests on an added axiom."""
    return Stored({**stored.header, "axioms": {}}, stored.arrays)


FORMAT = Format("file of statements", 2, compression=19, durable=True, upgrades=[_without_axioms])

CORE = BUNDLED.with_name("core.statements")


class Statement(NamedTuple):
    """A named theorem without its proof.

    `uses` are the named theorems that the proof rests on directly. All of them come earlier.
    `axioms` are those beyond HOL Light's three that it rests on, directly or not.
    """

    name: str
    file: str
    sequent: Sequent
    binder_names: list[str]
    uses: tuple[str, ...]
    axioms: tuple[Sequent, ...] = ()

    @property
    def conclusion(self) -> Term:
        return self.sequent[1]


class TheoremOrigin(NamedTuple):
    """Where a theorem was proved, and the named theorems that its proof rests on directly."""

    file: str
    uses: tuple[str, ...]


class _StatementsHeader(Header):
    types: dict[str, int]
    constants: dict[str, int]
    theorems: list[tuple[str, str, int, list[str], tuple[str, ...]]]
    axioms: dict[str, list[int]]  # by theorem, for those that rest on any


@dataclass
class Statements:
    """A library's theorems in the order in which they were named. Their terms are `theory`'s."""

    source: str
    theory: Theory
    notation: Notation
    theorems: Mapping[str, Statement]

    @functools.cached_property
    def parser(self) -> Parser:
        return Parser(self.theory, self.notation)

    def show(self, name: str) -> str:
        """Return a theorem's statement as HOL Light prints it."""
        statement = self.theorems[name]
        return Printer(self.notation).sequent(statement.sequent, statement.binder_names)

    def show_axioms(self, axioms: Iterable[Sequent]) -> list[str]:
        return list(map(Printer(self.notation).sequent, axioms))

    @classmethod
    def of(cls, library: Library) -> "Statements":
        """Return a library's statements.

        A theorem whose name was bound again is left out, and what it uses counts in its place.
        """
        labels = library.labelled()
        # For each named theorem, the names that a use of it counts as, as an ordered set.
        counts_as: list[dict[str, None]] = []
        theorems = {}
        for named, indexes in zip(library.named, _uses(library), strict=True):
            uses = {name: None for index in indexes for name in counts_as[index]}
            if labels.get(named.name) is not named:
                counts_as.append(uses)
                continue
            counts_as.append({named.name: None})
            theorems[named.name] = Statement(
                name=named.name,
                file=named.file,
                sequent=named.statement,
                binder_names=named.binder_names,
                uses=tuple(uses),
                axioms=tuple(library.axioms_behind(named.step)),
            )
            for index in indexes:  # This may be the lasting name of one whose first was lost.
                first = library.named[index]
                if first.step == named.step and first.name not in counts_as[index]:
                    counts_as[index] = counts_as[-1]
        return cls(library.source, library.theory, library.notation, theorems)

    def write(self, path: Path) -> None:
        nodes = NodeWriter()
        header = {
            "source": self.source,
            **nodes.add_theory(self.theory),
            "notation": nodes.add_notation(self.notation),
            "theorems": [
                (name, file, nodes.add(sorted_sequent(sequent)), binder_names, uses)
                for name, file, sequent, binder_names, uses, _ in self.theorems.values()
            ],
            "axioms": {
                name: [nodes.add(sorted_sequent(axiom)) for axiom in theorem.axioms]
                for name, theorem in self.theorems.items()
                if theorem.axioms
            },
        }
        table = nodes.table()
        FORMAT.write(path, {**header, "strings": table.strings}, table.arrays)

    @classmethod
    @no_cycle_collection()
    def read(cls, path: Path) -> "Statements":
        stored, arrays = FORMAT.read(path)
        with well_formed(path, FORMAT):
            header = _StatementsHeader.model_validate(stored).model_dump()
            theory = Theory()
            nodes = NodeReader(NodeTable(header["strings"], arrays), theory)
            nodes.declare_theory(header)
            theorems = {
                name: Statement(name, file, nodes.sequent(row), binder_names, uses)
                for name, file, row, binder_names, uses in header["theorems"]
            }
            for name, rows in header["axioms"].items():
                theorems[name] = theorems[name]._replace(axioms=tuple(map(nodes.sequent, rows)))
            return cls(header["source"], theory, nodes.notation(header["notation"]), theorems)


def _uses(library: Library) -> Iterator[list[int]]:
    """Yield, for each named theorem, the indexes in `library.named` of those that it uses.

    Where the recorder has not stored them, they are read off the steps.
    """
    index_of_step: dict[int, int] = {}
    for index, named in enumerate(library.named):
        if named.uses is not None:
            yield [used for used in named.uses if 0 <= used < index]
        elif named.step in index_of_step:
            yield [index_of_step[named.step]]
        else:
            own = library.proof_of([named.step], stop_at=index_of_step)
            parents = {parent for step in own for parent in library.steps[step].parents}
            yield sorted(index_of_step[parent] for parent in parents if parent in index_of_step)
        index_of_step.setdefault(named.step, index)


@functools.cache
def core_statements() -> Statements:
    """Return the statements of HOL Light's whole core, which ship with the package."""
    return Statements.read(CORE)


def core_origins() -> dict[str, TheoremOrigin]:
    """Return the origin of each shipped statement, which a running HOL Light does not know."""
    header, _ = FORMAT.read(CORE)
    return {name: TheoremOrigin(file, tuple(uses)) for name, file, _, _, uses in header["theorems"]}
