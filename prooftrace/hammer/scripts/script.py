"""A script as HOL Light reads it: tactics that are joined by THEN and THENL, from left to right."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from prooftrace.hammer.proofs import Proof
from prooftrace.hammer.scripts.source import outline, split
from prooftrace.hammer.tactics import Quote

# Such a text cannot be cut at its THENs, nor stand after one without brackets.
_IS_INDIVISIBLE = re.compile(r"\b(ORELSE\w*|THENC|THEN_TCL|let|fun|if|match|try)\b")


@dataclass(frozen=True)
class ScriptStep:
    """One tactic, which is applied to every goal that is open before it."""

    text: str
    effort: float = field(default=0.0, compare=False)  # at most what the search saw it take


@dataclass(frozen=True)
class Branches:
    """The list after a THENL, with a script for each open goal. A single script is for them all."""

    scripts: tuple["Script", ...]

    def script_for(self, number: int) -> "Script":
        """Returns the script for the goal of this number, from 0."""
        return self.scripts[number if len(self.scripts) > 1 else 0]


Script = tuple[ScriptStep | Branches, ...]
"""The empty script is ALL_TAC."""


def parsed(text: str, effort: float = 0.0) -> Script:
    """Reads the text of a tactic, each step of which may take this effort."""
    if _IS_INDIVISIBLE.search(outline(text)):
        return (ScriptStep(f"({text})", effort),)
    script: Script = ()
    for piece in split(text, r"\bTHEN\b"):
        first, *lists = split(piece, r"\bTHENL\b")
        if any(not re.fullmatch(r"\[~*\]", outline(each)) for each in lists):
            return (ScriptStep(f"({text})", effort),)
        if first != "ALL_TAC":
            script += (ScriptStep(first, effort),)
        for each in lists:
            script += branched([parsed(branch, effort) for branch in split(each[1:-1], ";")])
    return script


def branched(scripts: list[Script]) -> Script:
    """Returns what applies each script to one of the open goals. Equal scripts are merged."""
    if len(set(scripts)) > 1:
        return (Branches(tuple(scripts)),)
    if not scripts:
        return ()
    # Without brackets, a THENL in the script would count the subgoals of all the goals together.
    has_branches = any(isinstance(part, Branches) for part in scripts[0])
    return (Branches((scripts[0],)),) if has_branches and len(scripts) > 1 else scripts[0]


def from_proof(proof: Proof, quote: Quote) -> Script:
    branches = [from_proof(subproof, quote) for subproof in proof.subproofs]
    return parsed(proof.tactic.text(quote), proof.effort) + branched(branches)


def steps_of(script: Script) -> Iterator[ScriptStep]:
    """Yields the steps at any depth, in the order in which they are written."""
    for part in script:
        if isinstance(part, ScriptStep):
            yield part
        else:
            for branch in part.scripts:
                yield from steps_of(branch)
