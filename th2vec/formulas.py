"""A batch of tokenized formulas, stored as arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xxhash

from th2vec.grammar import is_variable, parts_of, token_of
from th2vec.ragged import Array, Ragged
from th2vec.trees import Forest, mix


class Alphabet:
    """The tokens that some formulas are written in, whether or not a model knows them."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.tokens = list(tokens)

    @cached_property
    def arities(self) -> Array:
        return np.array([parts_of(token)[1] for token in self.tokens], np.int64)

    @cached_property
    def hashes(self) -> Array:
        return _hashes(self.tokens)

    @cached_property
    def labels(self) -> Array:
        """A hash of each token, which is the same for all variables of one arity."""
        return _hashes(
            token_of("f", parts_of(token)[1]) if is_variable(token) else token
            for token in self.tokens
        )

    @cached_property
    def constants(self) -> Array:
        """A hash of each token's constant, whatever its arity, or 0 if it is no constant."""
        hashes = _hashes(parts_of(token)[0] for token in self.tokens)
        hashes[[token[0] != "c" for token in self.tokens]] = 0
        return hashes


@dataclass(frozen=True)
class Formulas:
    """A sequence of formulas, each a row of at least one token."""

    alphabet: Alphabet
    rows: Ragged  # of indices into the alphabet

    @classmethod
    def of(cls, formulas: Iterable[Sequence[str]]) -> "Formulas":
        numbers: dict[str, int] = {}
        rows = [[numbers.setdefault(token, len(numbers)) for token in each] for each in formulas]
        return cls(Alphabet(numbers), Ragged.of(rows))

    @classmethod
    def joined(cls, parts: Sequence["Formulas"]) -> "Formulas":
        tokens = sorted({token for part in parts for token in part.alphabet.tokens})
        numbers = {token: number for number, token in enumerate(tokens)}
        dtype = np.min_scalar_type(len(tokens))
        rows = Ragged.joined(
            part.rows.mapped(np.array([numbers[token] for token in part.alphabet.tokens], dtype))
            for part in parts
        )
        return cls(Alphabet(tokens), rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, row: int) -> list[str]:
        return [self.alphabet.tokens[number] for number in self.rows[row]]

    def take(self, rows: Array, at_most: int | None = None) -> "Formulas":
        """Returns the formulas in these rows, each truncated to `at_most` tokens."""
        return Formulas(self.alphabet, self.rows.take(rows, at_most))

    def digests(self) -> Array:
        """Returns a hash of each formula, which does not depend on the alphabet."""
        rows = self.rows
        hashes = mix(mix(self.alphabet.hashes[rows.values], rows.positions), 0)
        return np.add.reduceat(hashes, rows.offsets[:-1])

    @cached_property
    def forest(self) -> Forest:
        tokens = self.rows.values.astype(np.int64)
        return Forest(
            self.rows,
            arities=self.alphabet.arities[tokens],
            tokens=self.alphabet.hashes[tokens],
            labels=self.alphabet.labels[tokens],
        )


def _hashes(tokens: Iterable[str]) -> Array:
    encoded = (token.encode(errors="replace") for token in tokens)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64)
