"""Proposes tactics that rebuild a proof of Z3's in HOL Light, from the lemmas in its unsat core."""

from collections.abc import Iterator, Sequence

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import cite, cite_as_rewrites
from prooftrace.hammer.proposers.procedures import procedures
from prooftrace.hammer.proposers.quoting import asm_prefix, undischarge_all
from prooftrace.hammer.proposers.structure import StructuralProposer
from prooftrace.hammer.shapes import has_conditional, head_of, is_encodable
from prooftrace.hammer.smt.selection import KIND_OF_RULE, UnsatCore
from prooftrace.hammer.tactics import (
    INSTANCES,
    SPLIT_AND_SIMPLIFY,
    STRIP_THEN,
    Z3_KINDS,
    Tactic,
    as_template,
)
from prooftrace.hol_light.described import Goal

_MAX_INSTANCES = 12


def reconstructions(
    core: UnsatCore, goal: Goal, index: LemmaIndex, kinds: Sequence[str]
) -> list[Tactic]:
    """Returns the tactics for a goal that Z3 has derived from `core`, or for a subgoal of it.

    `kinds` are those of the tactics that led here, the last first.
    """
    is_fresh = not kinds or kinds[0] in Z3_KINDS
    structure = StructuralProposer(goal, index)
    tactics = list(structure.stripping())
    if head_of(goal.conclusion) != "!":
        if is_fresh:
            tactics += _instances(core, structure)
        elif all(map(is_encodable, goal.terms)):  # A subgoal may follow from fewer lemmas.
            kind = "sift_arithmetic" if core.needs_arithmetic else "sift"
            tactics.append(Tactic("sift", "", cite(core.lemmas), weight=2.0))
            tactics.append(Tactic(kind, "", cite(core.lemmas), weight=2.0))
        tactics += _closers(core, goal, index, is_fresh)
        tactics += _rewritings(core, goal)
        if core.needs_arithmetic:
            tactics += [*structure.discharging(), *structure.splitting()]
    return [tactic for tactic in dict.fromkeys(tactics) if index.offers(tactic.kind)]


def _instances(core: UnsatCore, structure: StructuralProposer) -> Iterator[Tactic]:
    """Yields tactics that assume the lemmas at the values that Z3 chose."""
    instances = [each for each in core.instances if structure.can_quote(*each.terms)]
    if 0 < len(instances) <= _MAX_INSTANCES:
        # The last comes to stand first, where the simplifier uses it on the others.
        instances.sort(key=lambda each: -sum(value.size for value in each.arguments))
        yield Tactic("instances", INSTANCES, tuple(instances))
        template = f"{STRIP_THEN}{INSTANCES} THEN ASM_SIMP_TAC[]"
        yield Tactic("instances", template, tuple(instances), weight=1.2)


def _closers(core: UnsatCore, goal: Goal, index: LemmaIndex, is_fresh: bool) -> Iterator[Tactic]:
    """Yields tactics that may close the goal. It `is_fresh` if none has run since Z3's answer."""
    asm = asm_prefix(goal)
    lemmas = cite(core.lemmas)
    weight = 1.0 if is_fresh else 0.1
    if core.needs_arithmetic:
        lemmas += tuple(fact for fact in core.arithmetic if index.offers(KIND_OF_RULE[fact.name]))
        if not core.arithmetic:  # First-order search would lack what Z3 knew of numbers.
            weight /= 10
        for tactic in procedures(goal, index):
            if tactic.kind in KIND_OF_RULE.values():
                yield tactic._replace(weight=0.2 if is_fresh and core.lemmas else 2.0)
    yield Tactic("meson_sifted", asm + "MESON_TAC[{lemmas}]", lemmas, weight=weight)
    definitions = cite_as_rewrites(each for each in core.lemmas if each.defines and each.terminates)
    if definitions and is_fresh:  # MESON splits a goal, but never a definition, before it searches.
        names = "; ".join(each.text(index.quote) for each in definitions)
        unfold = f"{undischarge_all(goal)}REWRITE_TAC[{as_template(names)}] THEN "
        others = tuple(each for each in lemmas if each not in definitions)
        yield Tactic("meson_sifted", unfold + "MESON_TAC[{lemmas}]", others, weight=weight)
    yield Tactic("metis_sifted", asm + "METIS_TAC[{lemmas}]", lemmas, weight=weight)


def _rewritings(core: UnsatCore, goal: Goal) -> Iterator[Tactic]:
    asm = asm_prefix(goal)
    undischarge = undischarge_all(goal)
    yield Tactic("simplify_sifted", undischarge + "SIMP_TAC[]", weight=0.5)
    rewrites = [each for each in core.lemmas if each.terminates and not each.needs_guess]
    yield Tactic("simplify_sifted", asm + "SIMP_TAC[{lemmas}]", cite_as_rewrites(rewrites))
    if has_conditional(goal.conclusion):
        yield Tactic("simplify_cases", SPLIT_AND_SIMPLIFY, cite_as_rewrites(rewrites))
    if definitions := [each for each in rewrites if each.defines]:
        template = undischarge + "REWRITE_TAC[{lemmas}]"
        yield Tactic("simplify_sifted", template, cite_as_rewrites(definitions))
