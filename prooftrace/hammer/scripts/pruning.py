"""The edits that drop steps, branches and lemmas. They suit any tactic's text."""

import re
from collections.abc import Iterator

from prooftrace.hammer.scripts.editing import Edit, branchings, of_each_step
from prooftrace.hammer.scripts.script import Branches, Script, ScriptStep, branched
from prooftrace.hammer.scripts.source import (
    applied,
    lemma_lists,
    listed,
    occurrences,
    outline,
    split,
)

_MAX_GEN_TACS = 3  # before an induction
_SHORT_LIST = 5  # Of so few lemmas most are needed, and each is tried by itself.
_BRANCHES_TRIED = 2  # The last ones are the hardest cases, and so the likeliest to do for all.


def _without_start(script: Script) -> Iterator[Script]:
    """Yields the ends of a script, the shortest first, as when an induction was needless."""
    for start in reversed(range(1, len(script))):
        part = script[start]
        if isinstance(part, Branches):
            for branch in part.scripts[-_BRANCHES_TRIED:]:
                yield branch + script[start + 1 :]
        else:
            yield script[start:]


def _without_detour(script: Script) -> Iterator[Script]:
    """Drops the steps that take a quantifier off, if a SPEC_TAC only puts it back."""
    for end, part in enumerate(script):
        if not isinstance(part, ScriptStep) or "SPEC_TAC" not in part.text:
            continue
        for start, opening in enumerate(script[:end]):
            if isinstance(opening, ScriptStep) and re.search(r"\b(GEN|STRIP)_TAC", opening.text):
                for count in range(_MAX_GEN_TACS + 1):
                    yield script[:start] + (ScriptStep("GEN_TAC"),) * count + script[end + 1 :]


def _without_steps(script: Script) -> Iterator[Script]:
    """Drops one part, or two in a row of which the second undoes the first or needs it."""
    for length in (1, 2):
        for start in range(len(script) - length + 1):
            yield script[:start] + script[start + length :]


def _with_one_branch(script: Script) -> Iterator[Script]:
    """Puts one branch in place of all."""
    for before, branches, after in branchings(script):
        for branch in reversed(branches[-_BRANCHES_TRIED:]):
            yield before + branched([branch] * len(branches)) + after


def _weaker(text: str) -> Iterator[str]:
    """Yields tactics that ignore the assumptions, or that only rewrite."""
    for found in occurrences(r"\bASM[_ ](?!CASES_TAC)(?=\w+_TAC)", text):
        yield found.replaced_by("")
    for found in occurrences(r"\b(ASM_|)SIMP_TAC", text):
        yield found.replaced_by(f"{found.groups[0]}REWRITE_TAC")


def _with_fewer_lemmas(text: str) -> Iterator[str]:
    """Drops runs of a list's items, long and then short, from the last and least likely."""
    for found in lemma_lists(text):
        items = found.groups
        length = len(items) if len(items) > _SHORT_LIST else min(1, len(items))
        while length:
            for start in reversed(range(0, len(items), length)):
                yield found.replaced_by(listed(items[:start] + items[start + length :]))
            length //= 2


def _with_less_inside(text: str) -> Iterator[str]:
    """Drops a tactical such as REPEAT, or at any depth one of the tactics in its brackets."""
    if found := re.fullmatch(r"TRY (\w+)|REPEAT (CONJ_TAC|COND_CASES_TAC|GEN_TAC)", text):
        yield found[1] or found[2]
    elif found := re.fullmatch(r"(REPEAT|TRY|CHANGED_TAC|) ?\(~*\)", outline(text)):
        tactical = found[1]
        inside = text[text.index("(") + 1 : -1]
        if inside.startswith("CHANGED_TAC(") and len(split(inside, r"\bTHEN\b")) == 1:
            # One round of a loop may do, or that and the start of the next.
            body = inside.removeprefix("CHANGED_TAC(")[:-1]
            first, *_ = split(body, r"\bTHEN\b")
            yield from (body, f"{body} THEN {first}")
        elif tactical:
            yield inside
        for rest in _without_a_piece(inside):
            yield applied(tactical, rest) if tactical else rest


def _without_a_piece(text: str) -> Iterator[str]:
    for joint in ("THEN", "ORELSE"):
        pieces = split(text, rf"\b{joint}\b")
        for number in range(len(pieces) if len(pieces) > 1 else 0):
            yield f" {joint} ".join(pieces[:number] + pieces[number + 1 :])
    if re.fullmatch(r"CHANGED_TAC\(~*\)", outline(text)):
        for rest in _without_a_piece(text.removeprefix("CHANGED_TAC(")[:-1]):
            yield applied("CHANGED_TAC", rest)


PRUNING: list[Edit] = [
    _without_start,
    _without_detour,
    _without_steps,
    _with_one_branch,
    of_each_step(_weaker),
    of_each_step(_with_fewer_lemmas),
    of_each_step(_with_less_inside),
]
