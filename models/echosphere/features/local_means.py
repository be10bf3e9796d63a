"""Discriminant features from local means, for classes made of several clumps."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import eigh

from echosphere.arrays import Array, Float64s
from echosphere.blocks import row_blocks
from echosphere.features.discriminant import Discriminant, KernelDiscriminant
from echosphere.kernels.functions import Kernel
from echosphere.kernels.neighbours import nearest

_DEFAULT_COMPONENTS = 40


@dataclass(eq=False, repr=False, kw_only=True)
class LMDA(Discriminant):
    """Local mean discriminant analysis.

    Each sample is compared with the mean of its `n_neighbors` nearest in its own class, for the
    within-class scatter, and in all other classes, for the between-class scatter. So there can be
    more than classes − 1 features: 40 by default. `ratios_` holds each one's ratio of the two.

    Parameters
    ----------
    n_neighbors : int
        Samples in each local mean.
    n_components : int, optional
        The most features to keep.
    regularization : float
        Added to the within-class scatter, as a share of its mean eigenvalue.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(30, 5)), [0, 1, 2] * 10
    >>> LMDA(n_components=4).fit_transform(X, y).shape
    (30, 4)
    """

    n_neighbors: int = 5
    regularization: float = 1.0

    def _metric(self) -> Kernel:
        return Kernel("linear")

    def _directions(self, centred: Float64s, codes: Array, X: Array) -> Float64s:
        self._require_count("n_neighbors")
        within, between = np.empty(centred.shape), np.empty(centred.shape)
        for code in range(len(self.classes_)):
            rows, friends, enemies = _neighbours(self._metric(), X, codes == code, self.n_neighbors)
            for gaps, others in ((within, friends), (between, enemies)):
                for part in row_blocks(len(rows), others.shape[1] * centred.shape[1]):
                    local_means = centred[others[part]].mean(axis=1)
                    gaps[rows[part]] = (centred[rows[part]] - local_means) / np.sqrt(len(codes))
        rank = centred.shape[1]
        scatter = within.T @ within
        scatter[np.diag_indices(rank)] += self._ridge(within, between)
        strongest = (max(rank - (self.n_components or _DEFAULT_COMPONENTS), 0), rank - 1)
        ratios, directions = eigh(between.T @ between, scatter, subset_by_index=strongest)
        self.ratios_ = ratios[::-1]
        return np.asarray(directions[:, ::-1])


@dataclass(eq=False, repr=False, kw_only=True)
class KLMDA(LMDA, KernelDiscriminant):
    """`LMDA` in a kernel's feature space.

    Parameters
    ----------
    n_neighbors, n_components, regularization
        As in `LMDA`.
    max_basis : int or None
        The most samples that span the directions. None takes all.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(30, 5)), [0, 1, 2] * 10
    >>> KLMDA(n_components=8).fit_transform(X, y).shape
    (30, 8)
    """

    # Local means already follow each class's shape, so the kernel need only bend it a little.
    _gamma_share: ClassVar[float] = 1 / 8

    def _metric(self) -> Kernel:
        return self.kernel_


def _neighbours(kernel: Kernel, X: Array, own: Array, count: int) -> tuple[Array, Array, Array]:
    """A class's rows, and for each the rows of its nearest friends and enemies."""
    rows, others = np.flatnonzero(own), np.flatnonzero(~own)
    friends = nearest(kernel, X[rows], X[rows], count + 1)
    # The first is the sample itself or a copy of it. A lone sample stays its own local mean.
    friends = friends[:, 1:] if len(rows) > 1 else friends
    return rows, rows[friends], others[nearest(kernel, X[rows], X[others], count)]
