"""The embeddings that a map can show: th2vec's, a prover's, or those in a file."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np

from prooftrace.formats.sources import open_library
from prooftrace.formats.statements import Statements, core_statements
from prooftrace.hammer.embedding import TheoremEmbedder
from prooftrace.hol.terms import Const, Term, subterms
from prooftrace.learn.trained import prover_of
from prooftrace.viewer.finder import RunFinder
from prooftrace.viewer.maps.files import digest_of, embedder_of
from prooftrace.viewer.maps.goals import ReadGoal, read_goal
from prooftrace.viewer.maps.prover_vectors import goal_vectors, reads_terms
from prooftrace.viewer.maps.space import EmbeddingSpace, GoalEmbedder, MapTheorem
from prooftrace.viewer.weights import SHIPPED_POLICY, MenuEntry, WeightCatalog, WeightsEntry
from th2vec.embeddings import SUFFIX, Embeddings
from th2vec.settings import MODELS
from utils.errors import InputError
from utils.train.checkpoint import Checkpoint

TH2VEC_TASKS = [f"th2vec_{model}" for model in MODELS]

_ABOUT_TH2VEC = "th2vec reads each statement, and nothing of its name, its file or its proof."
_ABOUT_TREE_LSTM = "The prover's TreeLSTM: each statement as it would enter the torso as a goal."
_ABOUT_NO_TREE_LSTM = (
    "This prover has no term embedder: it embeds steps, and knows no constant but the connectives. "
    "Shown is the mean vector of its first steps on each statement, so neighbours have one shape, "
    "whatever their subject. A run with prooftrace_embedder=treelstm reads the terms themselves."
)


class EmbeddingSources:
    """Lists the embeddings that are available, and computes one when it is chosen."""

    def __init__(
        self,
        finder: RunFinder,
        catalog: WeightCatalog,
        algorithms: Mapping[str, str],
        files: Sequence[Path],
    ) -> None:
        self._finder = finder
        self._catalog = catalog
        self._algorithms = algorithms
        self._files = files

    def listing(self) -> dict[str, MenuEntry[EmbeddingSpace]]:
        """Returns the choices by id, with those on the command line first, then shipped th2vec."""
        run_dir = self._finder.run_dir
        catalog = self._catalog
        found = sorted([*run_dir.glob(f"*{SUFFIX}"), *run_dir.glob(f"*/*{SUFFIX}")])
        files = {str(path): path for path in self._files if path.is_file()}
        files |= {str(path.relative_to(run_dir)): path for path in found if path.is_file()}
        provers = catalog.choices(self._algorithms) | {"shipped": SHIPPED_POLICY}
        choices = {
            "th2vec:shipped": MenuEntry("th2vec: shipped", self._shipped_space),
            **_space_choices("th2vec", catalog.choices(TH2VEC_TASKS), self._th2vec_space),
            **_space_choices("prover", provers, self._prover_space),
            **{f"file:{name}": self._file_choice(name, path) for name, path in files.items()},
        }
        named = [*(f"file:{path}" for path in self._files), "th2vec:given", "prover:given"]
        return {name: choices[name] for name in named if name in choices} | choices

    @functools.cached_property
    def _statements(self) -> Statements:
        corpus = self._finder.settings.data.corpus
        statements = Statements.of(open_library(corpus)) if corpus else core_statements()
        if not statements.theorems:
            raise InputError(f"{corpus}: it has no named theorem")
        return statements

    def _shipped_space(self) -> EmbeddingSpace:
        return self._embedded(TheoremEmbedder.shipped(), _ABOUT_TH2VEC)

    def _th2vec_space(self, choice: WeightsEntry) -> EmbeddingSpace:
        path, checkpoint = choice.read()
        about = _ABOUT_TH2VEC + _about_step(checkpoint)
        return self._embedded(TheoremEmbedder.of(path, checkpoint), about)

    def _embedded(self, embedder: TheoremEmbedder, about: str) -> EmbeddingSpace:
        return _space(
            embedder.theorems(self._statements), about, self._goal_embedder(embedder.goal)
        )

    def _file_choice(self, name: str, path: Path) -> MenuEntry[EmbeddingSpace]:
        return MenuEntry(f"file: {name}", lambda: self._file_space(path), version=digest_of(path))

    def _file_space(self, path: Path) -> EmbeddingSpace:
        embeddings = Embeddings.read(path)

        @functools.cache
        def embedder() -> TheoremEmbedder:
            runs = [run for run in self._finder.runs().values() if run.task in TH2VEC_TASKS]
            return embedder_of(embeddings, path, self._statements, runs)

        about = f"The vectors in {path}, made with the weights that were then {embeddings.weights}."
        return _space(embeddings, about, self._goal_embedder(lambda goal: embedder().goal(goal)))

    def _prover_space(self, choice: WeightsEntry) -> EmbeddingSpace:
        path, checkpoint = choice.read()
        prover = prover_of(self._algorithms, path, checkpoint, config=self._finder.config)
        statements = self._statements
        theorems = statements.theorems.values()
        vectors = goal_vectors(prover, [theorem.sequent for theorem in theorems])
        mean = vectors.mean(axis=0)  # What all have in common would put every cosine near 1.
        entries = [
            MapTheorem(name, statements.show(name), file, _constants(sequent[1]), uses)
            for name, file, sequent, _, uses, _ in theorems
        ]

        def centred_vector(goal: Term) -> np.ndarray:
            vector: np.ndarray = goal_vectors(prover, [(frozenset(), goal)])[0] - mean
            return vector

        embed_goal = self._goal_embedder(centred_vector)
        about = _ABOUT_TREE_LSTM if reads_terms(prover) else _ABOUT_NO_TREE_LSTM
        return EmbeddingSpace(entries, vectors - mean, about + _about_step(checkpoint), embed_goal)

    def _goal_embedder(self, embed: Callable[[Term], np.ndarray]) -> GoalEmbedder:
        def embed_goal(text: str) -> tuple[ReadGoal, np.ndarray]:
            goal = read_goal(text, self._statements)
            return goal, embed(goal.term)

        return embed_goal


def _space_choices(
    kind: str, choices: Mapping[str, WeightsEntry], make: Callable[[WeightsEntry], EmbeddingSpace]
) -> dict[str, MenuEntry[EmbeddingSpace]]:
    return {
        f"{kind}:{name}": MenuEntry(
            f"{kind}: {choice.label}", functools.partial(make, choice), choice.step, choice.version
        )
        for name, choice in choices.items()
    }


def _space(embeddings: Embeddings, about: str, embed_goal: GoalEmbedder) -> EmbeddingSpace:
    columns = embeddings.statements, embeddings.files, embeddings.constants, embeddings.uses
    theorems = list(map(MapTheorem, embeddings.names, *columns))
    return EmbeddingSpace(theorems, embeddings.vectors, about, embed_goal)


def _about_step(checkpoint: Checkpoint) -> str:
    return f" These are the weights of step {checkpoint.steps:,}."


def _constants(term: Term) -> list[str]:
    return [part.constant.name for part in subterms(term) if type(part) is Const]
