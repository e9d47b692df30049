"""Ranks a library's theorems by how likely each is to help prove a goal."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from prooftrace.formats.statements import Statement
from prooftrace.hammer.learning.networks import LearnedPolicy, shipped_policy
from prooftrace.hammer.lemmas.citations import core_citations
from prooftrace.hammer.lemmas.lemma import lemma_of
from prooftrace.hammer.lemmas.retrieval import TheoremRetriever
from prooftrace.hammer.lemmas.signals import LemmaSignals, LibraryTables
from prooftrace.hammer.memory.steps import RecordedSteps
from prooftrace.hammer.shapes import constants_of
from prooftrace.hol.kernel import Theory
from prooftrace.hol.terms import Term
from th2vec.ragged import Array
from th2vec.retrieval.shipped import NumpyRetriever
from utils.errors import InputError

_LOWEST_LOGIT = -20.0  # of a lemma that the ranker has not been shown
_RETRIEVER_WEIGHT = 0.2  # on th2vec's score, beside the ranker's. It helps the first ten lemmas.


class Suggestion(NamedTuple):
    """A lemma that may help with a goal."""

    name: str
    score: float  # a probability; those of all the visible lemmas add up to 1


class Suggester:
    """Suggests lemmas. Make one for a library, and ask it for many goals.

    Terms are compared by their constants' names, so they may belong to different theories.
    `theorems` are in the order of their proofs. The weights need not have seen any of them.
    One that rests on an added axiom is offered only with `allow_axioms`.

    `retriever` is by default the hammer's shipped ranker, which reads any recorded `steps`.
    """

    def __init__(
        self,
        theorems: Mapping[str, Statement],
        retriever: NumpyRetriever | LearnedPolicy | None = None,
        allow_axioms: bool = False,
        steps: RecordedSteps | None = None,
    ) -> None:
        self._names = list(theorems)
        self._is_offered = np.array([allow_axioms or not t.axioms for t in theorems.values()], bool)
        self._definitions = _own_definitions(theorems)
        self._scorer: _ByRetriever | _ByRanker
        if isinstance(retriever, NumpyRetriever):
            self._scorer = _ByRetriever(theorems, retriever)
            self._is_offered[self._scorer.too_common] = False
        else:
            self._scorer = _ByRanker(theorems, retriever or shipped_policy(), steps)

    def suggest(self, goal: Term, count: int = 10, before: str | None = None) -> list[Suggestion]:
        """Returns the `count` best lemmas, the best first.

        With `before`, only what was proved before that theorem is offered or affects the scores.
        """
        if before is not None and before not in self._names:
            raise InputError(f"no theorem is named {before}")
        visible = self._is_offered.copy()
        if before is not None:
            visible[self._names.index(before) :] = False
        offered = np.flatnonzero(visible)
        if not len(offered):
            return []
        scores = self._scorer.log_scores(goal, visible, before)
        # Little is known of a new constant, whose definition is the likeliest lemma.
        own = [self._definitions[x] for x in constants_of([goal]) if x in self._definitions]
        scores[own] = scores[own].clip(scores[visible].max())
        scores = scores[offered]
        probabilities = np.exp(scores - scores.max())
        probabilities /= probabilities.sum()
        best = np.argsort(-scores, kind="stable")[:count]
        return [Suggestion(self._names[offered[i]], float(probabilities[i])) for i in best]


class _ByRanker:
    def __init__(
        self, theorems: Mapping[str, Statement], policy: LearnedPolicy, steps: RecordedSteps | None
    ) -> None:
        self._names = list(theorems)
        self._policy = policy
        self._retriever = TheoremRetriever(theorems)
        self._steps = RecordedSteps.none(Theory()) if steps is None else steps
        lemmas = [lemma_of(name, each.conclusion) for name, each in theorems.items()]
        tables = LibraryTables(lemmas, core_citations(), self._steps)
        self._signals = functools.lru_cache(maxsize=1)(functools.partial(LemmaSignals, tables))

    def log_scores(self, goal: Term, visible: Array, before: str | None) -> Array:
        count, proofs = len(self._names), len(self._steps.proofs)
        if before is not None:
            count = self._names.index(before)
            proofs = self._steps.proofs.count_before(self._names[: count + 1])
        found = self._signals(count, self._steps.starts[proofs]).of([goal])
        logits = np.full(len(visible), _LOWEST_LOGIT)
        logits[found.candidates] = self._policy.lemma_logits(found)[:, 0]
        retrieved = self._retriever.scores(goal, visible)[0]
        logits += _RETRIEVER_WEIGHT * (retrieved - retrieved[visible].max())
        log_probabilities: Array = -np.logaddexp(0, -logits)
        return log_probabilities


class _ByRetriever(TheoremRetriever):
    def log_scores(self, goal: Term, visible: Array, before: str | None) -> Array:
        return self.scores(goal, visible)[0]


def _own_definitions(theorems: Mapping[str, Statement]) -> dict[str, int]:
    """Returns the position of the first theorem about each constant that a loaded file defines."""
    if all(theorem.file for theorem in theorems.values()):
        return {}
    core = set(constants_of(each.conclusion for each in theorems.values() if each.file))
    first: dict[str, int] = {}
    for position, theorem in enumerate(theorems.values()):
        for name in () if theorem.file else constants_of([theorem.conclusion]):
            if name not in core:
                first.setdefault(name, position)
    return first
