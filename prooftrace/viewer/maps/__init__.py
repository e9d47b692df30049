"""The API of the front page, a map of theorems' embeddings."""

from prooftrace.hol.parser import ParseError
from prooftrace.hol.pasted import unquoted
from prooftrace.viewer import projections
from prooftrace.viewer.finder import pick
from prooftrace.viewer.jobs import Jobs, ThreadPools
from prooftrace.viewer.maps.sources import EmbeddingSources
from prooftrace.viewer.maps.space import EmbeddingSpace, flat_list
from prooftrace.viewer.subprocesses import tsne_in_subprocess
from prooftrace.viewer.walk import Json
from prooftrace.viewer.weights import choices_json
from utils.errors import DamagedFileError, InputError
from utils.files import user_cache

_MAX_GOAL_LENGTH = 4000


class MapApi:
    """Answers the map's requests.

    `source` and `version`, as they were listed, name one space. A later request also has the
    `digest` of the points that the page shows, so that it gets no answer about other vectors.
    """

    def __init__(self, sources: EmbeddingSources, pools: ThreadPools) -> None:
        self._sources = sources
        self._pools = pools
        self._spaces = Jobs[EmbeddingSpace](capacity=4)
        self._tsnes = Jobs[Json](capacity=8)
        self._goals = Jobs[Json](capacity=16)

    def sources(self) -> Json:
        return choices_json(self._sources.listing())

    def points(self, source: str, version: str) -> Json:
        return self._space(source, version).points()

    def tsne(self, source: str, version: str, digest: str) -> Json:
        space = self._space(source, version, digest)
        return self._tsnes.result(
            space.digest, self._pools.projections, "Computing t-SNE", lambda: _tsne(space)
        )

    def search(self, source: str, version: str, digest: str, query: str) -> Json:
        return self._space(source, version, digest).search(query[:_MAX_GOAL_LENGTH])

    def theorem(self, source: str, version: str, digest: str, name: str) -> Json:
        return self._space(source, version, digest).theorem(name)

    def goal(self, source: str, version: str, digest: str, pasted: str) -> Json:
        """Embeds a goal. One that cannot be parsed gets an explanation, and no error status."""
        space = self._space(source, version, digest)
        if len(pasted) > _MAX_GOAL_LENGTH:
            return {"refused": f"A goal may have {_MAX_GOAL_LENGTH:,} characters."}
        text = unquoted(pasted)

        def work() -> Json:
            try:
                return space.goal(text)
            except ParseError as error:
                around = {"before": text[: error.offset], "rest": text[error.offset :]}
                return {"refused": f"This is no goal: {error}", **around}
            except InputError as error:
                return {"refused": f"The weights for a goal cannot be used: {error}"}

        return self._goals.result((space.digest, text), self._pools.logic, "Embedding", work)

    def _space(self, name: str, version: str, digest: str = "") -> EmbeddingSpace:
        source = pick("source of embeddings", name, self._sources.listing())
        pool = self._pools.files if name.startswith("file:") else self._pools.logic
        key = name, version or source.version
        space = self._spaces.result(key, pool, "Embedding the theorems", source.read)
        if digest and digest != space.digest:
            raise InputError("The embeddings on show have been replaced. Load the new ones above.")
        return space


def _tsne(space: EmbeddingSpace) -> Json:
    """Returns the space's t-SNE from the user's cache, and computes it first if need be."""
    path = user_cache() / "projections" / f"{space.digest}.tsne"
    try:
        stored = projections.FORMAT.read(path)
    except (FileNotFoundError, DamagedFileError):
        tsne_in_subprocess(space.pca(space.vectors, projections.TSNE_INPUTS), path)
        stored = projections.FORMAT.read(path)
    return {"points": flat_list(stored.arrays["points"])}
