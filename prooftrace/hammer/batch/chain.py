"""Makes lemmas of the goals that have been proved, for the goals that follow them."""

import re
from collections import Counter
from dataclasses import replace

import xxhash

from prooftrace.formats.statements import Statement
from prooftrace.hammer.prover import Hammer
from prooftrace.hol_light.branch import HolBranch
from prooftrace.hol_light.described import axioms_in, goals_in
from prooftrace.hol_light.session import Limit

_NAME = re.compile(r"[A-Z][A-Z0-9_]+")
_RESERVED = re.compile(r"^(THEN|ORELSE)|^F_F$|_(ASSUM|FIELD|RING|TAC)$")
"""The infix operators, and names that a tactic may have in another version of HOL Light."""


class LemmaChain:
    """A hammer whose HOL Light is a `branch`, in which one proved goal after another is bound."""

    def __init__(self, hammer: Hammer, branch: HolBranch) -> None:
        self._branch = branch
        self._hammer = replace(hammer, connect=branch.connect)
        self._names: set[str] = set()
        self._not_indexed: list[Statement] = []
        self._hash = xxhash.xxh64()
        self.goals = Counter[str]()
        """How often each goal's text has been made a lemma."""

    @property
    def digest(self) -> str:
        """A hash of the lemmas' names and goals, in order. It is empty while there is none."""
        return self._hash.hexdigest() if self.goals else ""

    def for_search(self) -> Hammer:
        """Returns a hammer that offers all the lemmas."""
        if self._not_indexed:
            index = self._hammer.index.with_theorems(self._not_indexed)
            self._hammer = replace(self._hammer, index=index)
            self._hammer.complete_index()
            self._not_indexed = []
        return self._hammer

    def for_replay(self) -> Hammer:
        """Returns a hammer in which a script may cite all the lemmas. It needs no new index."""
        if any(lemma.axioms for lemma in self._not_indexed):
            return self.for_search()  # The index says which lemmas rest on an axiom.
        return self._hammer

    def take_name(self, name: str) -> bool:
        """Takes a name for a script, unless binding it could hide what a later script needs."""
        if not _NAME.fullmatch(name) or _RESERVED.search(name) or name in self._names:
            return False
        with self._branch.connect() as session:
            reply = session.attempt("strings", Limit.only(), f"let _ = {name} in []")
        if reply.verdict == "done":
            return False
        self._names.add(name)
        return True

    def add(self, name: str, goal: str, script: str) -> None:
        """Binds a script that has been replayed, just as the printed file will."""
        self._branch.run(f"let {name} = {script};;")
        theory = self._hammer.index.statements.theory
        with self._branch.connect() as session:
            [stated] = goals_in(session.attempt("statement", Limit.only(), name), theory)
            replayed = session.attempt("replay", Limit.only(), stated.packed, name)
        lemma = Statement(
            name,
            file="",
            sequent=(frozenset(), stated.conclusion),
            binder_names=[],
            uses=(),
            axioms=tuple(axioms_in(replayed, theory)),
        )
        self._not_indexed.append(lemma)
        self._hash.update(repr([name, goal, bool(lemma.axioms)]).encode(errors="replace"))
        self.goals[goal] += 1
