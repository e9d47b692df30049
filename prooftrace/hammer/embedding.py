"""Embeds a library's theorems, and goals, with one of th2vec's models."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from prooftrace.formats.holstep import formulas_of
from prooftrace.formats.statements import Statements
from prooftrace.hol.terms import Term
from th2vec.embeddings import Embeddings
from th2vec.formulas import Formulas
from th2vec.grammar import constants_in
from th2vec.ragged import Array
from th2vec.retrieval.shipped import NumpyRetriever

if TYPE_CHECKING:
    from utils.train.checkpoint import Checkpoint


@dataclass(frozen=True)
class TheoremEmbedder:
    """Turns statements and goals into vectors of one space. Make it with `shipped` or `load`."""

    embed: Callable[[Formulas], Array]
    max_tokens: int
    weights: str  # a path, or `shipped`

    @classmethod
    def shipped(cls) -> "TheoremEmbedder":
        """Returns an embedder with the shipped retriever's weights, which needs no torch."""
        model = NumpyRetriever()
        return cls(lambda formulas: model.towers(formulas).goals, model.max_tokens, "shipped")

    @classmethod
    def load(cls, place: Path) -> "TheoremEmbedder":
        """Loads any of th2vec's models from a run's folder, a checkpoint or a bundle."""
        from utils.train.checkpoint import find_checkpoint

        return cls.of(*find_checkpoint(place))

    @classmethod
    def of(cls, path: Path, checkpoint: "Checkpoint") -> "TheoremEmbedder":
        """Returns the embedder of a checkpoint that has been read from `path`."""
        from th2vec.trained import trained

        task = trained(path, checkpoint)
        return cls(task.embed, task.settings.data.max_tokens, str(path))

    def theorems(self, statements: Statements) -> Embeddings:
        """Returns a vector for each theorem, with its name, text, file, uses and constants."""
        theorems = statements.theorems.values()
        formulas = formulas_of((theorem.sequent for theorem in theorems), self.max_tokens)
        return Embeddings(
            list(statements.theorems),
            list(map(statements.show, statements.theorems)),
            [theorem.file for theorem in theorems],
            [list(theorem.uses) for theorem in theorems],
            [constants_in(formulas[row]) for row in range(len(formulas))],
            self.embed(formulas),
            self.weights,
        )

    def goal(self, term: Term) -> Array:
        vector: Array = self.embed(formulas_of([(frozenset(), term)], self.max_tokens))[0]
        return vector
