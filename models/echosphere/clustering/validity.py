"""Measures by which a clustering chooses its own width, number of clusters and fuzziness."""

import numpy as np
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import KernelCenterer
from sklearn.utils.extmath import randomized_svd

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


def safe_fuzziness(gram: Array) -> float:
    """A fuzziness, at most 2, at which the centres stay apart.

    With the customary 2, all centres of high-dimensional samples slide into their common mean.
    That point attracts once m ≥ 1 / (1 − 2λ), where λ is the largest eigenvalue of the mean outer
    product of the unit vectors from it to the samples. This goes a third of the way there.
    """
    centred = KernelCenterer().fit_transform(gram)
    lengths = np.sqrt(np.maximum(centred.diagonal(), 1e-12 * np.abs(gram).max() + 1e-300))
    largest = randomized_svd(centred / lengths / lengths[:, None], 1, random_state=0)[1][0]
    twice = min(2.0 * largest / len(gram), 0.75)
    return float(1.0 + max(twice / (1.0 - twice) / 3.0, 1e-3))
