"""Identifies a file of embeddings, and the weights that made it, by their content."""

import functools
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from prooftrace.formats.statements import Statements
from prooftrace.hammer.embedding import TheoremEmbedder
from prooftrace.viewer.finder import RunPaths, change_mark
from th2vec.embeddings import Embeddings
from utils.errors import InputError

_PROBES = 16  # theorems that are embedded again, to test a set of weights
_SAME_COSINE = 0.9995  # allows for another device's rounding


def digest_of(path: Path) -> str:
    """Returns a hash of a file, which is read again only when it has been changed."""
    return _digest(path, change_mark(path))


@functools.lru_cache(maxsize=256)
def _digest(path: Path, _mark: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def embedder_of(
    embeddings: Embeddings, file: Path, statements: Statements, runs: Sequence[RunPaths]
) -> TheoremEmbedder:
    """Returns the weights that give this file's vectors, even if their run has been moved.

    The path that the file names proves nothing, since a new run writes the same paths.
    """
    rows = _probe_rows(embeddings, statements)
    probes = replace(statements, theorems={name: statements.theorems[name] for name in rows})
    stored = embeddings.vectors[list(rows.values())]
    for embedder in _candidates(embeddings.weights, runs):
        if rows:
            is_same = _are_same(embedder.theorems(probes).vectors, stored)
        else:  # The corpus has none of the file's theorems, so only the weights' age can tell.
            is_same = embedder.weights == embeddings.weights and _is_older(embedder, file)
        if is_same:
            return embedder
    raise InputError(
        f"those that made these vectors were {embeddings.weights}, and have been replaced or "
        "removed; th2vec_embed makes new vectors"
    )


def _probe_rows(embeddings: Embeddings, statements: Statements) -> dict[str, int]:
    """Returns the rows of a few theorems that the corpus has too, by name."""
    shared = [pair for pair in enumerate(embeddings.names) if pair[1] in statements.theorems]
    spread = shared[:: max(1, len(shared) // _PROBES)]
    return {name: row for row, name in spread[:_PROBES]}


def _candidates(named: str, runs: Sequence[RunPaths]) -> Iterator[TheoremEmbedder]:
    """Yields the weights at the named path, and those of the same file name in any run."""
    if named == "shipped":
        yield TheoremEmbedder.shipped()
        return
    folders = [folder for run in runs for folder in (run.checkpoints, run.folder)]
    for path in dict.fromkeys([Path(named), *(folder / Path(named).name for folder in folders)]):
        if path.is_file():
            yield TheoremEmbedder.load(path)


def _are_same(vectors: np.ndarray, stored: np.ndarray) -> bool:
    """Whether most rows agree. A name may mean another theorem in the corpus than in the file."""
    if vectors.shape != stored.shape:
        return False
    return bool(np.median((vectors * stored).sum(axis=1)) >= _SAME_COSINE)


def _is_older(embedder: TheoremEmbedder, file: Path) -> bool:
    is_shipped = embedder.weights == "shipped"
    return is_shipped or Path(embedder.weights).stat().st_mtime <= file.stat().st_mtime
