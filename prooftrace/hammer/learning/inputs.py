"""The inputs of the networks that score tactics and subgoals.

Trained weights depend on their order. The divisors bring each to a scale of about 1. None names a
constant beyond the core's, or a lemma, since a user's are new to the networks.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from prooftrace.hammer.learning.networks import TOKEN_BUCKETS
from prooftrace.hammer.lemmas.signals import USAGES, GoalSignals
from prooftrace.hammer.memory.families import FAMILIES, families_of, words_of
from prooftrace.hammer.memory.features import name_hash
from prooftrace.hammer.memory.steps import RecordedSteps
from prooftrace.hammer.shapes import claim_of, head_of, type_name
from prooftrace.hammer.tactics import Citation, Tactic
from prooftrace.hammer.theories import (
    INT,
    INT_DIVISIBILITY,
    LOGIC,
    NUM,
    NUM_DIVISIBILITY,
    NUMERALS,
    PRODUCTS,
    REAL,
    SETS,
)
from prooftrace.hol.terms import Abs, Comb, Const, Term, Var, sides, subterms
from prooftrace.hol_light.described import Goal
from th2vec.ragged import Array

_STYLE_WORDS = 3
_UNRANKED = 1e-4  # the probability of a lemma that is no candidate
_TOP_LEMMAS = 12  # A list of lemmas is judged by its first so many.

_GROUPS = [
    {"!"},
    {"?", "?!"},
    {"COND"},
    {"="},
    {"==>", "/\\"},
    {"\\/", "~"},
    PRODUCTS,
    NUM,
    INT | REAL,
    NUM_DIVISIBILITY | INT_DIVISIBILITY,
    SETS,
]
_GROUP_OF = {name: number for number, group in reversed(list(enumerate(_GROUPS))) for name in group}
_OTHER, _LAMBDAS, _VARIABLES, _SIZE = range(len(_GROUPS), len(_GROUPS) + 4)
_FAMILY_BITS = 1 << np.arange(len(FAMILIES))


@functools.lru_cache(maxsize=2**12)
def _counts(term: Term) -> Array:
    """Counts a formula's distinct subterms by what they apply."""
    counts = [0] * (_SIZE + 1)
    for part in subterms(term):
        if type(part) is Var:
            counts[_VARIABLES] += 1
        elif type(part) is Comb and type(part.function) is Const:
            name = part.function.constant.name
            if name not in NUMERALS:
                counts[_GROUP_OF.get(name, _OTHER)] += 1
            counts[_LAMBDAS] += type(part.argument) is Abs and name not in LOGIC
        elif type(part) is Comb:
            counts[_LAMBDAS] += type(part.argument) is Abs
    counts[_SIZE] = term.size // 8
    return np.array(counts, np.float32)


def goal_features(goal: Goal) -> Array:
    """Describes what a goal's conclusion and its assumptions are made of."""
    conclusion = _counts(goal.conclusion)
    assumed = sum(map(_counts, goal.assumptions), np.zeros_like(conclusion))
    features: Array = np.log1p(np.concatenate([conclusion, assumed, [len(goal.assumptions)]]))
    return features / 2


def token(*parts: str) -> int:
    return name_hash(" ".join(parts)) % TOKEN_BUCKETS


def kind_token(kind: str) -> int:
    return token("kind of", kind)


def goal_token(goal: Goal) -> int:
    """Stands for the goal's outermost connective, and the sort of claim under it."""
    claim = claim_of(goal.conclusion)
    heads = [head_of(each) for each in (goal.conclusion, claim)]
    shown = [name if name in LOGIC else "atom" for name in heads]
    pair = sides(claim)
    compared = type_name(pair[0].type) if pair else ""
    return token("goal", *shown, compared if compared in ("bool", "fun") else "")


class Style(NamedTuple):
    """What a tactic's text says, apart from its lemmas and terms."""

    token: int
    families: tuple[int, ...]  # positions in FAMILIES
    usages: tuple[int, ...]  # positions in USAGES
    log_words: float
    reverses: bool


def style_of(tactic: Tactic) -> Style:
    is_cited_in_text = "{lemmas}" not in tactic.template and bool(tactic.template)
    return _style(tactic.template, tactic.lemmas if is_cited_in_text else ())


@functools.lru_cache(maxsize=2**12)
def _style(template: str, cited: tuple[Citation, ...]) -> Style:
    names = {each.name for each in cited}
    words = [word for word in words_of(template) if word not in names and word[0].isupper()]
    bits = families_of(template)
    return Style(
        token=token("style", *words[:_STYLE_WORDS]),
        families=tuple(number for number in range(len(FAMILIES)) if bits >> number & 1),
        usages=tuple(number for number, usage in enumerate(USAGES) if bits & usage),
        log_words=math.log1p(len(words)) / 2,
        reverses="GSYM" in words,
    )


class Knowledge:
    """What the ranker and the nearest recorded steps say about one subgoal."""

    def __init__(
        self,
        goal: GoalSignals,
        names: list[str],
        logits: Array,
        steps: RecordedSteps,
        usages: Array,
    ) -> None:
        probabilities = 1 / (1 + np.exp(-logits.clip(-20, 20)))
        self._lemmas = dict(zip(names, probabilities.tolist(), strict=True))
        self._rows = dict(zip(names, goal.candidates.tolist(), strict=True))
        self._usages = usages
        self._total = float(probabilities[:, 0].sum()) + _UNRANKED
        cosines = goal.step_cosines[goal.nearest_steps]
        weights = cosines**3 / ((cosines**3).sum() + 1e-9)
        rows = steps.rows[goal.nearest_steps]
        self._votes = (weights @ (rows["families"][:, None] & _FAMILY_BITS > 0)).tolist()
        self.features = [
            *probabilities.max(axis=0, initial=0),
            math.log(self._total + 0.1) / 2,
            cosines.max(initial=0),
            weights @ np.log(rows["size"]) / 2,
            weights @ (rows["size"] == 1),
            *np.sqrt(self._votes),
        ]

    def of_tactic(self, tactic: Tactic, style: Style) -> list[float]:
        """Says how likely a tactic's lemmas are, and how usual its family is on such a goal."""
        votes = [self._votes[number] for number in style.families]
        family = math.sqrt(sum(votes) / len(votes)) if votes else 0.0
        if not tactic.lemmas:
            return [family, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]
        unranked = (_UNRANKED, _UNRANKED)
        pairs = [self._lemmas.get(each.name, unranked) for each in tactic.lemmas[:_TOP_LEMMAS]]
        later, right_away = zip(*pairs, strict=True)
        row = self._rows.get(tactic.lemmas[0].name)
        usage = 0.0 if row is None else sum(self._usages[row, number] for number in style.usages)
        return [
            family,
            _scaled(max(later)),
            _scaled(min(later)),
            _scaled(max(right_away)),
            _scaled(sum(right_away) / len(pairs)),
            2 * sum(later) / self._total,
            usage,
        ]


def _scaled(probability: float) -> float:
    return math.log(probability + _UNRANKED) / 3 + 2


class History:
    """Counts how each tactic, and each kind, has fared so far in one search."""

    def __init__(self) -> None:
        self._tried = Counter[object]()
        self._progressed = Counter[object]()
        self._closed = Counter[object]()

    def add(self, tactic: Tactic, subgoals: Sequence[object] | None) -> None:
        keys = _keys(tactic)
        self._tried.update(keys)
        if subgoals is not None:
            (self._progressed if subgoals else self._closed).update(keys)

    def features(self, tactic: Tactic) -> Iterable[float]:
        for key in _keys(tactic):
            for counts in (self._tried, self._progressed, self._closed):
                yield math.log1p(counts.get(key, 0)) / 2


def _keys(tactic: Tactic) -> tuple[object, object]:
    return tactic.kind, (tactic.template or tactic.kind, tactic.lemmas[:3], tactic.terms)
