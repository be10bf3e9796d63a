"""The kernel functions, with scikit-learn's names and parameters."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from numbers import Integral, Real

import numpy as np

from echosphere.arrays import Array, Float64s
from echosphere.blocks import row_blocks
from echosphere.errors import InputError
from echosphere.kernels.loops import GAUSSIAN, LINEAR, POLYNOMIAL, Formula, products_to_distances

NAMES = ("rbf", "poly", "linear", "sigmoid")


def squared_norms(X: Array) -> Float64s:
    return np.asarray(np.einsum("ij,ij->i", X, X))


def distance_blocks(X: Array, Y: Array, rough: bool = False) -> Iterator[tuple[slice, Float64s]]:
    """Squared Euclidean distances from blocks of X's rows to all of Y, right for close rows too.

    They are good to about 11 digits, or with `rough` to 5, in little over half the time.
    """
    origin = Y.mean(axis=0, dtype=np.float64)
    right = np.subtract(Y, origin, order="C")
    right_norms = squared_norms(right)
    for rows in row_blocks(len(X), len(Y)):
        left = np.subtract(X[rows], origin, order="C")
        left_norms = squared_norms(left)
        if rough and 1e-20 < max(left_norms.max(), right_norms.max()) < 1e20:
            block, trusted = (
                (left.astype(np.float32) @ right.astype(np.float32).T).astype(np.float64),
                1e-2,
            )
        else:
            block, trusted = left @ right.T, 1e-4
        products_to_distances(block, left, right, left_norms, right_norms, trusted)
        yield rows, block


@dataclass(frozen=True)
class Kernel:
    """rbf: exp(−γ‖x − y‖²); poly: (γx·y + c)ᵈ; linear: x·y; sigmoid: tanh(γx·y + c).

    >>> Kernel("poly", gamma=1.0, degree=2, coef0=1.0).matrix(np.array([[1.0], [2.0]]))
    array([[ 4.,  9.],
           [ 9., 25.]])
    """

    name: str = "rbf"
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0
    origin: Array | None = field(default=None, compare=False, repr=False)
    rough: bool = field(default=False, repr=False)  # see `distance_blocks`

    def __post_init__(self) -> None:
        if self.name not in NAMES:
            raise InputError(f"kernel must be one of {', '.join(NAMES)}, not {self.name!r}")
        if not (isinstance(self.gamma, Real) and 0 < self.gamma < math.inf):
            raise InputError(f"gamma must be a positive number, not {self.gamma!r}")
        if not (isinstance(self.degree, Integral) and self.degree >= 1):
            raise InputError(f"degree must be a positive integer, not {self.degree!r}")
        if not (isinstance(self.coef0, Real) and math.isfinite(self.coef0)):
            raise InputError(f"coef0 must be a finite number, not {self.coef0!r}")

    def require_definite(self) -> None:
        """Refuse a kernel that has no feature space to measure distances in."""
        if self.name == "sigmoid" or (self.name == "poly" and self.coef0 < 0):
            which = "the sigmoid kernel" if self.name == "sigmoid" else "poly with coef0 below 0"
            raise InputError(f"{which} is not positive definite, which this method needs")

    def about(self, origin: Array) -> "Kernel":
        """A linear kernel taken about `origin`; any other kernel as it is.

        That moves no distance, and keeps the digits of rows that lie close together far from zero.
        """
        return replace(self, origin=origin.copy()) if self.name == "linear" else self

    def shifted(self, X: Array) -> Array:
        return X if self.origin is None else X - self.origin

    @property
    def formula(self) -> Formula:
        kind = {"rbf": GAUSSIAN, "poly": POLYNOMIAL, "linear": LINEAR}[self.name]
        return kind, float(self.gamma), float(self.degree), float(self.coef0)

    @property
    def settings(self) -> dict[str, object]:
        return {
            "kernel": self.name,
            "gamma": self.gamma,
            "degree": self.degree,
            "coef0": self.coef0,
        }

    def blocks(self, X: Array, Y: Array) -> Iterator[tuple[slice, Float64s]]:
        """The kernel matrix, some rows at a time."""
        if self.name == "rbf":
            for rows, block in distance_blocks(X, Y, self.rough):
                block *= -self.gamma
                yield rows, np.exp(block, out=block)
        else:
            right = self.shifted(Y).T
            for rows in row_blocks(len(X), len(Y)):
                yield rows, self._of_products(self.shifted(X[rows]) @ right)

    def matrix(self, X: Array, Y: Array | None = None) -> Float64s:
        if Y is None:
            return self._symmetric_matrix(X)
        matrix = np.empty((len(X), len(Y)))
        for rows, block in self.blocks(X, Y):
            matrix[rows] = block
        return matrix

    def dot(self, X: Array, Y: Array, weights: Array) -> Float64s:
        """matrix(X, Y) @ weights, without holding the matrix."""
        return np.concatenate([block @ weights for _, block in self.blocks(X, Y)])

    def diagonal(self, X: Array) -> Float64s:
        if self.name == "rbf":
            return np.ones(len(X))
        return self._of_products(squared_norms(self.shifted(X)))

    def distance_blocks(self, X: Array, Y: Array) -> Iterator[tuple[slice, Float64s]]:
        """‖φ(x) − φ(y)‖² = k(x, x) − 2k(x, y) + k(y, y), some rows at a time."""
        if self.name in ("rbf", "linear"):
            for rows, block in distance_blocks(X, Y):
                yield rows, self.of_distances(block)
        else:
            left, right = self.diagonal(X), self.diagonal(Y)
            for rows, block in self.blocks(X, Y):
                yield rows, np.maximum(left[rows, None] - 2.0 * block + right, 0.0)

    def of_distances(self, squared: Array) -> Float64s:
        """Squared distances in feature space from those between the rows, for rbf and linear."""
        return -2.0 * np.expm1(-self.gamma * squared) if self.name == "rbf" else squared

    def _symmetric_matrix(self, X: Array) -> Float64s:
        """Only the lower triangle is computed, in bands."""
        matrix, band = np.empty((len(X), len(X))), max(256, len(X) // 16)
        for start in range(0, len(X), band):
            stop = start + band
            for rows, block in self.blocks(X[start:stop], X[:stop]):
                matrix[start:stop][rows, :stop] = block
                matrix[:start, start:stop][:, rows] = block[:, :start].T
        return matrix

    def _of_products(self, products: Float64s) -> Float64s:
        if self.name == "linear":
            return products
        inner = self.gamma * products + self.coef0
        if self.name == "sigmoid":
            return np.tanh(inner)
        with np.errstate(over="ignore"):
            values: Float64s = inner**self.degree
        if not np.isfinite(values).all():
            raise InputError("the polynomial kernel overflows; scale the samples or lower gamma")
        return values
