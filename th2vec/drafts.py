"""Formulas that are written token by token, under the grammar of `th2vec.grammar`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from th2vec.formulas import Formulas
from th2vec.grammar import FORALL, LAMBDA, TURNSTILE, parts_of
from th2vec.ragged import Array, Ragged
from th2vec.vocabulary import END, Vocabulary
from utils.errors import InputError


class Place(NamedTuple):
    """Where a token stands in its tree. A token that does not exist is END."""

    parent: int
    slot: int  # 0 for the root; children count from 1
    elder: int  # the head of the argument before this one
    binders: int  # how many are above it


class Draft:
    """The start of one formula. `places` has one for each missing subtree, with the next last."""

    def __init__(self) -> None:
        self.tokens: list[int] = []
        self.places = [Place(parent=END, slot=0, elder=END, binders=0)]
        self.free_variables = 0


Chooser = Callable[[Array, list[Draft], Array], Array]
"""Picks a token for each unfinished draft, from their indices, the drafts and what is allowed."""


class Grammar:
    """Says which tokens of a vocabulary may come next, so that every formula ends well formed.

    It also keeps to the data's normal form: free variables are numbered as they appear, no `!` is
    outermost, and hypotheses come first. Otherwise a known formula could pass for a new one.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._alphabet = vocabulary.alphabet
        heads = [parts_of(token)[0] for token in vocabulary.tokens]
        self._arities = self._alphabet.arities
        self._is_binder = np.isin(heads, [FORALL, LAMBDA])
        self._is_forall = np.isin(heads, FORALL)
        self._is_turnstile = np.isin(heads, TURNSTILE)
        self._is_special = np.array([head[0] == "<" for head in heads])
        self._binders_needed = np.array([int(h[1:]) + 1 if h[0] == "b" else 0 for h in heads])
        self._free_numbers = np.array([int(h[1:]) if h[0] == "f" else -1 for h in heads])
        if not self.allowed([Draft()], limit=1).any():
            raise InputError("the vocabulary can end no formula; raise th2vec_vocabulary_size")

    def write(self, count: int, limit: int, choose: Chooser) -> Formulas:
        """Writes formulas of up to `limit` tokens, all in step."""
        drafts = [Draft() for _ in range(count)]
        while active := [index for index, draft in enumerate(drafts) if draft.places]:
            unfinished = [drafts[index] for index in active]
            tokens = choose(np.array(active), unfinished, self.allowed(unfinished, limit))
            for draft, token in zip(unfinished, tokens.tolist(), strict=True):
                self.extend(draft, token)
        return Formulas(self._alphabet, Ragged.of([draft.tokens for draft in drafts]))

    def allowed(self, drafts: Sequence[Draft], limit: int) -> Array:
        """Returns a mask, [drafts, tokens]. It leaves room for a token in each missing subtree."""

        def column(values: Sequence[int]) -> Array:
            return np.array(values)[:, None]

        places = [draft.places[-1] for draft in drafts]
        room = column([limit - len(draft.tokens) - len(draft.places) for draft in drafts])
        slots = column([place.slot for place in places])
        follows_hypothesis = self._is_turnstile[column([p.parent for p in places])] & (slots == 2)
        allowed: Array = (self._arities <= room) & ~self._is_special
        allowed &= self._binders_needed <= column([place.binders for place in places])
        allowed &= self._free_numbers <= column([draft.free_variables for draft in drafts])
        allowed[:, self._is_forall] &= slots > 0
        allowed[:, self._is_turnstile] &= (slots == 0) | follows_hypothesis
        return allowed

    def extend(self, draft: Draft, token: int) -> None:
        place = draft.places.pop()
        draft.tokens.append(token)
        draft.free_variables = max(draft.free_variables, int(self._free_numbers[token]) + 1)
        if place.slot < self._arities[place.parent]:
            draft.places[-1] = draft.places[-1]._replace(elder=token)
        for slot in range(self._arities[token], 0, -1):
            is_body = slot == 1 and bool(self._is_binder[token])
            draft.places.append(Place(token, slot, END, place.binders + is_body))
