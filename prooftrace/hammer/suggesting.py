"""Ranks a library's theorems by how likely each is to help prove a goal."""

import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from prooftrace.formats.holstep import formulas_of
from prooftrace.formats.statements import Statement
from prooftrace.hammer.shapes import constants_of
from prooftrace.hol.terms import Term
from th2vec.ragged import Array, Ragged
from th2vec.retrieval.index import RetrievalIndex, Signals
from th2vec.retrieval.shipped import NumpyRetriever
from th2vec.retrieval.uses import most_used, use_matrix, without_routine
from utils.errors import InputError

_DISCOUNT = 1.2
"""The weight against popularity: much of a popular lemma's use is inside tactics, where no one had
to think of it."""


class Suggestion(NamedTuple):
    """A lemma that may help with a goal."""

    name: str
    score: float  # a probability; those of all the visible lemmas add up to 1


class Suggester:
    """Suggests lemmas with th2vec's retriever. Make one for a library, and ask it for many goals.

    Terms are compared by their constants' names, so they may belong to different theories.
    `theorems` are in the order of their proofs. The weights need not have seen any of them.
    One that rests on an added axiom is offered only with `allow_axioms`.
    """

    def __init__(
        self,
        theorems: Mapping[str, Statement],
        retriever: NumpyRetriever | None = None,
        allow_axioms: bool = False,
    ) -> None:
        model = retriever or NumpyRetriever()
        self._model = model
        self._names = list(theorems)
        positions = {name: position for position, name in enumerate(theorems)}
        self._positions = positions
        formulas = formulas_of((each.sequent for each in theorems.values()), model.max_tokens)
        rows = [[positions[n] for n in each.uses if n in positions] for each in theorems.values()]
        uses = use_matrix(Ragged.of(rows), len(rows))
        self._is_offered = np.array([allow_axioms or not t.axioms for t in theorems.values()], bool)
        self._is_offered[most_used(uses, model.config["th2vec_retriever_common"])] = False
        if not model.config["th2vec_retriever_routine"]:
            uses = without_routine(uses)
        self._index = RetrievalIndex(formulas, uses)
        self._definitions = functools.cache(functools.partial(_own_definitions, theorems))
        self._vectors = model.towers(formulas)

    def suggest(self, goal: Term, count: int = 10, before: str | None = None) -> list[Suggestion]:
        """Returns the `count` best lemmas, the best first.

        With `before`, only what was proved before that theorem is offered or affects the scores.
        """
        visible = self._is_offered.copy()
        if before is not None:
            if before not in self._positions:
                raise InputError(f"no theorem is named {before}")
            visible[self._positions[before] :] = False
        offered = np.flatnonzero(visible)
        if not len(offered):
            return []
        scores = self.scores(goal, visible)[0]
        # The retriever knows nothing of a new constant, whose definition is the likeliest lemma.
        definitions = self._definitions()
        own = [definitions[name] for name in constants_of([goal]) if name in definitions]
        scores[own] = scores[own].clip(scores[offered].max())
        scores = scores[offered]
        probabilities = np.exp(scores - scores.max())
        probabilities /= probabilities.sum()
        best = np.argsort(-scores, kind="stable")[:count]
        return [Suggestion(self._names[offered[i]], float(probabilities[i])) for i in best]

    def scores(self, goal: Term, visible: Array) -> tuple[Array, Signals]:
        """Returns a logit for each theorem, and the signals that it is blended from.

        `visible` is a mask of the theorems whose proofs may vote for the lemmas that they use.
        """
        formula = formulas_of([(frozenset(), goal)], self._model.max_tokens)
        vector = self._model.towers(formula).goals
        signals = self._index.signals(formula, vector, self._vectors, visible[None])
        return (self._model.blended(signals) - _DISCOUNT * signals.popularity)[0], signals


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
