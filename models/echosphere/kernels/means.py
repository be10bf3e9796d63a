"""Class means in feature space."""

import numpy as np

from echosphere.arrays import Array, Float64s
from echosphere.kernels.functions import Kernel


def averaging(codes: Array) -> Float64s:
    """(samples, classes) weights, whose column k makes the mean of class k."""
    indicators = codes[:, None] == np.arange(codes.max() + 1)
    return np.asarray(indicators / indicators.sum(axis=0))


def class_geometry(kernel: Kernel, X: Array, codes: Array) -> tuple[Float64s, Float64s]:
    """Distances between the class means, and each class's greatest distance from its own."""
    weights = averaging(codes)
    with_means = kernel.dot(X, X, weights)
    products = weights.T @ with_means
    norms = products.diagonal()
    own = kernel.diagonal(X) - 2.0 * with_means[np.arange(len(X)), codes] + norms[codes]
    radii = np.zeros(len(norms))
    np.maximum.at(radii, codes, own)
    return np.sqrt(np.maximum(norms[:, None] - 2.0 * products + norms, 0.0)), np.sqrt(radii)
