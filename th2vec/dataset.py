"""A dataset of tokenized proofs, each with its conjecture, the theorems it uses and its steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from th2vec.formulas import Alphabet, Formulas
from th2vec.holstep.files import IndexEntry
from th2vec.ragged import Array, Ragged
from utils.storage.envelope import Format

FORMAT = Format("HolStep cache", 1, compression=3)

_ARRAYS = ("lines", "keys", "statements", "conjectures", "goals", "is_test", "useful")
_RAGGED = ("uses", "steps")


@dataclass(frozen=True)
class Dataset:
    """Tables of formulas, of named theorems and of proofs, which refer to each other by index.

    Each distinct formula and each theorem is stored once. The field names are those of the cache.
    """

    # One entry for each formula.
    formulas: Formulas
    lines: Array  # a hash of its line of tokens in the file
    keys: Array  # the same hash, changed so that it tells hypotheses from implications

    # One entry for each theorem.
    names: list[str]
    texts: list[str]
    statements: Array  # the index of its formula

    # One entry for each proof.
    conjectures: Array  # the index of the theorem that it proves
    goals: Array  # the index of its formula, which is not the theorem's if a name is used twice
    is_test: Array
    uses: Ragged  # indices of theorems
    steps: Ragged  # indices of formulas

    useful: Array  # the label of each step in `steps.values`
    index: list[IndexEntry] = field(default_factory=list)  # the lines of theorems.jsonl
    checksum: str = ""

    @cached_property
    def ranks(self) -> Array:
        """Each theorem's position in the order of proof; if unknown NaN, which compares false."""
        ranks = {entry.name: rank for rank, entry in enumerate(self.index)}
        return np.array([ranks.get(name, np.nan) for name in self.names])

    def splits(self, validation_share: float) -> dict[str, Array]:
        """Returns each split's proofs. A hash of their names picks those for validation."""
        train = np.flatnonzero(~self.is_test)
        names = (
            self.names[theorem].encode(errors="replace") for theorem in self.conjectures[train]
        )
        train = train[np.argsort(np.fromiter(map(xxhash.xxh3_64_intdigest, names), np.uint64))]
        at_least = 1 if validation_share > 0 else 0
        count = min(max(round(validation_share * len(train)), at_least), len(train) - 1)
        return {
            "train": np.sort(train[count:]),
            "validation": np.sort(train[:count]),
            "test": np.flatnonzero(self.is_test),
        }

    def only(self, proofs: Array) -> "Dataset":
        """Returns the dataset with just these proofs. It keeps all formulas and theorems."""
        return replace(
            self,
            conjectures=self.conjectures[proofs],
            goals=self.goals[proofs],
            is_test=self.is_test[proofs],
            uses=self.uses.take(proofs),
            steps=self.steps.take(proofs),
            useful=self.useful[self.steps.indices(proofs)],
        )

    @classmethod
    def joined(cls, parts: Sequence["Dataset"]) -> "Dataset":
        """Concatenates datasets, and keeps the first copy of each formula and each theorem."""
        is_new_formula, formula_indices = _deduplicate([part.keys for part in parts])
        is_new_theorem, theorem_indices = _deduplicate([np.array(p.names, object) for p in parts])
        pieces = []
        for number, part in enumerate(parts):
            formulas = np.flatnonzero(is_new_formula[number])
            theorems = np.flatnonzero(is_new_theorem[number])
            # A piece holds only what is new in its part, and has the indices of the whole.
            piece = replace(
                part,
                formulas=part.formulas.take(formulas),
                lines=part.lines[formulas],
                keys=part.keys[formulas],
                names=[part.names[theorem] for theorem in theorems],
                texts=[part.texts[theorem] for theorem in theorems],
                statements=formula_indices[number][part.statements[theorems]],
                conjectures=theorem_indices[number][part.conjectures],
                goals=formula_indices[number][part.goals],
                uses=part.uses.mapped(theorem_indices[number]),
                steps=part.steps.mapped(formula_indices[number]),
            )
            pieces.append(piece)
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(piece, name) for piece in pieces]) for name in _ARRAYS
        }
        return cls(
            Formulas.joined([piece.formulas for piece in pieces]),
            names=[name for piece in pieces for name in piece.names],
            texts=[text for piece in pieces for text in piece.texts],
            uses=Ragged.joined(piece.uses for piece in pieces),
            steps=Ragged.joined(piece.steps for piece in pieces),
            index=[entry for piece in pieces for entry in piece.index],
            **arrays,
        )

    def write(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        ragged = {name: getattr(self, name) for name in _RAGGED} | {"tokens": self.formulas.rows}
        for name, rows in ragged.items():
            arrays |= {name: rows.values, f"{name}_lengths": rows.lengths.astype(np.int32)}
        header = {"names": self.names, "texts": self.texts, "index": self.index}
        FORMAT.write(path, {**header, "alphabet": self.formulas.alphabet.tokens}, arrays)

    @classmethod
    def read(cls, path: Path) -> "Dataset":
        header, arrays = FORMAT.read(path)
        for name in *_RAGGED, "tokens":
            arrays[name] = Ragged.with_lengths(arrays[name], arrays.pop(f"{name}_lengths"))
        formulas = Formulas(Alphabet(header.pop("alphabet")), arrays.pop("tokens"))
        index = [IndexEntry(*entry) for entry in header.pop("index")]
        return cls(formulas, index=index, **header, **arrays)


def _deduplicate(parts: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """Returns, for each part, which keys are first seen, and each key's index among those."""
    _, firsts, inverse = np.unique(np.concatenate(parts), return_index=True, return_inverse=True)
    is_first = np.zeros(len(inverse), bool)
    is_first[firsts] = True
    indices = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts][inverse]
    cuts = np.cumsum([len(part) for part in parts])[:-1]
    return np.split(is_first, cuts), np.split(indices, cuts)
