"""The steps for a subgoal that Z3 has derived from a few lemmas. HOL Light has to do it again."""

import itertools
from collections.abc import Iterator, Sequence

from prooftrace.hammer.lemma import as_rewrites, cited
from prooftrace.hammer.library import Library
from prooftrace.hammer.procedures import procedures
from prooftrace.hammer.shapes import head_of
from prooftrace.hammer.sifting import KIND_OF_RULE, Sifted
from prooftrace.hammer.smtlib import is_encodable
from prooftrace.hammer.steps import INSTANCES, SIFTING, STRIP_THEN, UNDO_ALL, Step
from prooftrace.hammer.structure import Structure
from prooftrace.hol_light.described import Goal

_MOST_INSTANCES = 12


def steps_with(sifted: Sifted, goal: Goal, library: Library, kinds: Sequence[str]) -> list[Step]:
    """`kinds` are those of the steps that led here, the last first."""
    since = list(itertools.takewhile(lambda kind: kind not in SIFTING, kinds))
    structure = Structure(goal, library)
    steps = list(structure.stripping())
    if head_of(goal.conclusion) != "!":
        if since and all(map(is_encodable, goal.terms)):
            kind = "sift_arithmetic" if sifted.needs_arithmetic else "sift"
            steps.append(Step("sift", "", cited(sifted.lemmas), weight=2.0))
            steps.append(Step(kind, "", cited(sifted.lemmas), weight=2.0))
        instances = [each for each in sifted.instances if structure.can_quote(*each.terms)]
        if not since and 0 < len(instances) <= _MOST_INSTANCES:
            # The last comes to stand first, where the simplifier uses it on the others.
            instances.sort(key=lambda each: -sum(value.size for value in each.arguments))
            steps.append(Step("instances", INSTANCES, tuple(instances)))
            form = f"{STRIP_THEN}{INSTANCES} THEN ASM_SIMP_TAC[]"
            steps.append(Step("instances", form, tuple(instances), weight=1.2))
        steps += _closers(sifted, goal, library, not since)
        steps += _rewritings(sifted, goal)
        if sifted.needs_arithmetic:
            steps += [*structure.discharging(), *structure.splitting()]
    return [step for step in dict.fromkeys(steps) if library.offers(step.kind)]


def _closers(sifted: Sifted, goal: Goal, library: Library, is_fresh: bool) -> Iterator[Step]:
    """If it `is_fresh`, no step has come since Z3's answer."""
    asm, lemmas = "ASM_" if goal.assumptions else "", cited(sifted.lemmas)
    weight = 1.0 if is_fresh else 0.1
    if sifted.needs_arithmetic:
        lemmas += tuple(f for f in sifted.arithmetic if library.offers(KIND_OF_RULE[f.name]))
        weight /= 1 if sifted.arithmetic else 10
        for step in procedures(goal, library):
            if step.kind.endswith("arith"):
                yield step._replace(weight=0.2 if is_fresh and sifted.lemmas else 2.0)
    yield Step("meson_sifted", f"{asm}MESON_TAC[{{lemmas}}]", lemmas, weight=weight)
    yield Step("metis_sifted", f"{asm}METIS_TAC[{{lemmas}}]", lemmas, weight=weight)


def _rewritings(sifted: Sifted, goal: Goal) -> Iterator[Step]:
    asm, undo = ("ASM_", UNDO_ALL) if goal.assumptions else ("", "")
    yield Step("simplify_sifted", f"{undo}SIMP_TAC[]", weight=0.5)
    rewrites = [each for each in sifted.lemmas if each.terminates and not each.needs_guess]
    yield Step("simplify_sifted", f"{asm}SIMP_TAC[{{lemmas}}]", as_rewrites(rewrites))
    if definitions := [each for each in rewrites if each.defines]:
        yield Step("simplify_sifted", undo + "REWRITE_TAC[{lemmas}]", as_rewrites(definitions))
