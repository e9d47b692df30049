"""Replays a dump of HOL Light's ProofTrace patch, and compares each step with its theorem."""

import bisect
import functools
import itertools
from array import array
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from prooftrace.formats.corpus import BUNDLED, Corpus
from prooftrace.formats.dump.files import PARTS, DumpFile
from prooftrace.formats.dump.terms import (
    TermReader,
    binder_names,
    defined_names,
    defined_value,
)
from prooftrace.formats.library import Library, Named, OnProgress, refusal
from prooftrace.formats.lines import MalformedError
from prooftrace.formats.nodes import NodeReader
from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.kernel import Sequent, Theory
from prooftrace.hol.limits import LogicError
from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import Printer
from prooftrace.hol.steps import Operand, Rule, Step, Substitution, TypeSubstitution, effective
from utils.errors import DamagedFileError

_QUOTED_CHARACTERS = 200
_STEPS_PER_REPORT = 1024  # of progress
_read_once = functools.cache(Corpus.read)


@no_cycle_collection()
def read_dump(folder: Path, on_progress: OnProgress = lambda _: None) -> Library:
    """Replay the dump in this folder. Raises at the first damaged line or rejected step."""
    proofs, theorems, names_file = (DumpFile(folder, part) for part in PARTS)
    names = _names(names_file)
    _require_same_end(proofs, theorems, names)
    replay = _DumpReplay(Library(f"the ProofTrace dump {folder.resolve().name}"))
    with closing(proofs.entries()) as steps, closing(theorems.entries()) as statements:
        for step, statement in itertools.zip_longest(steps, statements):
            if step is None or statement is None:
                shorter, longer = (proofs, theorems) if statement else (theorems, proofs)
                raise shorter.damaged(f"it is cut short: {longer.path.name} goes on")
            number, proof = step
            stated_number, theorem = statement
            blamed = proofs  # the file that a MalformedError is about
            try:
                position = replay.step(number, proof)
                blamed = theorems
                if stated_number != number:
                    raise MalformedError(f"it has step {stated_number} where {number} belongs")
                stated = replay.compare(position, theorem)
            except MalformedError as error:
                raise blamed.damaged(error) from None
            except LogicError as error:
                raise refusal(f"{folder}: step {number}", error) from None
            for name in names.pop(number, ()):
                binders = binder_names(theorem["cc"])
                replay.library.name(Named(name, names_file.path.name, position, stated, binders))
            if replay.library.steps_read % _STEPS_PER_REPORT == 0:
                on_progress(theorems.share_read())
    if names:
        raise _lacks(proofs, names)
    replay.library.notation = _usual_notation(replay.library.theory)
    return replay.library


def _names(file: DumpFile) -> dict[int, list[str]]:
    """Return the names of each step that has any, by its id."""
    names: dict[int, list[str]] = {}
    with closing(file.entries()) as entries:
        for number, name in entries:
            if not (isinstance(name, str) and name and name.isprintable()):
                raise file.damaged("it has no name")
            names.setdefault(number, []).append(name)
    return names


def _require_same_end(proofs: DumpFile, theorems: DumpFile, names: dict[int, list[str]]) -> None:
    """Compare the files' last ids, or it could take an hour to find that one was cut short."""
    ends = {file: last for file in (proofs, theorems) if (last := file.last_id()) is not None}
    if len(set(ends.values())) > 1:
        shorter, longer = sorted(ends, key=ends.__getitem__)
        raise DamagedFileError(
            f"{shorter.path}: it is cut short or out of order: it ends with step {ends[shorter]}, "
            f"and {longer.path.name} with step {ends[longer]}"
        )
    for file, last in ends.items():
        if last < max(names):
            raise _lacks(file, names)


def _lacks(file: DumpFile, names: dict[int, list[str]]) -> DamagedFileError:
    number = max(names)
    return DamagedFileError(
        f"{file.path}: it is cut short or out of order: "
        f"step {number}, which is named {names[number][0]}, is not in its place"
    )


def _usual_notation(theory: Theory) -> Notation:
    """Return the bundled corpus's notation, as far as the theory has its types. Dumps have none."""
    bundled = _read_once(BUNDLED)
    nodes = NodeReader(bundled.nodes, theory)

    def has_type(row: int) -> bool:
        with suppress(LogicError):
            return bool(nodes.get(row, object))
        return False

    stored = bundled.notation
    aliases = [alias for alias in stored["aliases"] if has_type(alias[2])]
    overloads = {symbol: row for symbol, row in stored["overloads"].items() if has_type(row)}
    return nodes.notation(stored | {"aliases": aliases, "overloads": overloads})


class _DumpReplay:
    """Adds a dump's steps to a library, and maps their ids to their positions there."""

    def __init__(self, library: Library) -> None:
        self.library = library
        self._terms = TermReader(library)
        # Ids have gaps where a rule failed. For each step read: its id, and its position.
        self._ids = array("q")
        self._positions = array("q")
        self._is_half_defined = False  # A type definition takes two lines.

    def step(self, number: int, proof: object) -> int:
        """Derive the step with this id, and return its position in the library."""
        if self._ids and number <= self._ids[-1]:
            raise MalformedError(f"it is out of order: step {number} follows {self._ids[-1]}")
        position = self._derive(proof)
        self._ids.append(number)
        self._positions.append(position)
        return position

    def compare(self, position: int, statement: object) -> Sequent:
        """Return the stated theorem, after checking that the step at `position` derived it."""
        derived = self.library.theorems[position]
        read = self._terms.read_term
        match statement:
            case {"hy": list(hypotheses), "cc": str(conclusion)} if _are_texts(hypotheses):
                stated = frozenset(map(read, hypotheses)), read(conclusion, derived.conclusion)
            case _:
                raise MalformedError('it is not a theorem with "hy" and "cc"')
        if stated != derived:
            show = Printer(_usual_notation(self.library.theory)).sequent
            ours, theirs = (show(sequent)[:_QUOTED_CHARACTERS] for sequent in (derived, stated))
            raise LogicError(f"it derives {ours}, which is not the stated theorem {theirs}")
        return stated

    def _derive(self, proof: object) -> int:
        library = self.library
        term = self._terms.read_term
        at = self._position
        operand: Operand
        match proof:
            case ["TRANS" | "MK_COMB" | "EQ_MP" | "DEDUCT_ANTISYM_RULE" as rule, left, right]:
                return library.record(Step(Rule[rule], at(left), at(right)), None)
            case ["REFL" | "BETA" | "ASSUME" as rule, str(text)]:
                return library.record(Step(Rule[rule]), term(text))
            case ["INST", parent, list(pairs)] if _are_pairs(pairs):
                replaced: Any = [(term(old), term(new)) for old, new in pairs]
                operand = Substitution(effective(replaced))
                return library.record(Step(Rule.INST, at(parent)), operand)
            case ["INST_TYPE", parent, list(pairs)] if _are_pairs(pairs):
                replaced = [tuple(map(self._terms.read_type, pair)) for pair in pairs]
                operand = TypeSubstitution(effective(replaced))
                return library.record(Step(Rule.INST_TYPE, at(parent)), operand)
            case ["ABS", parent, str(text)]:
                return library.record(Step(Rule.ABS, at(parent)), term(text))
            case ["AXIOM", str(text)]:
                library.declare("axiom", [], term(text))
                return self._given(1, text)
            case ["DEFINITION", str(text), str(name)]:
                library.declare("definition", [name], term(defined_value(text)))
                return self._given(1, text)
            case ["TYPE_DEFINITION", parent, str(text), str()]:
                witness = at(parent)
                self._is_half_defined = not self._is_half_defined
                if self._is_half_defined:
                    library.declare("type_definition", defined_names(text), witness)
                return self._given(2 if self._is_half_defined else 1, text)
        raise MalformedError(f"it is not a rule with its arguments: {str(proof)[:60]}")

    def _given(self, back: int, text: str) -> int:
        """Record the theorem that is `back` from the end of `given`, if it is what `text` says."""
        if self._terms.read_term(text) is not self.library.given[-back].conclusion:
            raise LogicError("the definition does not give the term that it states")
        return self.library.record_given(back)

    def _position(self, number: object) -> int:
        if type(number) is int:
            index = bisect.bisect_left(self._ids, number)
            if index < len(self._ids) and self._ids[index] == number:
                return self._positions[index]
        raise MalformedError(f"it refers to step {str(number)[:30]}, which has not come before")


def _are_texts(items: list[object]) -> bool:
    return all(type(item) is str for item in items)


def _are_pairs(pairs: list[object]) -> bool:
    return all(type(pair) is list and len(pair) == 2 and _are_texts(pair) for pair in pairs)
