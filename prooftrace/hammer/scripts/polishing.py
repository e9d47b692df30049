"""The edits that say the same thing as a HOL Light author would."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from prooftrace.hammer.scripts.editing import Edit, branchings, of_each_pair, of_each_step
from prooftrace.hammer.scripts.layout import laid_out
from prooftrace.hammer.scripts.script import (
    Branches,
    Script,
    ScriptStep,
    branched,
    parsed,
    steps_of,
)
from prooftrace.hammer.scripts.source import (
    applied,
    listed,
    lists,
    occurrences,
    outline,
)

_PLAINER = {
    r"\bIMP_REWRITE_TAC\[([\w']+)\]": "MATCH_MP_TAC {0}",
    r"\bI(SPECL?)\b": "{0}",
    r" ?\(derive_strong_induction\([\w']+, ?([\w']+)\)\)": " {0}",
    r"\b(\w+_TAC|REPEAT|TRY) ?\(([\w']+)\)": "{0} {1}",
    r"^FIRST_X_ASSUM\(MP_TAC o check\(is_imp o concl\)\)$": "POP_ASSUM MP_TAC",
}
"""Patterns in a step, each with what is tried in its place."""

_ONE = r"\[(`~*`|\[[`~; ]*\])\]"  # a list of one term, or of one list of terms
_FOR_ONE_ITEM = {
    rf"MAP_EVERY \(fun t -> SPEC_TAC\(t,t\)\) {_ONE}": "SPEC_TAC({0},{0})",
    rf"\(fun th -> MAP_EVERY \(MP_TAC o C (I?SPECL?) th\) {_ONE}\)": "(MP_TAC o {0} {1})",
    rf"MAP_EVERY \((\w+) o (\w+(?:\[[^\]]*\])?)\) {_ONE}": "{0}({1} {2})",
}
"""The forms of MAP_EVERY that take a function, each with what it means for a list of one item."""

_UNDISCHARGING = ("REPEAT(POP_ASSUM MP_TAC)", "POP_ASSUM MP_TAC")
_WITH_LEMMAS = re.compile(r"(ASM_|)(REWRITE|SIMP|MESON|METIS)_TAC\[~*\]")


def _replaced(replacements: dict[str, str], text: str) -> Iterator[str]:
    for pattern, replacement in replacements.items():
        for found in occurrences(pattern, text):
            yield found.replaced_by(replacement.format(*found.groups))


def _without_short_lists(text: str) -> Iterator[str]:
    """Spells out a list of one term or theorem."""
    yield from _replaced(_FOR_ONE_ITEM, text)
    for found in lists(text):
        before, items, after = found
        if len(items) == 1 and (rule := re.search(r"\b(I?SPEC|GEN)L $", before)):
            yield f"{before[: rule.start()]}{rule[1]} {items[0]}{after}"
        if len(items) == 1 and (tactic := re.search(r"\bMAP_EVERY (\w+) $", before)):
            yield before[: tactic.start()] + applied(tactic[1], items[0]) + after


def _merged_steps(first: str, second: str) -> Iterator[str]:
    """Yields single steps that may do the work of two."""
    if merged := _with_all_lemmas([first, second]):
        yield merged
    if first in _UNDISCHARGING:
        if second.startswith("SET_TAC"):
            yield f"ASM {second}"
        elif re.match(r"(\w*ARITH|MESON|METIS|SIMP|REWRITE)_TAC\b", second):
            yield f"ASM_{second}"
    if first == second and re.fullmatch(r"(GEN|STRIP|DISCH|CONJ)_TAC", first):
        yield f"REPEAT {first}"


def _with_all_lemmas(texts: list[str]) -> str | None:
    """Returns one tactic with the lemmas of several that differ in little else, or None."""
    matches = [found for text in texts if (found := _WITH_LEMMAS.fullmatch(outline(text)))]
    names = {found[2] for found in matches}
    if names == {"REWRITE", "SIMP"}:
        names = {"SIMP"}
    if len(matches) < len(texts) or len(names) > 1:
        return None
    prefix = "ASM_" if any(found[1] for found in matches) else ""
    lemmas = dict.fromkeys(lemma for text in texts for lemma in next(lists(text)).groups)
    return f"{prefix}{names.pop()}_TAC{listed([*lemmas])}"


def _with_common_start(script: Script) -> Iterator[Script]:
    """Moves a step that all branches start with in front of them. Their lemmas may be pooled."""
    for before, branches, after in branchings(script):
        firsts = [branch[0] for branch in branches if branch and isinstance(branch[0], ScriptStep)]
        if len(firsts) < max(2, len(branches)):
            continue
        texts = [*dict.fromkeys(step.text for step in firsts)]
        common = texts[0] if len(texts) == 1 else _with_all_lemmas(texts)
        if not common:
            continue
        start = (*before, ScriptStep(common, sum(step.effort for step in firsts)))
        rests = [branch[1:] for branch in branches]
        yield start + branched([rest for rest in rests if rest]) + after
        if not all(rests):  # The step may leave a goal open for what follows the branches.
            yield start + branched(rests) + after


def _with_common_end(script: Script) -> Iterator[Script]:
    """Moves a step that several branches end with behind them all. The others leave it no goal."""
    for before, branches, after in branchings(script):
        lasts = [branch[-1] for branch in branches if branch and isinstance(branch[-1], ScriptStep)]
        for last in dict.fromkeys(lasts):
            if lasts.count(last) > 1:
                effort = max(step.effort for step in lasts if step == last)
                rests = [branch[:-1] if branch[-1:] == (last,) else branch for branch in branches]
                yield (*before, *branched(rests), replace(last, effort=effort), *after)


def _nested(script: Script) -> Iterator[Script]:
    """Moves the branches of a THENL that follows another into the one branch that can take them."""
    for before, branches, after in branchings(script):
        if not after or not isinstance(after[0], Branches):
            continue
        later = list(after[0].scripts)
        spare = len(later) - len(branches)
        for number, branch in enumerate(branches):
            if branch and spare >= -1:  # Each of the others is taken to leave one goal.
                end = number + 1 + spare
                endings = [*later[:number], branched(later[number:end]), *later[end:]]
                joined = [start + rest for start, rest in zip(branches, endings, strict=True)]
                yield before + branched(joined) + after[1:]


def _in_sequence(script: Script) -> Iterator[Script]:
    """Runs the distinct branches one after another on all goals, under TRY if one is repeated."""
    for before, branches, after in branchings(script):
        distinct = [branch for branch in dict.fromkeys(branches) if branch]
        if len(distinct) < 2 or len(distinct) == len(branches):
            continue
        *earlier, last = sorted(distinct, key=len)
        for attempt in (_as_it_is, _tried, _tried_to_close):
            yield (*before, *itertools.chain(*map(attempt, earlier)), *last, *after)


def _as_it_is(script: Script) -> Script:
    return script


def _tried(script: Script) -> Script:
    effort = sum(step.effort for step in steps_of(script))
    return parsed(applied("TRY", re.sub(r"\n *", " ", laid_out(script))), effort)


def _tried_to_close(script: Script) -> Script:
    return _tried((*script, ScriptStep("NO_TAC")))


TIDYING: list[Edit] = [of_each_step(_without_short_lists)]
"""These edits keep a script's meaning, so they are made even when no effort is left for checks."""

POLISHING: list[Edit] = [
    _nested,
    _with_common_start,
    _in_sequence,
    _with_common_end,
    of_each_pair(_merged_steps),
    *TIDYING,
    of_each_step(functools.partial(_replaced, _PLAINER)),
]
