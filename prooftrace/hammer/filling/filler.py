"""Loads a file, and searches at each of its holes with what has been loaded by then."""

import codecs
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from prooftrace.hammer.filling.holes import Hole, holes_in
from prooftrace.hammer.filling.joining import joined, tried
from prooftrace.hammer.filling.loader import PartLoader
from prooftrace.hammer.prover import AxiomUse, Hammer, HammerResult, StatedGoal
from prooftrace.hammer.reports import axiom_comment, goal_text
from prooftrace.hol_light.described import Goal
from prooftrace.hol_light.phrases import Phrase
from prooftrace.hol_light.session import Limit, Session
from utils.errors import InputError

_MOST_LOCALS = 40  # Only so many of a phrase's own names, the nearest to a hole, may be lemmas.
_SPARE_SECONDS = 60.0  # for a filled phrase, beyond twice what it took with its search

MakeHammer = Callable[[Callable[[], Session]], Hammer]
"""A function from a way to connect to HOL Light to a hammer on its state."""

Search = Callable[[Hammer, StatedGoal], HammerResult]


class HoleResult(NamedTuple):
    """What became of a hole. Without a `tactic`, it has a `failure` or a `reason`."""

    hole: Hole
    tactic: str | None = None
    axiom_use: AxiomUse = AxiomUse()
    known_as: str | None = None
    failure: HammerResult | None = None  # the search for the first subgoal that was left
    subgoal: str | None = None  # that one, as text
    reason: str | None = None
    is_shared: bool = False  # whether several subgoals meet the hole


class Filler:
    """Fills the holes of `text` from first to last, so that a filled one makes an honest lemma."""

    def __init__(
        self, text: bytes, loader: PartLoader, make_hammer: MakeHammer, search: Search
    ) -> None:
        self._text = text
        self._loader = loader
        self._make_hammer = make_hammer
        self._search = search
        self._fills: dict[tuple[int, int], bytes] = {}  # by the hole's start and end

    def run(self, phrases: Sequence[Phrase]) -> Iterator[HoleResult]:
        """Yields each hole's result. At its end, the filled phrases have all been loaded."""
        loaded = phrases[0].start
        for phrase in phrases:
            if holes := holes_in(self._text, phrase):
                self._load(loaded, phrase.start)
                loaded = phrase.start
                yield from map(self._fill, holes)
        self._load(loaded, phrases[-1].end)

    def filled(self, start: int = 0, end: int | None = None) -> bytes:
        """Returns the text, or a part of it, with the holes filled so far."""
        end = len(self._text) if end is None else end
        pieces = []
        for (hole_start, hole_end), tactic in self._fills.items():
            if start <= hole_start < end:
                pieces += [self._text[start:hole_start], tactic]
                start = hole_end
        return b"".join([*pieces, self._text[start:end]])

    def _load(self, start: int, end: int) -> None:
        line = self.filled(0, start).count(b"\n") + 1
        try:
            self._loader.load(self.filled(start, end), line)
        except InputError as error:
            raise InputError(f"nothing is offered, since with its holes filled: {error}") from None

    def _fill(self, hole: Hole) -> HoleResult:
        started = time.monotonic()
        result = self._attempt(hole)
        if result.tactic is None:
            return result
        commented = axiom_comment(result.axiom_use) + result.tactic
        fitted = hole.fitted(self._text, commented, result.is_shared)
        limit = Limit.only(_SPARE_SECONDS + 2 * (time.monotonic() - started))
        if not self._loader.would_load(self._phrase_with(hole, fitted), limit):
            reason = f"a proof was found, but does not load in its place: {result.tactic}"
            return HoleResult(hole, reason=" ".join(reason.split()))
        self._fills[hole.token.start, hole.token.end] = fitted
        return result

    def _attempt(self, hole: Hole) -> HoleResult:
        """Runs the hole's phrase in a fork, and searches each time that a subgoal meets it."""
        names = self._theorems_among(hole, hole.local_names()[-_MOST_LOCALS:])
        hammer = None
        tactics: dict[Goal, str] = {}
        proofs: list[HammerResult] = []
        meetings = 0
        with self._loader.fork() as probe:
            is_at_hole = probe.load(self._phrase_with(hole, _meeting(names)))
            while is_at_hole:
                meetings += 1
                for position, name in enumerate(names):
                    probe.branch.run(f"let {name} = Holes.local {position};;")
                if hammer is None:
                    probe.branch.compact()
                    hammer = self._make_hammer(probe.branch.connect)
                stated = hammer.current_goal()
                tactic = _earlier_tactic(hammer, stated.goal, proofs)
                if tactic is None:
                    result = self._search(hammer, stated)
                    if result.script is None:
                        subgoal = goal_text(stated.goal, hammer.index)
                        return HoleResult(hole, failure=result, subgoal=subgoal)
                    proofs.append(result)
                    tactic = result.script
                tactics[stated.goal] = tactic
                is_at_hole = probe.resume()
            if hammer is None:
                return HoleResult(hole, reason="no subgoal meets it while its own phrase runs")
            tactic = joined(hammer, tactics)
        known_as = proofs[0].known_as if meetings == 1 else None
        return HoleResult(hole, tactic, _axiom_use(proofs), known_as, is_shared=meetings > 1)

    def _theorems_among(self, hole: Hole, names: list[str]) -> list[str]:
        """Returns the names that are in scope at the hole and are theorems, by halving."""
        if not names:
            return []
        # OCaml checks the types in a functor, and runs none of it.
        phrase = self._phrase_with(hole, _meeting(names))
        functor = b"module Unused (Unused : sig end) = struct\n%s\nend;;" % phrase
        if self._loader.would_load(functor, Limit.only()):
            return names
        if len(names) == 1:
            return []
        half = len(names) // 2
        return self._theorems_among(hole, names[:half]) + self._theorems_among(hole, names[half:])

    def _phrase_with(self, hole: Hole, tactic: bytes) -> bytes:
        """Returns the hole's phrase with this tactic in the hole's place."""
        before = self.filled(hole.phrase.start, hole.token.start).removeprefix(codecs.BOM_UTF8)
        return before + tactic + self._text[hole.token.end : hole.phrase.end]


def _meeting(names: Sequence[str]) -> bytes:
    return f"(Holes.meet [{'; '.join(names)}])".encode()


def _earlier_tactic(hammer: Hammer, goal: Goal, proofs: Sequence[HammerResult]) -> str | None:
    """Returns the script of another subgoal at this hole, if one closes this subgoal too."""
    for proof in proofs:
        if proof.script and tried(hammer, proof.script, goal).is_closed:
            return proof.script
    return None


def _axiom_use(proofs: Sequence[HammerResult]) -> AxiomUse:
    axioms = [axiom for proof in proofs for axiom in proof.axiom_use.axioms]
    lemmas = [lemma for proof in proofs for lemma in proof.axiom_use.lemmas]
    return AxiomUse(list(dict.fromkeys(axioms)), list(dict.fromkeys(lemmas)))
