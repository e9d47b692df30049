"""The embeddings that a map can show: th2vec's, a prover's, or those in a file."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from prooftrace.formats.corpus import Corpus
from prooftrace.formats.sources import is_corpus, open_library
from prooftrace.formats.statements import Statements, core_statements
from prooftrace.hammer.embedding import TheoremEmbedder
from prooftrace.hol.printer import Printer
from prooftrace.hol.terms import Const, Term, subterms
from prooftrace.hol.types import BOOL
from prooftrace.learn.trained import prover_of
from prooftrace.viewer.places import Places
from prooftrace.viewer.prover_vectors import goal_vectors, reads_terms
from prooftrace.viewer.space import Entry, Placing, Space
from prooftrace.viewer.weights import SHIPPED_POLICY, Offer, Shelf, Weights
from th2vec.embeddings import SUFFIX, Embeddings
from th2vec.settings import MODELS
from utils.errors import InputError
from utils.train.checkpoint import Checkpoint

TH2VEC_TASKS = [f"th2vec_{model}" for model in MODELS]

_TH2VEC = "th2vec reads each statement, and nothing of its name, its file or its proof."
_TREE_LSTM = "The prover's TreeLSTM: each statement as it would enter the torso as a goal."
_NO_TREE_LSTM = (
    "This prover has no term embedder: it embeds steps, and knows no constant but the connectives. "
    "Shown is the mean vector of its first steps on each statement, so neighbours have one shape, "
    "whatever their subject. A run with prooftrace_embedder=treelstm reads the terms themselves."
)


class Sources:
    def __init__(
        self, places: Places, shelf: Shelf, algorithms: Mapping[str, str], files: Sequence[Path]
    ) -> None:
        self._places, self._shelf, self._algorithms, self._files = places, shelf, algorithms, files

    def listing(self) -> dict[str, Offer[Space]]:
        """The first is the front page's: what the command line names, else shipped th2vec."""
        run_dir, shelf = self._places.run_dir, self._shelf
        found = sorted([*run_dir.glob(f"*{SUFFIX}"), *run_dir.glob(f"*/*{SUFFIX}")])
        files = {str(path): path for path in self._files if path.is_file()}
        files |= {str(path.relative_to(run_dir)): path for path in found if path.is_file()}
        provers = shelf.offers(self._algorithms) | {"shipped": SHIPPED_POLICY}
        offers = {
            "th2vec:shipped": Offer("th2vec: shipped", self._of_shipped),
            **_offered("th2vec", shelf.offers(TH2VEC_TASKS), self._of_th2vec),
            **_offered("prover", provers, self._of_prover),
            **{f"file:{name}": self._file(name, path) for name, path in files.items()},
        }
        named = [*(f"file:{path}" for path in self._files), "th2vec:given", "prover:given"]
        return {name: offers[name] for name in named if name in offers} | offers

    def recorded(self) -> list[str] | None:
        """The theorems whose proofs the corpus has. None if only a replay could tell."""
        path = self._places.settings.data.corpus_path
        if not (path.exists() and is_corpus(path)):
            return None
        return [theorem.name for theorem in Corpus.read(path).theorems if not theorem.background]

    @functools.cached_property
    def _statements(self) -> Statements:
        corpus = self._places.settings.data.corpus
        statements = Statements.of(open_library(corpus)) if corpus else core_statements()
        if not statements.theorems:
            raise InputError(f"{corpus}: it has no named theorem")
        return statements

    def _of_shipped(self) -> Space:
        return self._embedded(TheoremEmbedder.shipped(), _TH2VEC)

    def _of_th2vec(self, offer: Weights) -> Space:
        path, checkpoint = offer.read()
        return self._embedded(TheoremEmbedder.of(path, checkpoint), _TH2VEC + _of_step(checkpoint))

    def _embedded(self, embedder: TheoremEmbedder, about: str) -> Space:
        return _space(embedder.theorems(self._statements), about, self._placing(embedder.goal))

    def _file(self, name: str, path: Path) -> Offer[Space]:
        written = path.stat().st_mtime_ns
        return Offer(f"file: {name}", lambda: self._of_file(path), version=str(written))

    def _of_file(self, path: Path) -> Space:
        embeddings = Embeddings.read(path)
        weights = embeddings.weights

        @functools.cache
        def embedder() -> TheoremEmbedder:
            is_shipped = weights == "shipped"
            return TheoremEmbedder.shipped() if is_shipped else TheoremEmbedder.load(Path(weights))

        about = f"The vectors in {path}, made with the weights {weights}."
        return _space(embeddings, about, self._placing(lambda goal: embedder().goal(goal)))

    def _of_prover(self, offer: Weights) -> Space:
        path, checkpoint = offer.read()
        prover, statements = prover_of(self._algorithms, path, checkpoint), self._statements
        theorems = statements.theorems.values()
        vectors = goal_vectors(prover, [theorem.sequent for theorem in theorems])
        mean = vectors.mean(axis=0)  # What all have in common would put every cosine near 1.
        entries = [
            Entry(name, statements.show(name), file, _constants(sequent[1]), uses)
            for name, file, sequent, _, uses, _ in theorems
        ]
        place = self._placing(lambda goal: goal_vectors(prover, [(frozenset(), goal)])[0] - mean)
        about = _TREE_LSTM if reads_terms(prover) else _NO_TREE_LSTM
        return Space(entries, vectors - mean, about + _of_step(checkpoint), place)

    def _placing(self, embed: Callable[[Term], np.ndarray]) -> Placing:
        def place(text: str) -> tuple[str, np.ndarray]:
            term, binder_names = self._statements.parser.parse(text, BOOL)
            return Printer(self._statements.notation).term(term, binder_names), embed(term)

        return place


def _offered(
    kind: str, offers: Mapping[str, Weights], make: Callable[[Weights], Space]
) -> dict[str, Offer[Space]]:
    return {
        f"{kind}:{name}": Offer(
            f"{kind}: {offer.label}", functools.partial(make, offer), offer.step, offer.version
        )
        for name, offer in offers.items()
    }


def _space(embeddings: Embeddings, about: str, place: Placing) -> Space:
    columns = embeddings.statements, embeddings.files, embeddings.constants, embeddings.uses
    return Space(list(map(Entry, embeddings.names, *columns)), embeddings.vectors, about, place)


def _of_step(checkpoint: Checkpoint) -> str:
    return f" These are the weights of step {checkpoint.steps:,}."


def _constants(term: Term) -> list[str]:
    return [part.constant.name for part in subterms(term) if type(part) is Const]
