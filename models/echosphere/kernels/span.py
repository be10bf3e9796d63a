"""Explicit coordinates for samples' images, so that a linear method becomes a kernel method."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from echosphere.arrays import Array, Float64s
from echosphere.kernels.functions import Kernel


@dataclass(frozen=True)
class Span:
    """An orthonormal basis of the space that some samples' images span.

    It is the space of full kernel PCA, found by a pivoted Cholesky factor at a tenth of the cost.
    """

    kernel: Kernel
    vectors: Float64s  # those of the samples whose images are independent
    factor: Float64s  # upper triangular, of their kernel matrix

    @classmethod
    def of(cls, kernel: Kernel, X: Array, tolerance: float = 1e-10) -> "Span":
        """`tolerance` is the least squared distance from the span, over the largest k(x, x)."""
        gram = kernel.matrix(X)
        least = tolerance * gram.diagonal().max()
        factor, pivots, rank, _ = lapack.dpstrf(gram.T, tol=least, overwrite_a=True)
        if rank == 0:  # every image is the origin
            return cls(kernel, X[:1], np.ones((1, 1)))
        return cls(kernel, X[pivots[:rank] - 1], np.triu(factor[:rank, :rank]))

    def coordinates(self, X: Array) -> Float64s:
        """(samples, rank): the images, projected on the span."""
        cross = self.kernel.matrix(X, self.vectors).T
        solved: Float64s = solve_triangular(self.factor, cross, trans="T", overwrite_b=True)
        return solved.T

    def expansion(self, directions: Array) -> Float64s:
        """Weights w such that k(x, vectors) @ w = coordinates(x) @ directions."""
        return np.asarray(solve_triangular(self.factor, directions))
