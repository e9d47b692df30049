"""Projects embeddings to the two dimensions of a map, by PCA or t-SNE."""

from pathlib import Path

import numpy as np

from utils.storage.envelope import Format

FORMAT = Format("projection", 1)

TSNE_INPUTS = 50
"""t-SNE starts from so many principal components."""

_PERPLEXITY = 30
_TSNE_ITERATIONS = 600


class Pca:
    """Principal component analysis in NumPy. Importing scikit-learn would delay the page."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._mean = vectors.mean(axis=0)
        centred = vectors - self._mean
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1]
        self._axes = np.pad(axes, [(0, 0), (0, max(0, 2 - axes.shape[1]))])
        # An axis's sign is arbitrary. That of positive skew seldom flips between steps of a run.
        skews = ((centred @ self._axes[:, :2]) ** 3).sum(axis=0)
        self._axes[:, :2] *= np.where(skews < 0, -1, 1)

    def __call__(self, vectors: np.ndarray, dimensions: int = 2) -> np.ndarray:
        projected: np.ndarray = (vectors - self._mean) @ self._axes[:, :dimensions]
        return projected


def write_tsne(components: np.ndarray, out: Path) -> None:
    from sklearn.manifold import TSNE

    out.parent.mkdir(parents=True, exist_ok=True)
    points = components[:, :2]
    if len(components) > 3 and points.any():
        perplexity = min(_PERPLEXITY, (len(components) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, max_iter=_TSNE_ITERATIONS, random_state=0)
        points = tsne.fit_transform(components)
    FORMAT.write(out, {}, {"points": points})
