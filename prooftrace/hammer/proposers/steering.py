"""Proposes the user's own: the lemmas and tactics that they name, and their files' procedures."""

import functools
import heapq
import math
from collections.abc import Iterable, Iterator

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import cite, cite_as_rewrites
from prooftrace.hammer.proposers.quoting import asm_prefix, undischarge_all
from prooftrace.hammer.shapes import constants_of
from prooftrace.hammer.tactics import UNDISCHARGE_ALL, Tactic, as_template
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol_light.described import Goal

_MAX_PROCEDURES = 5
_NEAREST_USES = 2  # A procedure's weight is its mean similarity over so many of its uses.
_LEAST_SIMILARITY = 0.05  # the weighted Jaccard index of two sets of constants


def steered_tactics(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    steering = index.steering
    asm = asm_prefix(goal)
    if lemmas := [index[name] for name in steering.lemmas if name in index]:
        rewrites = cite_as_rewrites(each for each in lemmas if each.terminates)
        yield Tactic("steered", asm + "MESON_TAC[{lemmas}]", cite(lemmas))
        yield from [Tactic("steered", asm + "SIMP_TAC[{lemmas}]", rewrites)] if rewrites else []
    texts = [_bracketed(each, unless=_is_application(each)) for each in steering.tactics]
    for conversion in [
        _bracketed(each, unless=each.isidentifier()) for each in steering.conversions
    ]:
        texts += [f"CONV_TAC {conversion}", f"CONV_TAC(DEPTH_CONV {conversion})"]
    for template in map(as_template, texts):
        yield Tactic("registered", template)
        yield from [Tactic("registered", UNDISCHARGE_ALL + template)] if goal.assumptions else []


def procedure_tactics(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    """Yields the loaded files' own procedures that have been used on goals like this one."""
    rarity = functools.cache(lambda name: math.log1p(index.visible / (1 + index.mentions(name))))
    own = set(constants_of(goal.terms)) - LOGIC - NUMERALS

    def similarity(constants: Iterable[str]) -> float:
        other = set(constants) - LOGIC - NUMERALS
        shared = math.fsum(map(rarity, own & other))
        return shared / math.fsum(map(rarity, own | other)) if shared else 0.0

    scored = []
    for procedure in index.steering.procedures:
        uses = [similarity(constants) for name, constants in procedure.uses if name in index]
        scored.append((sum(heapq.nlargest(_NEAREST_USES, uses)) / _NEAREST_USES, procedure))
    undischarge = undischarge_all(goal)
    for score, (name, is_tactic, _) in heapq.nlargest(_MAX_PROCEDURES, scored):
        if score >= _LEAST_SIMILARITY:
            is_rule = "_CONV" not in name
            text = f"CONV_TAC {name}" if is_rule else f"CONV_TAC(ONCE_DEPTH_CONV {name})"
            yield Tactic("procedure", undischarge + (name if is_tactic else text), weight=score)


def _is_application(text: str) -> bool:
    """Whether it is a name, or names applied to each other, which need no brackets before THEN."""
    words = text.split()
    return all(each.isidentifier() and not each.startswith(("THEN", "ORELSE")) for each in words)


def _bracketed(text: str, unless: bool) -> str:
    return text if unless else f"({text})"
