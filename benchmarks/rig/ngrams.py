"""An n-gram model of formulas, with interpolated Kneser-Ney smoothing."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from th2vec.drafts import Draft, Grammar
from th2vec.formulas import Formulas
from th2vec.ragged import Array
from th2vec.vocabulary import END, Vocabulary

DISCOUNT = 0.75
CACHED_CONTEXTS = 50_000


class NgramModel:
    """Predicts a token from the `order - 1` before it, and writes under th2vec's grammar."""

    def __init__(self, vocabulary: Vocabulary, formulas: Formulas, order: int) -> None:
        self.order = order
        self._vocabulary = vocabulary
        self._probabilities = functools.lru_cache(CACHED_CONTEXTS)(self._interpolated)
        self._counts: dict[tuple[int, ...], Counter[int]] = defaultdict(Counter)
        for context, token in self._examples(formulas):
            # A shorter context counts the longer ones in which the token was seen.
            for start in range(order):
                self._counts[context[start:]][token] += 1
                if self._counts[context[start:]][token] > 1:
                    break

    def nll(self, formulas: Formulas) -> float:
        """Returns the mean negative log-likelihood of a formula."""
        examples = self._examples(formulas)
        total = sum(math.log(self._probabilities(context)[token]) for context, token in examples)
        return -total / len(formulas)

    def write(self, count: int, limit: int, temperature: float, seed: int) -> Formulas:
        generator = np.random.default_rng(seed)

        def choose(_: Array, drafts: list[Draft], allowed: Array) -> Array:
            rows = [self._probabilities(self._context(draft.tokens)) for draft in drafts]
            cumulative = (np.array(rows) ** (1 / temperature) * allowed).cumsum(axis=1)
            draws = (1 - generator.random((len(drafts), 1))) * cumulative[:, -1:]
            tokens: Array = (cumulative < draws).sum(axis=1)
            return tokens

        return Grammar(self._vocabulary).write(count, limit, choose)

    def _interpolated(self, context: tuple[int, ...]) -> Array:
        size = len(self._vocabulary.tokens)
        shorter = self._probabilities(context[1:]) if context else np.full(size, 1 / size)
        if not (counts := self._counts.get(context)):
            return shorter
        total = counts.total()
        probabilities = shorter * (DISCOUNT * len(counts) / total)
        probabilities[list(counts)] += (np.array(list(counts.values())) - DISCOUNT) / total
        return probabilities

    def _context(self, tokens: Sequence[int]) -> tuple[int, ...]:
        return (*[END] * self.order, *tokens)[1 - self.order :]

    def _examples(self, formulas: Formulas) -> list[tuple[tuple[int, ...], int]]:
        numbered = self._vocabulary.numbered(formulas)
        rows = (numbered[row].tolist() for row in range(len(numbered)))
        return [(self._context(row[:at]), token) for row in rows for at, token in enumerate(row)]
