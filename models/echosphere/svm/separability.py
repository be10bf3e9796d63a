"""Whether classes can be separated in feature space, and by how much they fail to be."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

import numpy as np
from scipy.optimize import linprog, nnls
from sklearn.utils import Tags

from echosphere.arrays import Array
from echosphere.kernels.estimator import KernelEstimator
from echosphere.kernels.functions import Kernel
from echosphere.kernels.span import Span
from echosphere.memory import require_memory

# Hulls closer than this share of the images' length touch, as far as float64 kernels can tell.
_TOUCHING = 1e-6
_RANK_TOLERANCE = 1e-14
_SUM_WEIGHT = 1e3  # how firmly least squares holds each class's weights to a sum of 1
_FIRST_BATCH = 200


@dataclass(eq=False, repr=False, kw_only=True)
class Separability(KernelEstimator):
    """For each pair of classes, the distance between their convex hulls and their overlap.

    After `fit`, these are (classes, classes) arrays in the order of `classes_`:

    - `distances_`: twice the margin of a hard-margin SVM; 0 where the hulls meet.
    - `separable_`: whether a hyperplane in feature space parts the two without error.
    - `overlaps_`: the largest share of each class that can be picked so that both picks have the
      same mean. It is 0 for separable classes and 1 for classes with the same mean.

    Needs the kernel matrix of the support vectors, and of both classes if they overlap.

    Parameters
    ----------
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> test = Separability(kernel="linear").fit([[0], [1], [4], [6]], ["a", "a", "b", "b"])
    >>> bool(test.separable_[0, 1]), round(float(test.distances_[0, 1]), 6)
    (True, 3.0)
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        X, codes = self._classified(X, y)
        kernel, classes = self._make_kernel(X, codes), len(self.classes_)
        distances, overlaps = np.zeros((classes, classes)), np.eye(classes)
        for first, second in combinations(range(classes), 2):
            rows = (codes == first) | (codes == second)
            signs = np.where(codes[rows] == first, 1.0, -1.0)
            distance = _hull_distance(kernel, X[rows], signs)
            overlap = 0.0 if distance else _overlap(kernel, X[rows], signs)
            distances[first, second] = distances[second, first] = distance
            overlaps[first, second] = overlaps[second, first] = overlap
        self.distances_, self.overlaps_, self.separable_ = distances, overlaps, distances > 0
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _coordinates(kernel: Kernel, X: Array) -> Array:
    if kernel.name == "linear":
        return kernel.shifted(X)
    require_memory(5 * len(X) ** 2, f"the kernel matrix of {len(X):,} samples, with its factors,")
    return Span.of(kernel, X, _RANK_TOLERANCE).coordinates(X)


def _hull_distance(kernel: Kernel, X: Array, signs: Array) -> float:
    """Solve on a few samples, add those that lie between the two nearest points, and repeat."""
    length = np.sqrt(kernel.diagonal(X).max())
    sides = np.array([signs > 0, signs < 0])
    rows, shortest = sides.argmax(axis=1), np.inf
    while True:
        images = _coordinates(kernel, X[rows]).T * signs[rows]
        system = np.vstack([_SUM_WEIGHT * sides[:, rows], images / (length or 1.0)])
        target = np.r_[_SUM_WEIGHT, _SUM_WEIGHT, np.zeros(len(images))]
        weights = nnls(system, target, maxiter=30 * len(rows))[0]
        weights /= (sides[:, rows] @ weights) @ sides[:, rows]
        distance = float(np.linalg.norm(images @ weights))
        if distance <= _TOUCHING * length:
            return 0.0
        rows, weights = rows[weights > 0], weights[weights > 0]
        heights = signs * kernel.dot(X, X[rows], weights * signs[rows])
        intrusions = (sides[:, rows] @ (weights * heights[rows])) @ sides - heights
        intrusions[rows] = 0.0
        intruders = np.flatnonzero(intrusions > 1e-7 * distance**2)
        if not len(intruders) or distance >= shortest:
            return distance
        worst = intruders[np.argsort(-intrusions[intruders])[: max(_FIRST_BATCH, len(rows))]]
        rows, shortest = np.concatenate([rows, worst]), distance


def _overlap(kernel: Kernel, X: Array, signs: Array) -> float:
    """Maximise Σλ/2 with Σλᵢyᵢφᵢ = 0, Σλᵢyᵢ = 0 and 0 ≤ λᵢ ≤ 1 / (size of its class)."""
    images = _coordinates(kernel, X)
    require_memory(12 * images.size, f"the overlap of {len(X):,} samples")
    # Equal means are equal in any basis, and an orthonormal one suits the solver's tolerances.
    basis, lengths, _ = np.linalg.svd(images - images.mean(axis=0), full_matrices=False)
    axes = basis[:, lengths > _TOUCHING * lengths[0]].T * np.sqrt(len(X))
    shares = np.where(signs > 0, 1 / np.mean(signs > 0), 1 / np.mean(signs < 0))
    balance = np.vstack([axes, np.ones(len(X))]) * signs * shares
    result = linprog(-shares, A_eq=balance, b_eq=np.zeros(len(balance)), bounds=(0, 1))
    if not result.success:
        raise ArithmeticError(f"the overlap could not be computed: {result.message}")
    return float(min(abs(result.fun) / (2 * len(X)), 1.0))
