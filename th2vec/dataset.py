"""Tokenized proofs: for each a conjecture, the theorems that it uses, and its steps."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import xxhash

from th2vec.formulas import Alphabet, Formulas
from th2vec.holstep.files import Listed
from th2vec.ragged import Array, Ragged
from utils.storage.envelope import Format

FORMAT = Format("HolStep cache", 1, compression=3)

_ARRAYS = ("lines", "keys", "statements", "conjectures", "goals", "is_test", "useful")
_RAGGED = ("uses", "steps")


@dataclass(frozen=True)
class Dataset:
    """A formula is kept once, and so is a named theorem. Both are referred to by their places."""

    formulas: Formulas
    lines: Array  # of each formula, a hash of its line of tokens in the file
    keys: Array  # the same, telling hypotheses from implications too

    names: list[str]  # of each theorem
    texts: list[str]
    statements: Array  # its formula

    conjectures: Array  # of each proof, its theorem
    goals: Array  # its formula, which differs from the theorem's if a name is used twice
    is_test: Array
    uses: Ragged  # theorems
    steps: Ragged  # formulas
    useful: Array  # of each of `steps.values`

    index: list[Listed] = field(default_factory=list)
    checksum: str = ""

    @cached_property
    def ranks(self) -> Array:
        """When each theorem was proved; NaN, which is neither before nor after, if not known."""
        ranks = {listed.name: rank for rank, listed in enumerate(self.index)}
        return np.array([ranks.get(name, np.nan) for name in self.names])

    def splits(self, validation_share: float) -> dict[str, Array]:
        """The proofs of each. Which are held out of train depends on their names alone."""
        train = np.flatnonzero(~self.is_test)
        names = (
            self.names[theorem].encode(errors="replace") for theorem in self.conjectures[train]
        )
        train = train[np.argsort(np.fromiter(map(xxhash.xxh3_64_intdigest, names), np.uint64))]
        count = min(max(round(validation_share * len(train)), validation_share > 0), len(train) - 1)
        return {
            "train": np.sort(train[count:]),
            "validation": np.sort(train[:count]),
            "test": np.flatnonzero(self.is_test),
        }

    def only(self, proofs: Array) -> "Dataset":
        return replace(
            self,
            conjectures=self.conjectures[proofs],
            goals=self.goals[proofs],
            is_test=self.is_test[proofs],
            uses=self.uses.take(proofs),
            steps=self.steps.take(proofs),
            useful=self.useful[self.steps.places(proofs)],
        )

    @classmethod
    def joined(cls, parts: Sequence["Dataset"]) -> "Dataset":
        is_first, formula_of = _merged([part.keys for part in parts])
        is_named, theorem_of = _merged([np.array(part.names, object) for part in parts])
        each = list(zip(parts, is_first, formula_of, is_named, theorem_of, strict=True))
        named = [(p, place) for p, _, _, new, _ in each for place in np.flatnonzero(new)]
        return cls(
            Formulas.joined([p.formulas.take(np.flatnonzero(new)) for p, new, *_ in each]),
            lines=np.concatenate([p.lines[new] for p, new, *_ in each]),
            keys=np.concatenate([p.keys[new] for p, new, *_ in each]),
            names=[part.names[place] for part, place in named],
            texts=[part.texts[place] for part, place in named],
            statements=np.concatenate([to[p.statements[new]] for p, _, to, new, _ in each]),
            conjectures=np.concatenate([to[p.conjectures] for p, *_, to in each]),
            goals=np.concatenate([to[p.goals] for p, _, to, *_ in each]),
            is_test=np.concatenate([part.is_test for part in parts]),
            uses=Ragged.joined(p.uses.mapped(to) for p, *_, to in each),
            steps=Ragged.joined(p.steps.mapped(to) for p, _, to, *_ in each),
            useful=np.concatenate([part.useful for part in parts]),
            index=[listed for part in parts for listed in part.index],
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
        index = [Listed(*listed) for listed in header.pop("index")]
        return cls(formulas, index=index, **header, **arrays)


def _merged(parts: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """For each part, which of its keys are new, and the place of each among all the new ones."""
    _, firsts, inverse = np.unique(np.concatenate(parts), return_index=True, return_inverse=True)
    is_first = np.zeros(len(inverse), bool)
    is_first[firsts] = True
    places = (np.cumsum(is_first, dtype=np.int32) - 1)[firsts][inverse]
    cuts = np.cumsum([len(part) for part in parts])[:-1]
    return np.split(is_first, cuts), np.split(places, cuts)
