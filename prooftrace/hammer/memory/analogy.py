"""Aligns a recorded goal with the present one, and carries a tactic's text over from it.

The alignment is a guess. A wrong one costs only an attempt.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from prooftrace.hammer.lemmas.index import LemmaIndex
from prooftrace.hammer.lemmas.lemma import Lemma
from prooftrace.hammer.memory.features import features_of
from prooftrace.hammer.scripts.source import masked, quotations, with_quotations
from prooftrace.hammer.shapes import conjuncts, generalized, head_of, operands, spine
from prooftrace.hammer.theories import LOGIC, NUMERALS
from prooftrace.hol.printer import show_type
from prooftrace.hol.terms import Abs, Bound, Term, Var, free_variables
from prooftrace.hol.types import Type, TypeApplication, TypeVariable

_NAME = re.compile(r"[A-Za-z_][\w']*")
_MAX_HYPOTHESES = 12
_LARGEST_VALUE = 40  # the size of a term that may stand for a variable
_SIZE_RATIO = 1.7  # A lemma's analogue is at most so many times larger or smaller.
_LEAST_LIKENESS = 1.2  # of a lemma's analogue, out of 4


class Parts(NamedTuple):
    """A goal as its claim, and all that the claim may assume, however far it has been stripped."""

    claim: Term
    hypotheses: list[Term]

    @classmethod
    def of(cls, terms: Sequence[Term]) -> "Parts":
        claim, *assumptions = terms
        hypotheses: list[Term] = []
        _, claim = generalized(claim)
        while pair := operands("==>", claim):
            hypotheses += conjuncts(pair[0])
            _, claim = generalized(pair[1])
        return cls(claim, [*hypotheses, *assumptions])


class Analogy:
    """What each variable, constant and type of a recorded goal has become in the present one."""

    def __init__(self, recorded: Sequence[Term], present: Parts) -> None:
        self.variables: dict[str, Term] = {}
        self.constants: dict[str, str] = {}
        self.types: dict[str, Type] = {}
        self._recorded = recorded
        self._agreeing = 0
        self._disagreeing = 0
        source = Parts.of(recorded)
        self._align(source.claim, present.claim)
        self.claim_fit = self.fit
        unused = present.hypotheses[:_MAX_HYPOTHESES]
        for hypothesis in source.hypotheses[:_MAX_HYPOTHESES]:
            if partner := _most_like(hypothesis, unused):
                unused.remove(partner)
                self._align(hypothesis, partner)
            else:
                self._disagreeing += hypothesis.size // 4

    @property
    def fit(self) -> float:
        """The share of the two goals that has been aligned, from 0 to 1."""
        return self._agreeing / (self._agreeing + self._disagreeing + 1)

    def _align(self, recorded: Term, present: Term) -> None:
        waiting = [(recorded, present)]
        while waiting:
            old, new = waiting.pop()
            if type(old) is Var or type(old) is Bound:
                self._agreeing += 1
                self._disagreeing += new.size // 4
                self._align_types(old.type, new.type)
                if type(old) is Var and not new.loose and new.size <= _LARGEST_VALUE:
                    self.variables.setdefault(old.name, new)
            elif type(old) is Abs and type(new) is Abs:
                self._align_types(old.domain, new.domain)
                waiting.append((old.body, new.body))
            elif (pairs := self._aligned_arguments(old, new)) is not None:
                self._agreeing += 1
                waiting += reversed(pairs)
            else:
                self._disagreeing += 1 + max(old.size, new.size) // 2

    def _aligned_arguments(self, old: Term, new: Term) -> list[tuple[Term, Term]] | None:
        """Pairs the parts of two applications, or returns None if they are too unlike."""
        (old_head, old_arguments), (new_head, new_arguments) = spine(old), spine(new)
        if len(old_arguments) != len(new_arguments):
            return None
        pairs = list(zip(old_arguments, new_arguments, strict=True))
        old_name, new_name = head_of(old), head_of(new)
        if old_name == new_name == "NUMERAL":
            return []
        if not old_name and pairs:
            return [(old_head, new_head), *pairs]
        is_fixed = not (LOGIC | NUMERALS).isdisjoint([old_name, new_name])
        if not old_name or not new_name or (old_name != new_name and is_fixed):
            return None
        self.constants.setdefault(old_name, new_name)
        return pairs

    def _align_types(self, recorded: Type, present: Type) -> None:
        waiting = [(recorded, present)]
        while waiting:
            old, new = waiting.pop()
            if type(old) is TypeVariable:
                self.types.setdefault(old.name, new)
            elif type(old) is TypeApplication and not old.arguments:
                self.types.setdefault(old.operator.name, new)
            elif type(old) is type(new) is TypeApplication and old.operator is new.operator:
                waiting += zip(old.arguments, new.arguments, strict=True)

    def with_terms(self, text: str, names: set[str], quote: Callable[[Term], str]) -> str | None:
        """Adapts a tactic's quotations, or returns None if one has a variable with no counterpart.

        `names` are those of the present goal's variables.
        """
        if "`" not in text:
            return text
        words = {word for each in quotations(text) for word in _NAME.findall(each)}
        changes = {old: new for old, new in self.constants.items() if _NAME.fullmatch(new)}
        for name in words.intersection(self.types):
            shown = show_type(self.types[name])
            changes[name] = shown if _NAME.fullmatch(shown) else f"({shown})"
        for name in words.intersection(each.name for each in free_variables(*self._recorded)):
            value = self.variables.get(name)
            if value is None and name not in names:
                return None
            if value is not None:
                changes[name] = value.name if type(value) is Var else f"({quote(value)[1:-1]})"

        def changed(quotation: str) -> str:
            return _NAME.sub(lambda found: changes.get(found[0], found[0]), quotation)

        adapted = with_quotations(text, changed)
        # HOL Light numbers the variables and types that it makes up differently in each process.
        return None if re.search(r"(?<![\w'])[_?]\d", adapted) else adapted


def _most_like(hypothesis: Term, others: list[Term]) -> Term | None:
    if hypothesis in others:
        return hypothesis
    own = features_of(hypothesis)
    described = [features_of(each) for each in others]
    for field in ("shape", "skeleton", "head"):
        for other, features in zip(others, described, strict=True):
            if getattr(features, field) == getattr(own, field):
                return other
    return None


def analogous_lemma(name: str, changes: frozenset[tuple[str, str]], index: LemmaIndex) -> str:
    """Names the lemma that says of the new constants what this one says of the old, or itself."""
    lemma = index[name]
    renamed = dict(changes)
    wanted = {renamed.get(each, each) for each in lemma.constants}
    rarest = min(sorted(renamed.values()), key=index.mentions)
    smallest, largest = lemma.statement.size / _SIZE_RATIO, lemma.statement.size * _SIZE_RATIO
    own = features_of(lemma.statement)

    def likeness(other: Lemma) -> float:
        features = features_of(other.statement)
        return (
            (features.skeleton == own.skeleton)
            + _jaccard(set(features.skeletons), set(own.skeletons))
            + _jaccard(set(other.constants) - LOGIC, wanted - LOGIC)
            + _jaccard(set(other.name.split("_")), set(name.split("_")))
        )

    candidates = [
        each
        for each in index.mentioning(rarest)
        if smallest <= each.statement.size <= largest
        and all(new in each.constants and old not in each.constants for old, new in changes)
    ]
    best = max(candidates, key=likeness, default=lemma)
    return best.name if likeness(best) >= _LEAST_LIKENESS else name


def with_names(text: str, names: dict[str, str]) -> str:
    """Replaces names in a tactic's text, outside its quotations."""
    for found in reversed(list(_NAME.finditer(masked(text))) if names else []):
        if found[0] in names:
            name = names[found[0]]
            text = (
                text[: found.start()] + (f"({name})" if " " in name else name) + text[found.end() :]
            )
    return text


def _jaccard(these: set[object] | set[str] | set[int], those: set[str] | set[int]) -> float:
    return len(these.intersection(those)) / max(1, len({*these, *those}))
