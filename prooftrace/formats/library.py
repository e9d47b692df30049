"""A library of theorems that the kernel has checked.

A `Corpus` is the same content as unchecked tables, for a file. `replay` turns a corpus into a
library, and `to_corpus` turns it back.
"""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np

from prooftrace.formats.axioms import is_standard
from prooftrace.formats.corpus import GIVEN, Corpus, Declaration, DeclarationKind, NamedTheorem
from prooftrace.formats.nodes import NodeReader, NodeWriter
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.interning import no_sweeps
from prooftrace.hol.kernel import Sequent, Theorem, Theory
from prooftrace.hol.limits import LimitError, LogicError
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import sorted_sequent
from prooftrace.hol.steps import NONE, Operand, Step, infer
from prooftrace.hol.terms import Term
from prooftrace.hol.types import Type
from utils.errors import InputError

OnProgress = Callable[[float], None]
"""A callback that gets, now and then, the fraction of a long job that is done."""

Argument = int | Term | Type | Sequent
"""What a declaration takes besides its names; see `Declaration`."""

ARTICLE = "the OpenTheory article"
"""How an article's `source` starts. A corpus stores no other sign that it was made from one."""

_NO_AXIOMS: frozenset[int] = frozenset()
_STEPS_PER_REPORT = 2**15  # of progress


class RejectedProofError(InputError):
    """A file could be read, but the kernel does not accept its proofs."""


def refusal(location: object, error: LogicError) -> InputError:
    """Turn the kernel's error into the user's. Being past a limit is no verdict on a proof."""
    kind = InputError if isinstance(error, LimitError) else RejectedProofError
    return kind(f"{location}: {error}")


class Declared(NamedTuple):
    """A `Declaration`, with a term or a type in place of its row."""

    position: int
    kind: DeclarationKind
    names: list[str]
    argument: Argument


class Named(NamedTuple):
    """A `NamedTheorem`, with a sequent in place of its row."""

    name: str
    file: str
    step: int
    statement: Sequent
    binder_names: list[str]
    background: bool = False
    hidden: bool = False
    uses: list[int] | None = None


@dataclass
class Library:
    """Declarations, proof steps and named theorems. It grows only through the kernel.

    `theorems[i]` is what `steps[i]` derived, with the operand `operands[i]`.
    `given` are the theorems that declarations gave: axioms and definitions.
    `files` are what HOL Light loaded after its core: relative to its folder, or absolute.
    `added_axioms` are those beyond HOL Light's three.
    """

    source: str
    theory: Theory = field(default_factory=Theory)
    notation: Notation = field(default_factory=Notation)
    declarations: list[Declared] = field(default_factory=list)
    given: list[Theorem] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    operands: list[Operand | None] = field(default_factory=list)
    theorems: list[Theorem] = field(default_factory=list)
    named: list[Named] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    steps_read: int = 0  # repeats included
    added_axioms: list[Theorem] = field(default_factory=list)
    _first_proofs: dict[Theorem, int] = field(default_factory=dict)  # positions in `steps`
    # Indexes into `added_axioms`, for each given theorem and each step that rests on any.
    _behind_given: dict[int, frozenset[int]] = field(default_factory=dict)
    _behind_step: dict[int, frozenset[int]] = field(default_factory=dict)

    def declare(self, kind: DeclarationKind, names: list[str], argument: Argument) -> None:
        """Add a type, a constant, an axiom or a definition to the theory."""
        match kind, names, argument:
            case "type", [name], int(arity):
                self.theory.new_type(name, arity)
            case "constant", [name], Type() as ty:
                self.theory.new_constant(name, ty)
            case "axiom", [], Term() as term:
                self._add_axiom(self.theory.new_axiom(term))
            case "axiom", [], (frozenset() as hypotheses, Term() as term):
                self._add_axiom(self.theory.new_axiom(term, hypotheses))
            case "definition", [name], Term() as term:
                self.given.append(self.theory.define_constant(name, term))
            case "type_definition", [name, to_new, to_old], int(step):
                self.given += self.theory.define_type(name, to_new, to_old, self._theorem(step))
                if behind := self._behind_step.get(step):
                    pair = len(self.given) - 2, len(self.given) - 1
                    self._behind_given |= dict.fromkeys(pair, behind)
            case _:
                raise LogicError(f"a malformed declaration of kind {kind}")
        self.declarations.append(Declared(len(self.steps), kind, names, argument))

    def derive(self, step: Step, operand: Operand | None) -> Theorem:
        """Return the theorem that a step gives, without keeping it."""
        if step.rule != GIVEN:
            return infer(step, self.theorems, operand)
        if step.parents or not 0 <= step.operand < len(self.given):
            raise LogicError("it takes a theorem that no declaration has given")
        return self.given[step.operand]

    def add(self, step: Step, operand: Operand | None, theorem: Theorem) -> None:
        """Keep a step, with the theorem that `derive` returned for it."""
        if self._behind_given and (behind := self._behind(step)):
            self._behind_step[len(self.steps)] = behind
        self.steps.append(step)
        self.operands.append(operand)
        self.theorems.append(theorem)

    def record(self, step: Step, operand: Operand | None) -> int:
        """Derive a theorem, keep it if it is new, and return its position.

        A theorem that was recorded before keeps its first proof, unless that rests on an added
        axiom and this one does not.
        """
        theorem = self.derive(step, operand)
        self.steps_read += 1
        position = self._first_proofs.setdefault(theorem, len(self.steps))
        if position in self._behind_step and not self._behind(step):
            position = self._first_proofs[theorem] = len(self.steps)
        if position == len(self.steps):
            self.add(step, operand, theorem)
        return position

    def record_given(self, back: int = 1) -> int:
        """Record as a step the theorem that is `back` from the end of `given`."""
        return self.record(Step(GIVEN, operand=len(self.given) - back), None)

    def name(self, named: Named) -> None:
        """Name a theorem, if it is the one that the recorded system stated."""
        if self._theorem(named.step) != named.statement:
            raise LogicError(f"step {named.step} derives another theorem than the one stated")
        self.named.append(named)

    def labelled(self) -> dict[str, Named]:
        """Return the named theorems by unique labels.

        A name goes to the theorem that it means in the end. Earlier ones are NAME~1, NAME~2...
        """
        bindings: dict[str, list[Named]] = {}
        for named in self.named:
            bindings.setdefault(named.name, []).append(named)
        labels = {}
        for name, all_named in bindings.items():
            for count, named in enumerate(all_named, 1):
                keeps_name = count == len(all_named) and not named.hidden
                labels[name if keeps_name else f"{name}~{count}"] = named
        return labels

    def proof_of(self, roots: Sequence[int], stop_at: Container[int] = ()) -> list[int]:
        """Return the roots and the steps that they depend on, in order, up to `stop_at`."""
        found = set(roots)
        stack = list(roots)
        while stack:
            for parent in self.steps[stack.pop()].parents:
                if parent not in found and parent not in stop_at:
                    found.add(parent)
                    stack.append(parent)
        return sorted(found)

    def axioms_behind(self, step: int) -> list[Theorem]:
        """Return the added axioms that a step rests on, directly or not.

        An article has none: its assumptions are what it imports, and all its theorems need them.
        """
        return [self.added_axioms[index] for index in sorted(self._behind_step.get(step, ()))]

    def _add_axiom(self, axiom: Theorem) -> None:
        if not self._is_standard(axiom):
            if not self.source.startswith(ARTICLE):
                self._behind_given[len(self.given)] = frozenset([len(self.added_axioms)])
            self.added_axioms.append(axiom)
        self.given.append(axiom)

    def _is_standard(self, axiom: Theorem) -> bool:
        made = [each for each in self.declarations if each.kind.endswith("definition")]
        values = {names[0]: value for _, _, names, value in made if isinstance(value, Term)}
        defined = {name for each in made for name in each.names}
        return is_standard(axiom, self.theory, values, defined)

    def _behind(self, step: Step) -> frozenset[int]:
        """Return the indexes of the added axioms that a step would rest on."""
        if step.rule == GIVEN:
            return self._behind_given.get(step.operand, _NO_AXIOMS)
        left = self._behind_step.get(step.left, _NO_AXIOMS)
        right = self._behind_step.get(step.right, _NO_AXIOMS)
        return left if right <= left else right if left <= right else left | right

    def _theorem(self, step: int) -> Theorem:
        if not 0 <= step < len(self.theorems):
            raise LogicError(f"it refers to step {step}, which comes later or does not exist")
        return self.theorems[step]


def load_library(
    path: Path, on_read: Callable[[], None] = lambda: None, on_progress: OnProgress = lambda _: None
) -> Library:
    """Read a corpus and replay all of it. `on_read` is called before the long replay."""
    corpus = Corpus.read(path)
    on_read()
    try:
        return replay(corpus, on_progress)
    except LogicError as error:
        raise refusal(path, error) from None


@no_cycle_collection()
@no_sweeps()
def replay(corpus: Corpus, on_progress: OnProgress = lambda _: None) -> Library:
    """Run every step through the kernel, and compare each named theorem with its statement."""
    library = Library(corpus.source, files=corpus.files, steps_read=len(corpus.steps))
    nodes = NodeReader(corpus.nodes, library.theory)
    waiting = deque(corpus.declarations)

    def declare_up_to(position: float) -> None:
        while waiting and waiting[0].position <= position:
            _, kind, names, number = waiting.popleft()
            with _at(f"{kind.replace('_', ' ')} {' '.join(names[:1])}".strip()):
                argument: Argument = number
                if kind == "constant":
                    argument = nodes.get(number, Type)
                elif kind == "definition":
                    argument = nodes.get(number, Term)
                elif kind == "axiom":  # `declare` refuses all but a term or a sequent.
                    argument = cast(Argument, nodes.get(number, object))
                library.declare(kind, names, argument)

    count = len(corpus.steps)
    pauses = {made.position for made in waiting if 0 < made.position < count}
    pauses |= {*range(0, count, _STEPS_PER_REPORT), count}
    for start, end in itertools.pairwise(sorted(pauses)):
        declare_up_to(start)
        on_progress(start / count)
        _replay_steps(corpus.steps[start:end].tolist(), nodes, library)
    declare_up_to(float("inf"))
    for named in corpus.theorems:
        with _at(f"theorem {named.name}"):
            fields = named._asdict()
            fields["statement"] = nodes.sequent(named.statement)
            library.name(Named(**fields))
    with _at("notation"):
        library.notation = nodes.notation(corpus.notation)
    return library


def _replay_steps(rows: list[list[int]], nodes: NodeReader, library: Library) -> None:
    try:
        for step in map(Step._make, rows):
            bare = step.operand == NONE or step.rule == GIVEN
            operand = None if bare else nodes.operand(step.operand)
            library.add(step, operand, library.derive(step, operand))
    except LogicError as error:
        raise type(error)(f"step {len(library.steps)}: {error}") from None


@contextlib.contextmanager
def _at(location: str) -> Iterator[None]:
    """Put the location before the message of any LogicError."""
    try:
        yield
    except LogicError as error:
        raise type(error)(f"{location}: {error}") from None


@no_cycle_collection()
def to_corpus(library: Library) -> Corpus:
    """Return the library as tables, with only the steps that a name or a type definition needs."""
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
        step = library.steps[old]
        operand = library.operands[old]
        row = step.operand if operand is None else nodes.add(operand)
        steps[new] = step.renumbered(positions, row)
    declarations = []
    made_before = np.searchsorted(kept, [declared.position for declared in library.declarations])
    for position, (_, kind, names, argument) in zip(made_before, library.declarations, strict=True):
        if isinstance(argument, tuple):
            argument = nodes.add(sorted_sequent(argument))
        elif not isinstance(argument, int):
            argument = nodes.add(argument)
        elif kind == "type_definition":
            argument = positions[argument]
        declarations.append(Declaration(int(position), kind, names, argument))
    theorems = []
    for named in library.named:
        fields = named._asdict()
        fields["step"] = positions[named.step]
        fields["statement"] = nodes.add(sorted_sequent(named.statement))
        theorems.append(NamedTheorem(**fields))
    notation = nodes.add_notation(library.notation)
    return Corpus(
        library.source, nodes.table(), steps, declarations, theorems, notation, library.files
    )
