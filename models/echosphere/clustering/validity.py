"""Measures by which a clustering chooses its own width and number of clusters."""

import numpy as np
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import KernelCenterer

from echosphere.arrays import Array


def alignment(gram: Array, labels: Array) -> float:
    """The cosine between the centred kernel matrix and the centred "same cluster" matrix.

    Unlike ratios of distances, which favour one extreme, it can be compared between widths.
    """
    centred = KernelCenterer().fit_transform(gram)
    indicators = (labels[:, None] == np.unique(labels)).astype(float)
    indicators -= indicators.mean(axis=0)
    norms = np.linalg.norm(centred) * np.linalg.norm(indicators.T @ indicators)
    return float(np.vdot(indicators, centred @ indicators) / norms) if norms > 0 else 0.0


def silhouette(gram: Array, labels: Array) -> float:
    """The mean silhouette in feature space, from −1 to 1; 0 where it is not defined."""
    if not 1 < len(np.unique(labels)) < len(labels):
        return 0.0
    diagonal = gram.diagonal()
    distances = np.sqrt(np.maximum(diagonal[:, None] - 2.0 * gram + diagonal, 0.0))
    return float(silhouette_score(distances, labels, metric="precomputed"))
