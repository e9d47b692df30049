"""Scores a library's theorems for a goal with th2vec's retriever, which reads no tactic proofs."""

from collections.abc import Mapping

from prooftrace.formats.holstep import formulas_of
from prooftrace.formats.statements import Statement
from prooftrace.hol.terms import Term
from th2vec.ragged import Array, Ragged
from th2vec.retrieval.index import RetrievalIndex, Signals
from th2vec.retrieval.shipped import NumpyRetriever
from th2vec.retrieval.uses import most_used, use_matrix, without_routine

_DISCOUNT = 1.2
"""The weight against popularity: much of a popular lemma's use is inside tactics, where no one had
to think of it."""


class TheoremRetriever:
    """Indexes theorems, which are in the order of their proofs. The weights need have seen none."""

    def __init__(
        self, theorems: Mapping[str, Statement], model: NumpyRetriever | None = None
    ) -> None:
        self._model = model = model or NumpyRetriever()
        positions = {name: position for position, name in enumerate(theorems)}
        formulas = formulas_of((each.sequent for each in theorems.values()), model.max_tokens)
        rows = [[positions[n] for n in each.uses if n in positions] for each in theorems.values()]
        uses = use_matrix(Ragged.of(rows), len(rows))
        self.too_common = most_used(uses, model.config["th2vec_retriever_common"])
        """The positions of the theorems that the weights were not trained to rank."""
        if not model.config["th2vec_retriever_routine"]:
            uses = without_routine(uses)
        self._index = RetrievalIndex(formulas, uses)
        self._vectors = model.towers(formulas)

    def scores(self, goal: Term, visible: Array) -> tuple[Array, Signals]:
        """Returns a logit for each theorem, and the signals that it is blended from.

        `visible` is a mask of the theorems whose proofs may vote for the lemmas that they use.
        """
        formula = formulas_of([(frozenset(), goal)], self._model.max_tokens)
        vector = self._model.towers(formula).goals
        signals = self._index.signals(formula, vector, self._vectors, visible[None])
        return (self._model.blended(signals) - _DISCOUNT * signals.popularity)[0], signals
