"""A proof as a tree of tactics: how it is printed as a script, and how it is pruned."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from prooftrace.hammer.tactics import (
    INDUCTIONS,
    INSTANCES,
    PUSH_CASTS,
    STRIP_THEN,
    THEN_SIMPLIFY,
    THEN_TIDY,
    UNDISCHARGE_ALL,
    Quote,
    Tactic,
)
from prooftrace.hol.parser import Parser
from prooftrace.hol.terms import Term
from prooftrace.hol_light.described import Goal

_LINE_WIDTH = 78
_UP_TO_A_BREAK = re.compile(r"(?:`[^`]*`|[^`])+?(?:; | THEN |$)")

_PRUNING_PASSES = 2  # Fewer lemmas can make a tactic needless, and the other way round.
_MAX_GEN_TACS = 3  # before an induction

_PLAINER = {
    THEN_TIDY: "",
    THEN_SIMPLIFY: "",
    " THEN REPEAT CONJ_TAC": "",
    UNDISCHARGE_ALL: "",
    STRIP_THEN: "",
    f"{PUSH_CASTS} THEN ": "",
    f"{INSTANCES} THEN ": "",
    "SIMP_TAC": "REWRITE_TAC",
}
"""The replacements that pruning tries in a tactic's template, in this order."""


class Proof(NamedTuple):
    """A tactic that was applied to a goal, and a proof of each subgoal that it left."""

    goal: Goal
    tactic: Tactic
    effort: float  # that this one tactic took
    subproofs: tuple["Proof", ...]

    def parts(self) -> Iterator["Proof"]:
        """Yields this proof and all within it, in preorder."""
        yield self
        for subproof in self.subproofs:
            yield from subproof.parts()

    @property
    def total_effort(self) -> float:
        return sum(part.effort for part in self.parts())

    def text(self, quote: Quote, indent: int = 0) -> str:
        """Returns the proof as one compound tactic. Lines after the first start at `indent`."""
        first = _wrapped(self.tactic.text(quote), indent)
        margin = "\n" + " " * indent
        branches = [subproof.text(quote, indent + 2) for subproof in self.subproofs]
        if not branches:
            return first
        # Equal branches can follow one THEN, unless a THENL in them would count all the subgoals.
        if len(branches) > 1 and (len(set(branches)) > 1 or " THENL" in branches[0]):
            listed = "; ".join(branches)
            if "\n" in listed or indent + len(listed) > _LINE_WIDTH:
                listed = f";{margin}  ".join(branches)
            return f"{first} THENL{margin} [{listed}]"
        rest = self.subproofs[0].text(quote, indent)
        joined_line = f"{margin}{first} THEN ".rpartition("\n")[2] + rest.partition("\n")[0]
        separator = " " if len(joined_line) <= _LINE_WIDTH else margin
        return f"{first} THEN{separator}{rest}"


def _wrapped(text: str, indent: int) -> str:
    """Breaks a long line after a THEN or a semicolon, but never within a quotation."""
    lines = [" " * indent]
    for piece in _UP_TO_A_BREAK.findall(text):
        if lines[-1].strip() and len(lines[-1] + piece.rstrip()) > _LINE_WIDTH:
            is_in_list = lines[-1].endswith("; ")
            lines.append(" " * (indent + 2 if is_in_list else indent))
        lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines).lstrip()


def quotation(parser: Parser, term: Term, binder_names: Sequence[str] = ()) -> str:
    """Writes a term between backquotes, with the type annotations that it needs."""
    # Only a string literal can hold a backquote, and there it can be written by its code.
    return "`" + parser.unparse(term, binder_names).replace("`", r"\096") + "`"


def script_of(statement: str, tactic: str) -> str:
    return f"prove\n ({statement},\n  {tactic})"


Check = Callable[[Proof], bool]
"""A function that says whether a whole proof closes its goal."""


def pruned(proof: Proof, works: Check) -> Proof:
    """Drops tactics and lemmas from a proof for as long as it still `works`."""
    for _ in range(_PRUNING_PASSES):
        shorter = _pruned_once(proof, works)
        if shorter == proof:
            break
        proof = shorter
    return proof


def _pruned_once(proof: Proof, works: Check) -> Proof:
    for subproof in _without_first_tactic(proof):
        shorter = subproof._replace(goal=proof.goal)
        if works(shorter):
            return _pruned_once(shorter, works)
    proof = _with_pruned_branches(proof, works)
    proof = _with_fewer_lemmas(proof, works)
    return _with_plainer_tactic(proof, works)


def _without_first_tactic(proof: Proof) -> Iterator[Proof]:
    """Yields the proofs that might close the goal in this one's place: its last two branches."""
    for subproof in proof.subproofs[-2:]:
        yield subproof
        tactic = subproof.tactic
        if proof.tactic.kind == "open" and tactic.kind in INDUCTIONS:
            # The induction quantifies a variable again, so it may do on the unopened goal.
            induction = tactic.template.rpartition("SPEC_TAC({0},{0}) THEN ")[2]
            for count in range(_MAX_GEN_TACS + 1):
                template = "GEN_TAC THEN " * count + induction
                yield subproof._replace(tactic=tactic._replace(template=template))


def _with_pruned_branches(proof: Proof, works: Check) -> Proof:
    """Prunes each branch, and tries one of the last two in place of all.

    A branch's goal is the one that the search met. Changes above may since have altered it, so the
    whole is checked again.
    """
    branches = tuple(_pruned_once(subproof, works) for subproof in proof.subproofs)
    uniform = [(branch,) * len(branches) for branch in branches[-2:]] if len(branches) > 1 else []
    for subproofs in (*uniform, branches):
        shorter = proof._replace(subproofs=subproofs)
        if subproofs != proof.subproofs and works(shorter):
            return shorter
    return proof


def _with_fewer_lemmas(proof: Proof, works: Check) -> Proof:
    """Drops runs of the first tactic's lemmas, long and then short, from the least likely."""
    length = len(proof.tactic.lemmas) if proof.tactic.takes_list else 0
    while length:
        for start in reversed(range(0, len(proof.tactic.lemmas), length)):
            lemmas = proof.tactic.lemmas[:start] + proof.tactic.lemmas[start + length :]
            shorter = proof._replace(tactic=proof.tactic._replace(lemmas=lemmas))
            if works(shorter):
                proof = shorter
        length = min(length, len(proof.tactic.lemmas)) // 2
    return proof


def _with_plainer_tactic(proof: Proof, works: Check) -> Proof:
    for old, new in _PLAINER.items():
        if old not in proof.tactic.template:
            continue
        template = proof.tactic.template.replace(old, new)
        lemmas = proof.tactic.lemmas if "{lemmas}" in template else ()
        plainer = proof._replace(tactic=proof.tactic._replace(template=template, lemmas=lemmas))
        if works(plainer):
            proof = plainer
    return proof
