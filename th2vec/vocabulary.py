"""A model's vocabulary: the tokens and tree features most common in its training data."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from th2vec.features import feature_pairs
from th2vec.formulas import Alphabet, Formulas
from th2vec.ragged import Array, Ragged

END = 0
UNKNOWN = 1
_SPECIAL = ["<end>/0", "<unknown>/0"]
_GROUPS_AT_ONCE = 128
FORMULAS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Vocabulary:
    """The tokens and the hashed tree features for which a model has embeddings."""

    tokens: list[str]
    features: list[int]  # sorted

    @cached_property
    def alphabet(self) -> Alphabet:
        return Alphabet(self.tokens)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {token: number for number, token in enumerate(self.tokens)}

    def numbered(self, formulas: Formulas) -> Ragged:
        """Returns the formulas as rows of token ids, with UNKNOWN for a token that it lacks."""
        numbers = [self._numbers.get(token, UNKNOWN) for token in formulas.alphabet.tokens]
        return formulas.rows.mapped(np.array(numbers, np.int64))


def common_tokens(formulas: Formulas, rows: Array, limit: int) -> list[str]:
    """Returns the special tokens and then the most frequent in these rows, `limit` at most."""
    tokens = formulas.alphabet.tokens
    counts = np.zeros(len(tokens), np.int64)
    for chunk in np.array_split(rows, 1 + len(rows) // FORMULAS_AT_ONCE):
        counts += np.bincount(formulas.rows.take(chunk).values, minlength=len(tokens))
    size = min(limit - len(_SPECIAL), (counts > 0).sum())
    known = np.argsort(-counts, kind="stable")[:size]
    return _SPECIAL + [tokens[number] for number in known]


def common_features(formulas: Formulas, groups: Ragged, limit: int, max_tokens: int) -> list[int]:
    """Returns up to `limit` features: those that occur in the most `groups` of formulas.

    A feature of just one group cannot generalize, so it is left out unless all are like that.
    """

    def of_each_group() -> Iterator[Array]:
        for rows in np.array_split(np.arange(len(groups)), 1 + len(groups) // _GROUPS_AT_ONCE):
            chunk = groups.take(rows)
            forest = formulas.take(chunk.values, max_tokens).forest
            yield feature_pairs(forest, chunk.owners[forest.owners])[0]

    features, counts = np.unique(np.concatenate(list(of_each_group())), return_counts=True)
    min_groups = min(2, counts.max())
    size = min(limit, (counts >= min_groups).sum())
    known = np.argsort(-counts, kind="stable")[:size]
    return sorted(features[known].tolist())
