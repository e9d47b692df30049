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
    """Version 1 does not say what rests on an added axiom."""
    return Stored({**stored.header, "axioms": {}}, stored.arrays)


FORMAT = Format("file of statements", 2, compression=19, durable=True, upgrades=[_without_axioms])

CORE = BUNDLED.with_name("core.statements")


class Statement(NamedTuple):
    """`uses` are the named theorems that the proof rests on directly. All of them come earlier.

    `axioms` are those beyond HOL Light's three that it rests on, at any remove.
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


class _Header(Header):
    types: dict[str, int]
    constants: dict[str, int]
    theorems: list[tuple[str, str, int, list[str], tuple[str, ...]]]
    axioms: dict[str, list[int]]  # by theorem, for those that rest on any


@dataclass
class Statements:
    """`theorems` are in the order in which they were named. Their terms belong to `theory`."""

    source: str
    theory: Theory
    notation: Notation
    theorems: Mapping[str, Statement]

    @functools.cached_property
    def parser(self) -> Parser:
        return Parser(self.theory, self.notation)

    def show(self, name: str) -> str:
        statement = self.theorems[name]
        return Printer(self.notation).sequent(statement.sequent, statement.binder_names)

    def show_axioms(self, axioms: Iterable[Sequent]) -> list[str]:
        return list(map(Printer(self.notation).sequent, axioms))

    @classmethod
    def of(cls, library: Library) -> "Statements":
        """Leaves out a theorem whose name was bound again. Proofs are followed through it."""
        labels = library.labelled()
        means: list[dict[str, None]] = []  # for each theorem its name, or else what it uses
        theorems = {}
        for named, places in zip(library.named, _uses(library), strict=True):
            uses = {name: None for place in places for name in means[place]}
            is_meant = labels.get(named.name) is named
            means.append({named.name: None} if is_meant else uses)
            if is_meant:
                stated = named.statement, named.binder_names
                grounds = tuple(uses), tuple(library.axioms_behind(named.step))
                theorems[named.name] = Statement(named.name, named.file, *stated, *grounds)
                for place in places:  # This may be the lasting name of one whose first was lost.
                    first = library.named[place]
                    if first.step == named.step and first.name not in means[place]:
                        means[place] = means[-1]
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
            header, theory = _Header.model_validate(stored).model_dump(), Theory()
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
    """Places in `library.named`. Where the recorder has not told, they are read off the steps."""
    places: dict[int, int] = {}
    for place, named in enumerate(library.named):
        if named.uses is not None:
            yield [used for used in named.uses if 0 <= used < place]
        elif named.step in places:
            yield [places[named.step]]
        else:
            own = library.proof_of([named.step], stop_at=places)
            parents = {parent for step in own for parent in library.steps[step].parents}
            yield sorted(places[parent] for parent in parents if parent in places)
        places.setdefault(named.step, place)


@functools.cache
def core_statements() -> Statements:
    """Those of HOL Light's whole core, which ship with the package."""
    return Statements.read(CORE)
