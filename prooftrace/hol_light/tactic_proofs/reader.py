"""Reads the tactic proofs that a resident has recorded while it loaded (log.ml).

    proofs = proofs_of(session)
    proofs.cited_names()["ADD_SYM"]
    for step in proofs[-1].root(session, statements_of(session).theory).walk():
        print(step.tactic.text, len(step.subgoals), step.effort)

Only `root` decodes goals. All else is read from short summaries.
"""

import json
import mmap
import os
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from prooftrace.hol.cycles import no_cycle_collection
from prooftrace.hol.kernel import Theory
from prooftrace.hol_light.described import Goal, goals_in
from prooftrace.hol_light.session import WORDS_A_SECOND, Limit, Session
from utils.errors import InputError
from utils.log import log

REPLAYED = "replayed"


class RecordedTactic(NamedTuple):
    """A piece of a script, between one THEN or THENL and the next."""

    text: str  # as written; it may need brackets to stand beside THEN
    cited: tuple[str, ...]  # the theorems that the text names
    local_names: tuple[str, ...]  # those of its names that an enclosing `let` or module binds

    @property
    def needs_locals(self) -> bool:
        """Whether the text means something only inside its own phrase."""
        return bool(self.local_names)


@dataclass(frozen=True, eq=False)
class RecordedStep:
    """One application of a tactic to a goal, with the step that each subgoal then got."""

    tactic: RecordedTactic
    bindings: tuple[str, ...]  # each `let ... in` that the text needs, the outermost first
    goal: Goal
    children: tuple["RecordedStep", ...] = field(repr=False)
    effort: float  # of building the tactic and applying it, without its justification
    seconds: float  # of CPU, for the same

    @property
    def subgoals(self) -> list[Goal]:
        return [child.goal for child in self.children]

    def walk(self) -> Iterator["RecordedStep"]:
        """Yield this step and all below it, each before its children."""
        stack = [self]
        while stack:
            step = stack.pop()
            yield step
            stack += reversed(step.children)


class OutlinedStep(NamedTuple):
    """A step without its goal."""

    tactic: int  # its position among the proof's tactics
    subgoals: int
    effort: float


@dataclass(frozen=True, eq=False)
class TacticProof:
    """One call of `prove`, whose steps are decoded on demand."""

    names: tuple[str, ...]  # that its definition binds; `let A,B = ...` has two
    lemma: str | None  # the name of the inner `let` that it is in, if it proves a local lemma
    file: Path
    line: int
    in_core: bool
    cited: tuple[str, ...]  # by its tactics, and by the local bindings that they need
    tactics: tuple[RecordedTactic, ...]  # those that made a step, in the script's order
    replay: str | None  # REPLAYED or the reason why not, from a resident that replays
    _steps: memoryview = field(repr=False)
    _goals: memoryview = field(repr=False)

    @property
    def name(self) -> str:
        """The first name that its definition binds, or "" if that binds none."""
        return self.names[0] if self.names else ""

    @property
    def packed_goals(self) -> bytes:
        """The goals of all its steps, as OCaml marshals them."""
        return bytes(self._goals)

    def digest(self) -> int:
        """Hash its goals and its tactics."""
        texts = ascii([tactic.text for tactic in self.tactics]).encode()
        return xxhash.xxh3_64_intdigest(self._goals, seed=xxhash.xxh3_64_intdigest(texts))

    def outline(self) -> list[OutlinedStep]:
        """Return its steps in preorder, which needs no HOL Light."""
        _, rows = _parsed(bytes(self._steps))
        return [
            OutlinedStep(tactic, subgoals, words / WORDS_A_SECOND)
            for tactic, subgoals, _, words, _ in rows
        ]

    def root(self, session: Session, theory: Theory) -> RecordedStep:
        """Decode the tree of steps. The session and its theory must have the proof's constants."""
        reply = session.attempt("recorded_goals", Limit.only(), self.packed_goals)
        if reply.verdict != "done":
            raise InputError(f"{self.file}:{self.line}: no goals for this proof: {reply.reason}")
        sources, rows = _parsed(bytes(self._steps))
        # The rows are in preorder, so backwards a child comes before its parent.
        finished: list[RecordedStep] = []
        for row, goal in reversed(list(zip(rows, goals_in(reply, theory), strict=True))):
            tactic, subgoals, bindings, words, seconds = row
            step = RecordedStep(
                tactic=self.tactics[tactic],
                bindings=tuple(sources[each] for each in bindings),
                goal=goal,
                children=tuple(finished.pop() for _ in range(subgoals)),
                effort=words / WORDS_A_SECOND,
                seconds=seconds,
            )
            finished.append(step)
        return finished.pop()


class _Phrase(NamedTuple):
    """The names that a top-level phrase has bound, and the proofs that it has run."""

    names: list[str]
    proofs: list[TacticProof]


class TacticProofs:
    """The recorded proofs, in the order in which HOL Light ran them."""

    def __init__(self, phrases: Sequence[_Phrase]) -> None:
        self._phrases = phrases
        self._proofs = [proof for phrase in phrases for proof in phrase.proofs]

    def __len__(self) -> int:
        return len(self._proofs)

    def __iter__(self) -> Iterator[TacticProof]:
        return iter(self._proofs)

    def __getitem__(self, position: int) -> TacticProof:
        return self._proofs[position]

    def before(self, name: str) -> "TacticProofs":
        """Return the proofs before the first phrase that binds the name, or all if none does."""
        for position, phrase in enumerate(self._phrases):
            if name in phrase.names:
                return TacticProofs(self._phrases[:position])
        return self

    def count_before(self, names: Sequence[str]) -> int:
        """Count the proofs before the last of these theorems that a recorded phrase binds."""
        for name in reversed(names if self._proofs else []):
            if (earlier := self.before(name)) is not self:
                return len(earlier)
        return 0

    def binding_counts(self) -> Counter[str]:
        """Count the phrases that bind each name."""
        return Counter(name for phrase in self._phrases for name in set(phrase.names))

    def without(self, files: Container[Path]) -> "TacticProofs":
        """Return the proofs of all other files."""
        return TacticProofs(
            [
                _Phrase(names, [proof for proof in proofs if proof.file not in files])
                for names, proofs in self._phrases
            ]
        )

    def cited_names(self) -> dict[str, tuple[str, ...]]:
        """Map each name to the theorems that its proofs cite, those of its local lemmas included.

        The oldest comes first. Every name has the meaning that it has now: where one was bound
        again, its earlier proof and the earlier citations of it are left out.
        """
        last_bound = {
            name: position for position, phrase in enumerate(self._phrases) for name in phrase.names
        }
        cited: dict[str, tuple[str, ...]] = {}
        for position, phrase in enumerate(self._phrases):
            for proof in phrase.proofs:
                current = [name for name in proof.cited if last_bound.get(name, -1) < position]
                for name in proof.names:
                    if last_bound.get(name, position) == position:
                        cited[name] = tuple(dict.fromkeys([*cited.get(name, ()), *current]))
        return cited

    def tactics(self) -> Iterator[tuple[TacticProof, RecordedTactic]]:
        """Yield every piece of every script, with its proof."""
        return ((proof, tactic) for proof in self for tactic in proof.tactics)


@no_cycle_collection()
def proofs_of(session: Session) -> TacticProofs:
    """Return the proofs that were loaded before the session was opened. They outlast it."""
    reply = session.attempt("strings", Limit.only(), "Tactic_log.contents ()")
    if reply.verdict == "failed":  # HAMMER_TAC's HOL Light is no resident, and records nothing.
        return TacticProofs([])
    if reply.verdict != "done":
        raise InputError(f"HOL Light could not list its proofs: {reply.reason}")
    fault, *segments = map(os.fsdecode, reply.fields)
    if fault:
        log.warning(f"HOL Light stopped recording proofs, so later ones are not used: {fault}")
    phrases: list[_Phrase] = []
    for descriptor, length, origin in map(str.split, segments):
        if int(length):
            with Path(f"/proc/{session.pid}/fd/{descriptor}").open("rb") as file:
                segment = mmap.mmap(file.fileno(), int(length), access=mmap.ACCESS_READ)
            phrases += _phrases_in(segment, in_core=origin == "core")
    return TacticProofs(phrases)


def _phrases_in(segment: mmap.mmap, in_core: bool) -> Iterator[_Phrase]:
    content = memoryview(segment)

    def take(length: int) -> memoryview:
        segment.seek(length, os.SEEK_CUR)
        return content[segment.tell() - length : segment.tell()]

    paths: dict[str, Path] = {}
    while header := segment.readline():
        file, bound, summaries = _parsed(header)
        if file not in paths:
            paths[file] = Path(file)
        proofs = [
            TacticProof(
                names=tuple(names),
                lemma=lemma,
                file=paths[file],
                line=line,
                in_core=in_core,
                cited=tuple(cited),
                tactics=tuple(
                    RecordedTactic(text, tuple(by), tuple(own)) for text, by, own in tactics
                ),
                replay=replay,
                _steps=take(steps),
                _goals=take(goals),
            )
            for steps, goals, (names, lemma, line, cited, tactics, replay) in summaries
        ]
        yield _Phrase(bound, proofs)


def _parsed(text: bytes) -> Any:
    """Parse JSON. A byte that is no UTF-8 goes back to HOL Light as it came, and CRLF is LF."""
    return json.loads(os.fsdecode(text.replace(rb"\u000d\u000a", rb"\u000a")))
