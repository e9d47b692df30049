"""The data behind one map: theorems with their vectors, and searches among them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import xxhash

from prooftrace.models.incremental import top_indices
from prooftrace.viewer.finder import pick
from prooftrace.viewer.maps.goals import ReadGoal, has_two_sides, is_surely_a_goal
from prooftrace.viewer.projections import Pca
from prooftrace.viewer.walk import Json
from utils.errors import InputError

_NEIGHBOURS = 10
_MAX_RESULTS = 50

_LOGIC = frozenset(["=", "<=>", "==>", "/\\", "\\/", "~", "!", "?", "?!", "T", "F"])
_HIDDEN = frozenset(["NUMERAL", "BIT0", "BIT1", "_0", "GSPEC", "SETSPEC", "GABS", "GEQ"])


GoalEmbedder = Callable[[str], tuple[ReadGoal, np.ndarray]]
"""Parses a goal, and returns it with its vector."""


class MapTheorem(NamedTuple):
    """What the map shows of one theorem."""

    name: str
    statement: str
    file: str
    constants: Sequence[str]  # outermost first
    uses: Sequence[str]

    @property
    def main_constant(self) -> str:
        """The outermost constant that is not a connective, and not hidden by the notation."""
        informative = (c for c in self.constants if c not in _LOGIC and c not in _HIDDEN)
        return next(informative, "(logic alone)")


class EmbeddingSpace:
    """Theorems with vectors of unit length. `about` tells the reader where those come from."""

    def __init__(
        self,
        entries: Sequence[MapTheorem],
        vectors: np.ndarray,
        about: str,
        embed_goal: GoalEmbedder,
    ) -> None:
        if not entries:
            raise InputError("there are no theorems in it")
        if not np.isfinite(vectors).all():
            raise InputError("its vectors are not all finite; the training may have diverged")
        self.entries = _with_unique_names(entries)
        self.about = about
        self._embed_goal = embed_goal
        self.vectors = _unit(vectors)
        self.digest = xxhash.xxh3_64_hexdigest(self.vectors.tobytes(), len(entries))
        self.pca = Pca(self.vectors)
        self._numbers = {entry.name: number for number, entry in enumerate(self.entries)}
        self._use_counts = Counter(name for entry in entries for name in entry.uses)
        self._folded = [entry.name.casefold() for entry in self.entries]

    def points(self) -> Json:
        return {
            "about": self.about,
            "digest": self.digest,
            "names": list(self._numbers),
            "used": [self._use_counts[name] for name in self._numbers],
            "pca": flat_list(self.pca(self.vectors)),
            "file": _groups([entry.file or "(unknown)" for entry in self.entries]),
            "constant": _groups([entry.main_constant for entry in self.entries]),
        }

    def search(self, query: str) -> Json:
        """Finds the theorems in which each word is part of the name, a constant or a symbol.

        It also says whether the text is rather a goal.
        """
        words = query.split()
        whole = query.strip().casefold()
        is_in_a_name = any(whole in name for name in self._folded)
        if not is_in_a_name and is_surely_a_goal(query):
            return {"matches": [], "first": [], "is_goal": True}
        found: Sequence[int] = range(len(self.entries)) if words else []
        for word in words:
            folded = word.casefold()
            is_symbol = not word.isidentifier()
            found = [
                number
                for number in found
                if folded in self._folded[number]
                or word in self.entries[number].constants
                or (is_symbol and _has_word(self.entries[number].statement, word))
            ]

        def rank(number: int) -> tuple[bool, bool, int]:
            name = self._folded[number]
            return not name.startswith(whole), whole not in name, len(name)

        first = sorted(found, key=rank)[:_MAX_RESULTS]
        return {
            "matches": list(found),
            "first": [self._summary(number) for number in first],
            "is_goal": has_two_sides(query),
        }

    def theorem(self, name: str) -> Json:
        number = pick("theorem", name, self._numbers)
        entry = self.entries[number]
        return self._summary(number) | {
            "file": entry.file,
            "constant": entry.main_constant,
            "neighbours": self._nearest(self.vectors[number], excluded=number),
            "uses": [
                self._summary(self._numbers[used]) if used in self._numbers else {"name": used}
                for used in sorted(entry.uses, key=self._use_counts.__getitem__)
            ],
        }

    def goal(self, text: str) -> Json:
        goal, vector = self._embed_goal(text)
        vector = _unit(vector)
        neighbours = self._nearest(vector)
        return {
            "statement": goal.statement,
            "warnings": goal.warnings,
            "pca": flat_list(self.pca(vector)),
            "neighbours": neighbours,
        }

    def _nearest(self, vector: np.ndarray, excluded: int | None = None) -> list[Json]:
        """Returns the nearest theorems by cosine, in the whole space and not on the map."""
        cosines = self.vectors @ vector
        nearest = [n for n in top_indices(cosines, _NEIGHBOURS + 1).tolist() if n != excluded]
        nearest.sort(key=lambda number: (-cosines[number], number))
        return [self._summary(n) | {"cosine": float(cosines[n])} for n in nearest[:_NEIGHBOURS]]

    def _summary(self, number: int) -> Json:
        entry = self.entries[number]
        return {"number": number, "name": entry.name, "statement": entry.statement}


def flat_list(points: np.ndarray) -> list[float]:
    numbers: list[float] = points.astype(float).round(5).ravel().tolist()
    return numbers


def _has_word(text: str, word: str) -> bool:
    return word in text and word in text.split()  # The first test is only there for speed.


def _unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    unit: np.ndarray = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-12)
    return unit


def _groups(labels: Sequence[str]) -> Json:
    """Returns the distinct labels with their counts, commonest first, and each label's index."""
    counts = Counter(labels).most_common()
    indices = {label: index for index, (label, _) in enumerate(counts)}
    return {"groups": counts, "of": [indices[label] for label in labels]}


def _with_unique_names(entries: Sequence[MapTheorem]) -> list[MapTheorem]:
    """Adds a number to each repeated or empty name, since a URL selects a theorem by name."""
    unique: dict[str, MapTheorem] = {}
    repeats = Counter[str]()
    for entry in entries:
        name = entry.name
        while name in unique or not name:
            repeats[entry.name] += 1
            name = f"{entry.name}~{repeats[entry.name]}"
        unique[name] = entry if name == entry.name else entry._replace(name=name)
    return list(unique.values())
