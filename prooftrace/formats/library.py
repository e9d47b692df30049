"""A library of checked theorems, and its way to and from a corpus."""

import contextlib
import gc
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from prooftrace.formats.corpus import GIVEN, Corpus, Declaration, DeclarationKind, NamedTheorem
from prooftrace.formats.nodes import NodeReader, NodeWriter
from prooftrace.hol.kernel import Sequent, Theorem, Theory
from prooftrace.hol.limits import LogicError
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import NONE, Operand, Step, infer
from prooftrace.hol.terms import Term
from prooftrace.hol.types import Type
from utils.errors import InputError


class RejectedProofError(InputError):
    """A file that could be read, but whose proofs the kernel does not accept."""


class Declared(NamedTuple):
    """A `Declaration`, with a term or a type in place of its row."""

    position: int
    kind: DeclarationKind
    names: list[str]
    argument: int | Term | Type


class Named(NamedTuple):
    name: str
    file: str
    step: int
    statement: Sequent
    binder_names: list[str]


@dataclass
class Library:
    """Grows only through the kernel. `theorems[i]` is what `steps[i]` derived."""

    source: str
    theory: Theory = field(default_factory=Theory)
    notation: Notation = field(default_factory=Notation)
    declarations: list[Declared] = field(default_factory=list)
    given: list[Theorem] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    operands: list[Operand | None] = field(default_factory=list)
    theorems: list[Theorem] = field(default_factory=list)
    named: list[Named] = field(default_factory=list)

    def declare(self, kind: DeclarationKind, names: list[str], argument: int | Term | Type) -> None:
        match kind, names, argument:
            case "type", [name], int(arity):
                self.theory.new_type(name, arity)
            case "constant", [name], Type() as ty:
                self.theory.new_constant(name, ty)
            case "axiom", [], Term() as term:
                self.given.append(self.theory.new_axiom(term))
            case "definition", [name], Term() as term:
                self.given.append(self.theory.define_constant(name, term))
            case "type_definition", [name, to_new, to_old], int(step):
                self.given += self.theory.define_type(name, to_new, to_old, self._theorem(step))
            case _:
                raise LogicError(f"a malformed declaration of kind {kind}")
        self.declarations.append(Declared(len(self.steps), kind, names, argument))

    def derive(self, step: Step, operand: Operand | None) -> Theorem:
        """What a step gives. `add` keeps it."""
        if step.rule != GIVEN:
            return infer(step, self.theorems, operand)
        if step.parents or not 0 <= step.operand < len(self.given):
            raise LogicError("it takes a theorem that no declaration has given")
        return self.given[step.operand]

    def add(self, step: Step, operand: Operand | None, theorem: Theorem) -> None:
        self.steps.append(step)
        self.operands.append(operand)
        self.theorems.append(theorem)

    def name(self, named: Named) -> None:
        """Name a theorem, if it is the one that the recorded system stated."""
        if self._theorem(named.step) != named.statement:
            raise LogicError(f"step {named.step} derives another theorem than the one stated")
        self.named.append(named)

    def proof_of(self, roots: Sequence[int], stop_at: Container[int] = ()) -> list[int]:
        """The roots and the steps behind them, in order, leaving out those of `stop_at`."""
        found, stack = set(roots), list(roots)
        while stack:
            for parent in self.steps[stack.pop()].parents:
                if parent not in found and parent not in stop_at:
                    found.add(parent)
                    stack.append(parent)
        return sorted(found)

    def _theorem(self, step: int) -> Theorem:
        if not 0 <= step < len(self.theorems):
            raise LogicError(f"it refers to step {step}, which comes later or does not exist")
        return self.theorems[step]


@contextlib.contextmanager
def no_cycle_collection() -> Iterator[None]:
    """Terms hold no cycles, and looking for some among millions takes a third of a replay."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def load_library(path: Path, on_read: Callable[[], None] = lambda: None) -> Library:
    """Read a corpus and replay all of it. `on_read` comes between, before the long part."""
    corpus = Corpus.read(path)
    on_read()
    try:
        return replay(corpus)
    except LogicError as error:
        raise RejectedProofError(f"{path}: {error}") from None


@no_cycle_collection()
def replay(corpus: Corpus) -> Library:
    """Run every step through the kernel, and compare each named theorem with its statement."""
    library = Library(corpus.source)
    nodes = NodeReader(corpus.nodes, library.theory)
    waiting = deque(corpus.declarations)

    def declare_up_to(position: float) -> None:
        while waiting and waiting[0].position <= position:
            _, kind, names, number = waiting.popleft()
            with _at(f"{kind.replace('_', ' ')} {' '.join(names[:1])}".strip()):
                argument: int | Term | Type = number
                if kind == "constant":
                    argument = nodes.get(number, Type)
                elif kind in ("axiom", "definition"):
                    argument = nodes.get(number, Term)
                library.declare(kind, names, argument)

    columns = (np.ascontiguousarray(column).data for column in corpus.steps.T)
    for position, step in enumerate(map(Step, *columns)):
        declare_up_to(position)
        try:
            bare = step.operand == NONE or step.rule == GIVEN
            operand = None if bare else nodes.operand(step.operand)
            library.add(step, operand, library.derive(step, operand))
        except LogicError as error:
            raise LogicError(f"step {position}: {error}") from None
    declare_up_to(float("inf"))
    for name, file, last, statement, binder_names in corpus.theorems:
        with _at(f"theorem {name}"):
            library.name(Named(name, file, last, nodes.sequent(statement), binder_names))
    with _at("notation"):
        library.notation = nodes.notation(corpus.notation)
    return library


@contextlib.contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except LogicError as error:
        raise LogicError(f"{place}: {error}") from None


@no_cycle_collection()
def to_corpus(library: Library) -> Corpus:
    """Keeps only the steps that a name or a type definition depends on."""
    witnesses = [
        argument
        for _, kind, _, argument in library.declarations
        if kind == "type_definition" and isinstance(argument, int)
    ]
    kept = library.proof_of([named.step for named in library.named] + witnesses)
    positions = {old: new for new, old in enumerate(kept)}
    nodes = NodeWriter()
    steps = np.empty((len(kept), 4), dtype=np.int32)
    for new, old in enumerate(kept):
        step, operand = library.steps[old], library.operands[old]
        steps[new] = step.renumbered(
            positions, step.operand if operand is None else nodes.add(operand)
        )
    declarations = []
    made_before = np.searchsorted(kept, [declared.position for declared in library.declarations])
    for position, (_, kind, names, argument) in zip(made_before, library.declarations, strict=True):
        if not isinstance(argument, int):
            argument = nodes.add(argument)
        elif kind == "type_definition":
            argument = positions[argument]
        declarations.append(Declaration(int(position), kind, names, argument))
    theorems = []
    spelled = Printer(Notation(), explicit=True).term
    for name, file, last, (hypotheses, conclusion), binder_names in library.named:
        # A set's own order varies from run to run, and the file's bytes must not.
        row = nodes.add((tuple(sorted(hypotheses, key=spelled)), conclusion))
        theorems.append(NamedTheorem(name, file, positions[last], row, binder_names))
    notation = nodes.add_notation(library.notation)
    return Corpus(library.source, nodes.table(), steps, declarations, theorems, notation)
