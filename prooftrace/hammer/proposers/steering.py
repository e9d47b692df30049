"""Proposes what the user has asked for: their lemmas, their tactics and their conversions."""

from collections.abc import Iterator

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import cite, cite_as_rewrites
from prooftrace.hammer.tactics import UNDISCHARGE_ALL, Tactic
from prooftrace.hol_light.described import Goal


def steered_tactics(goal: Goal, index: LemmaIndex) -> Iterator[Tactic]:
    steering = index.steering
    asm = "ASM_" if goal.assumptions else ""
    if lemmas := [index[name] for name in steering.lemmas if name in index]:
        rewrites = cite_as_rewrites(each for each in lemmas if each.terminates)
        yield Tactic("steered", asm + "MESON_TAC[{lemmas}]", cite(lemmas))
        yield from [Tactic("steered", asm + "SIMP_TAC[{lemmas}]", rewrites)] if rewrites else []
    texts = [_bracketed(each, unless=_is_application(each)) for each in steering.tactics]
    for conversion in [
        _bracketed(each, unless=each.isidentifier()) for each in steering.conversions
    ]:
        texts += [f"CONV_TAC {conversion}", f"CONV_TAC(DEPTH_CONV {conversion})"]
    for template in [text.replace("{", "{{").replace("}", "}}") for text in texts]:
        yield Tactic("registered", template)
        yield from [Tactic("registered", UNDISCHARGE_ALL + template)] if goal.assumptions else []


def _is_application(text: str) -> bool:
    """Whether it is a name, or names applied to each other, which need no brackets before THEN."""
    words = text.split()
    return all(each.isidentifier() and not each.startswith(("THEN", "ORELSE")) for each in words)


def _bracketed(text: str, unless: bool) -> str:
    return text if unless else f"({text})"
