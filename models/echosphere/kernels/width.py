"""Kernel widths chosen from the samples."""


from echosphere.arrays import Array

_PROBES = 256


def scale_gamma(X: Array) -> float:
    """scikit-learn's "scale": 1 / (cells × the variance of all values)."""
    return _inverse(X.shape[1] * X.var())


def default_gamma(X: Array, codes: Array | None = None) -> float:
    """Without classes, 2 over the mean squared distance between samples."""
    return _inverse(X.var(axis=0).sum())


def _inverse(squared_distance: float) -> float:
    return float(1.0 / squared_distance) if squared_distance > 1e-300 else 1.0
