"""The corpus file: a library's declarations, its inferences and its named theorems."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from prooftrace.formats.headers import Header, well_formed
from prooftrace.formats.nodes import NodeTable, stack_columns
from utils.storage.envelope import Format

FORMAT = Format("corpus", 2, compression=19, durable=True)

BUNDLED = Path(__file__).parents[1] / "data" / "core.corpus"

GIVEN = 10
"""The rule of a step that takes an axiom or a definition. Its operand is an index among those."""

_STEP_COLUMNS = ("step_rule", "step_left", "step_right", "step_operand")

DeclarationKind = Literal["type", "constant", "axiom", "definition", "type_definition"]


class Declaration(NamedTuple):
    """A new type, constant, axiom or definition, which comes after the first `position` steps.

    kind             names            argument
    type             the type         its arity
    constant         the constant     the row of its type
    axiom                             the row of its term, or of its sequent
    definition       the constant     the row of its value
    type_definition  type, abs, rep   the step that proves the type inhabited
    """

    position: int
    kind: DeclarationKind
    names: list[str]
    argument: int


class NamedTheorem(NamedTuple):
    """A theorem's name, and the step that proves it.

    `statement` is the row of the sequent that the recorded system derived, not our kernel.
    `binder_names` are what it called the conclusion's bound variables, from left to right.
    A `background` theorem is a premise only: no problem is cut from its proof.
    `hidden` says that the name had come to mean something else when the last file had loaded.
    `uses` are the indexes, in the list of theorems, of those that the recorded proof started from.
    The steps cannot tell, since they keep only the first proof of what was derived twice.
    """

    name: str
    file: str
    step: int
    statement: int
    binder_names: list[str]
    background: bool = False
    hidden: bool = False
    uses: list[int] | None = None


class _CorpusHeader(Header):
    declarations: list[Declaration]
    theorems: list[NamedTheorem]
    files: list[str] = Field(default_factory=list)


@dataclass
class Corpus:
    """The tables of a corpus file. Nothing is proved until `replay` has checked them."""

    source: str
    nodes: NodeTable
    steps: np.ndarray  # [steps, 4]: rule, left, right, the operand's row in `nodes`
    declarations: list[Declaration]
    theorems: list[NamedTheorem]  # in the order in which they were named
    notation: dict[str, Any]
    files: list[str]  # loaded after the core; relative to HOL Light's folder, or absolute

    def write(self, path: Path) -> None:
        header = {
            "source": self.source,
            "strings": self.nodes.strings,
            "declarations": self.declarations,
            "theorems": self.theorems,
            "notation": self.notation,
            "files": self.files,
        }
        columns = dict(zip(_STEP_COLUMNS, np.ascontiguousarray(self.steps.T), strict=True))
        FORMAT.write(path, header, {**self.nodes.arrays, **columns})

    @classmethod
    def read(cls, path: Path) -> "Corpus":
        stored, arrays = FORMAT.read(path)
        with well_formed(path, FORMAT):
            header = _CorpusHeader.model_validate(stored)
            for theorem in header.theorems:
                theorem.name.encode()  # JSON can spell half a character.
            nodes = NodeTable(header.strings, arrays)
            steps = stack_columns(arrays, _STEP_COLUMNS)
        return cls(
            source=header.source,
            nodes=nodes,
            steps=steps,
            declarations=header.declarations,
            theorems=header.theorems,
            notation=header.notation.model_dump(),
            files=header.files,
        )
