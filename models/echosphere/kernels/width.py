"""Kernel widths chosen from the samples."""

import numpy as np

from echosphere.arrays import Array
from echosphere.kernels.functions import distance_blocks

_PROBES = 256


def scale_gamma(X: Array) -> float:
    """scikit-learn's "scale": 1 / (cells × the variance of all values)."""
    return _inverse(X.shape[1] * X.var())


def default_gamma(X: Array, codes: Array | None = None) -> float:
    """1 over the samples' total variance, or with classes, over their spacing.

    The spacing is the median squared distance to the nearest sample of another class. Where the
    classes overlap it tends to zero, so it counts as at least an eighth of the total variance.
    """
    variance = X.var(axis=0).sum()
    if codes is None or (codes == codes[0]).all():
        return _inverse(variance)
    probes = np.linspace(0, len(X) - 1, min(len(X), _PROBES)).astype(int)
    gaps = [
        np.where(codes[probes[rows], None] == codes, np.inf, block).min(axis=1)
        for rows, block in distance_blocks(X[probes], X)
    ]
    return _inverse(max(np.median(np.concatenate(gaps)), variance / 8))


def _inverse(squared_distance: float) -> float:
    return float(1.0 / squared_distance) if squared_distance > 1e-300 else 1.0
