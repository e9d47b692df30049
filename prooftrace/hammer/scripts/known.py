"""Recognizes a goal that a theorem states already, and cites that theorem."""

from collections.abc import Iterator
from typing import NamedTuple

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.scripts.source import applied
from prooftrace.hammer.shapes import generalized, operands
from prooftrace.hol.terms import Abs, Bound, Comb, Const, Term, Var
from prooftrace.hol.types import Type, TypeVariable, match_type


class KnownTheorem(NamedTuple):
    """A theorem that states a goal, as a whole or in one conjunct."""

    name: str
    is_whole: bool

    def tactics(self) -> list[str]:
        """Returns the tactics that may prove the goal by citing it, the plainest first."""
        name = self.name
        if self.is_whole:
            return [applied("MATCH_ACCEPT_TAC", name), f"MESON_TAC[{name}]"]
        conjuncts = applied("CONJUNCTS", applied("SPEC_ALL", name))
        return [
            f"REWRITE_TAC[{name}]",
            f"MESON_TAC[{name}]",
            f"MAP_FIRST MATCH_ACCEPT_TAC ({conjuncts})",
        ]


def known_theorem(claim: Term, index: LemmaIndex) -> KnownTheorem | None:
    """Returns the visible theorem that states the claim most nearly, and of those the earliest.

    The two may differ in the names of variables and in their outer quantifiers, and the claim's
    types may be instances of the theorem's.
    """
    _, body = generalized(claim)
    found = []
    for lemma in index.lemmas[: index.visible]:
        if lemma.statement.size < body.size or lemma.name not in index:
            continue
        for number, part in enumerate(_parts(lemma.statement, body.size)):
            if part.size == body.size and _is_variant(part, body):
                distance = number > 0, lemma.statement is not claim
                found.append((distance, KnownTheorem(lemma.name, is_whole=number == 0)))
    return min(found, key=lambda pair: pair[0])[1] if found else None


def _parts(statement: Term, size: int) -> Iterator[Term]:
    """Yields a statement and then its conjuncts down to this size, without their quantifiers."""
    waiting = [statement]
    while waiting:
        _, body = generalized(waiting.pop())
        yield body
        if body.size > size:
            waiting += operands("/\\", body)


def _is_variant(general: Term, special: Term) -> bool:
    """Whether instantiating types, and renaming variables one to one, turns one into the other."""
    types: dict[TypeVariable, Type] | None = {}
    pairs: set[tuple[Var | int, Var | int]] = set()
    waiting = [(general, special, 0)]
    while waiting:
        left, right, depth = waiting.pop()
        if type(left) is Comb and type(right) is Comb:
            waiting.append((left.argument, right.argument, depth))
            waiting.append((left.function, right.function, depth))
            continue
        ours, theirs = _outer_variable(left, depth), _outer_variable(right, depth)
        if ours is not None and theirs is not None:
            pairs.add((ours, theirs))
        elif type(left) is Abs and type(right) is Abs:
            waiting.append((left.body, right.body, depth + 1))
        elif not _is_same_leaf(left, right):
            return False
        types = match_type(left.type, right.type, types)
        if types is None:
            return False
    return len(pairs) == len({ours for ours, _ in pairs}) == len({theirs for _, theirs in pairs})


def _outer_variable(term: Term, depth: int) -> Var | int | None:
    """Returns a free variable, or the index of one that is bound outside `depth` binders."""
    if type(term) is Bound and term.index >= depth:
        return term.index - depth
    return term if type(term) is Var else None


def _is_same_leaf(left: Term, right: Term) -> bool:
    if type(left) is Const and type(right) is Const:
        return left.constant is right.constant
    return type(left) is Bound and type(right) is Bound and left.index == right.index
