"""The lemmas of a library that are most likely to help with a goal."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from prooftrace.formats.holstep import formulas_of
from prooftrace.formats.statements import Statement
from prooftrace.hol.terms import Term
from th2vec.ragged import Array, Ragged
from th2vec.retrieval.index import LemmaIndex, Signals
from th2vec.retrieval.shipped import NumpyRetriever
from th2vec.retrieval.uses import most_used, use_matrix, without_routine
from utils.errors import InputError

_DISCOUNT = 1.2
"""Much of a popular lemma's use is inside tactics, where no one had to think of it."""


class Suggestion(NamedTuple):
    name: str
    score: float  # its share; those of all the visible lemmas add up to 1


class Suggester:
    """Make one for a library, and ask it for many goals. Terms are compared by constants' names.

    `theorems` are in the order of their proofs. The weights need not have seen any of them.
    One that rests on an added axiom is offered only with `allow_axioms`.
    """

    def __init__(
        self,
        theorems: Mapping[str, Statement],
        retriever: NumpyRetriever | None = None,
        allow_axioms: bool = False,
    ) -> None:
        self._model = model = retriever or NumpyRetriever()
        self._names = list(theorems)
        self._places = places = {name: place for place, name in enumerate(theorems)}
        formulas = formulas_of((each.sequent for each in theorems.values()), model.max_tokens)
        rows = [[places[n] for n in each.uses if n in places] for each in theorems.values()]
        uses = use_matrix(Ragged.of(rows), len(rows))
        self._is_offered = np.array([allow_axioms or not t.axioms for t in theorems.values()], bool)
        self._is_offered[most_used(uses, model.config["th2vec_retriever_common"])] = False
        uses = uses if model.config["th2vec_retriever_routine"] else without_routine(uses)
        self._index, self._vectors = LemmaIndex(formulas, uses), model.towers(formulas)

    def suggest(self, goal: Term, count: int = 10, before: str | None = None) -> list[Suggestion]:
        """With `before`, only what was proved before that theorem is offered, or votes."""
        visible = self._is_offered.copy()
        if before is not None:
            if before not in self._places:
                raise InputError(f"no theorem is named {before}")
            visible[self._places[before] :] = False
        if not len(offered := np.flatnonzero(visible)):
            return []
        scores = self.scores(goal, visible)[0][offered]
        shares = np.exp(scores - scores.max())
        shares /= shares.sum()
        best = np.argsort(-scores, kind="stable")[:count]
        return [Suggestion(self._names[offered[place]], float(shares[place])) for place in best]

    def scores(self, goal: Term, visible: Array) -> tuple[Array, Signals]:
        """A logit for each theorem, and what it is made of. Only the `visible` ones vote."""
        formula = formulas_of([(frozenset(), goal)], self._model.max_tokens)
        vector = self._model.towers(formula).goals
        signals = self._index.signals(formula, vector, self._vectors, visible[None])
        return (self._model.blended(signals) - _DISCOUNT * signals.popularity)[0], signals
