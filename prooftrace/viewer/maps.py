"""The API of the front page, a map of theorems' embeddings."""

from prooftrace.hol.parser import ParseError
from prooftrace.viewer import projections
from prooftrace.viewer.finder import pick
from prooftrace.viewer.jobs import Jobs, ThreadPools
from prooftrace.viewer.sources import EmbeddingSources
from prooftrace.viewer.space import EmbeddingSpace, flat_list
from prooftrace.viewer.subprocesses import tsne_in_subprocess
from prooftrace.viewer.walk import Json
from prooftrace.viewer.weights import choices_json
from utils.errors import DamagedFileError, InputError
from utils.files import user_cache

_MAX_GOAL_LENGTH = 4000


class MapApi:
    """Answers the map's requests. `source` and `version`, as they were listed, name one space."""

    def __init__(self, sources: EmbeddingSources, pools: ThreadPools) -> None:
        self._sources = sources
        self._pools = pools
        self._spaces = Jobs[EmbeddingSpace](capacity=4)
        self._tsnes = Jobs[Json](capacity=8)
        self._goals = Jobs[Json](capacity=16)

    def sources(self) -> Json:
        return choices_json(self._sources.listing())

    def recorded(self) -> Json:
        return {"names": self._sources.recorded()}

    def points(self, source: str, version: str) -> Json:
        return self._space(source, version).points()

    def tsne(self, source: str, version: str) -> Json:
        space = self._space(source, version)
        return self._tsnes.result(
            space.digest, self._pools.projections, "Computing t-SNE", lambda: _tsne(space)
        )

    def search(self, source: str, version: str, query: str) -> Json:
        return self._space(source, version).search(query[:_MAX_GOAL_LENGTH])

    def theorem(self, source: str, version: str, name: str) -> Json:
        return self._space(source, version).theorem(name)

    def goal(self, source: str, version: str, text: str) -> Json:
        """Embeds a goal. One that cannot be parsed gets an explanation, and no error status."""
        space = self._space(source, version)
        if len(text) > _MAX_GOAL_LENGTH:
            return {"refused": f"A goal may have {_MAX_GOAL_LENGTH:,} characters."}

        def work() -> Json:
            try:
                return space.goal(text)
            except ParseError as error:
                return {"refused": f"This is no goal: {error}"}
            except InputError as error:
                return {"refused": f"The weights for a goal cannot be used: {error}"}

        return self._goals.result((source, version, text), self._pools.logic, "Embedding", work)

    def _space(self, name: str, version: str) -> EmbeddingSpace:
        source = pick("source of embeddings", name, self._sources.listing())
        pool = self._pools.files if name.startswith("file:") else self._pools.logic
        return self._spaces.result((name, version), pool, "Embedding the theorems", source.read)


def _tsne(space: EmbeddingSpace) -> Json:
    """Returns the space's t-SNE from the user's cache, and computes it first if need be."""
    path = user_cache() / "projections" / f"{space.digest}.tsne"
    try:
        stored = projections.FORMAT.read(path)
    except (FileNotFoundError, DamagedFileError):
        tsne_in_subprocess(space.pca(space.vectors, projections.TSNE_INPUTS), path)
        stored = projections.FORMAT.read(path)
    return {"points": flat_list(stored.arrays["points"])}
