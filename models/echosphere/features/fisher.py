"""Fisher's discriminant in feature space, and two ways round its singular within-class scatter."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh

from echosphere.arrays import Array, Float64s
from echosphere.errors import InputError
from echosphere.features.discriminant import KernelDiscriminant
from echosphere.kernels.means import averaging

_NEGLIGIBLE = 1e-10  # of the largest eigenvalue


def _scatter_rows(centred: Float64s, codes: Array) -> tuple[Float64s, Float64s]:
    """W, which overwrites `centred`, and B: the scatter is WᵀW within classes and BᵀB between."""
    means = averaging(codes).T @ centred
    if not means.any():
        raise InputError("the class means coincide; try KLMDA, or another kernel")
    centred -= means[codes]
    centred /= np.sqrt(len(codes))
    return centred, means * np.sqrt(np.bincount(codes) / len(codes))[:, None]


def _fisher_directions(between: Array, solved: Array) -> Float64s:
    """Eigenvectors of S⁻¹BᵀB with wᵀSw = 1, strongest first, given `solved` = S⁻¹Bᵀ."""
    ratios, mixes = np.linalg.eigh(between @ solved)
    kept = np.flatnonzero(ratios > _NEGLIGIBLE * ratios[-1])[::-1][: len(between) - 1]
    return np.asarray(solved @ (mixes[:, kept] / np.sqrt(ratios[kept])))


@dataclass(eq=False, repr=False, kw_only=True)
class KFDA(KernelDiscriminant):
    """Kernel Fisher discriminant analysis: at most classes − 1 features.

    Parameters
    ----------
    n_components : int, optional
        The most features to keep.
    regularization : float
        Added to the within-class scatter, as a share of its mean eigenvalue.
    max_basis : int or None
        The most samples that span the directions. None takes all.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = [[-2.0], [-0.1], [0.1], [2.0]], ["outer", "inner", "inner", "outer"]
    >>> signs = np.sign(KFDA(gamma=1.0).fit_transform(X, y)).ravel()
    >>> signs * signs[0]
    array([ 1., -1., -1.,  1.])
    """

    def _directions(self, centred: Float64s, codes: Array, X: Array) -> Float64s:
        within, between = _scatter_rows(centred, codes)
        scatter = within.T @ within
        scatter[np.diag_indices_from(scatter)] += self._ridge(within, between)
        solved = cho_solve(cho_factor(scatter.T, overwrite_a=True), between.T)
        return _fisher_directions(between, solved)[:, : self.n_components]


@dataclass(eq=False, repr=False, kw_only=True)
class KDDA(KernelDiscriminant):
    """Kernel direct discriminant analysis (Lu, Plataniotis and Venetsanopoulos 2003).

    Whitens the range of the between-class scatter, then the within-class scatter inside it. At most
    classes − 1 features, all within the span of the class means.

    Parameters
    ----------
    n_components, regularization, max_basis, kernel, gamma, degree, coef0
        As in `KFDA`.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(30, 5)), [0, 1, 2] * 10
    >>> KDDA().fit_transform(X, y).shape
    (30, 2)
    """

    def _directions(self, centred: Float64s, codes: Array, X: Array) -> Float64s:
        within, between = _scatter_rows(centred, codes)
        axes = _fisher_directions(between, between.T)
        axes /= np.linalg.norm(between @ axes, axis=0)
        within = within @ axes
        spreads, turn = np.linalg.eigh(within.T @ within)
        scales = np.sqrt(np.maximum(spreads, 0.0) + self._ridge(within, between @ axes))
        return np.asarray((axes @ turn / scales)[:, : self.n_components])


@dataclass(eq=False, repr=False, kw_only=True)
class CKFD(KernelDiscriminant):
    """Complete kernel Fisher discriminant (Yang, Frangi, Yang, Zhang and Jin 2005).

    Regular features are Fisher's in the range of the within-class scatter. Irregular ones spread
    the class means in its null space, if it has one. Each set has up to `n_components` features and
    is scaled to a total variance of 1; the `n_regular_` regular ones come first, times `fusion`.

    Parameters
    ----------
    fusion : float
        The weight of the regular features.
    n_components, regularization, max_basis, kernel, gamma, degree, coef0
        As in `KFDA`.

    Examples
    --------
    >>> X, y = np.random.default_rng(0).normal(size=(30, 5)), [0, 1, 2] * 10
    >>> CKFD().fit_transform(X, y).shape
    (30, 4)
    """

    fusion: float = 1.0

    def _directions(self, centred: Float64s, codes: Array, X: Array) -> Float64s:
        self._require_positive("fusion")
        within, between = _scatter_rows(centred, codes)
        spreads, axes = eigh(within.T @ within, overwrite_a=True, driver="evd")
        means, total = between @ axes, np.vdot(between, between)
        null = spreads <= _NEGLIGIBLE * max(spreads[-1], total)
        inverse = np.where(null, 0.0, 1.0 / (np.abs(spreads) + self._ridge(within, between)))
        sets = []
        for part, weights, scale in ((~null, inverse, self.fusion), (null, null, 1.0)):
            found = np.empty((len(axes), 0))
            if np.square(means[:, part]).sum() > _NEGLIGIBLE * total:
                found = (
                    axes @ _fisher_directions(means, (means * weights).T)[:, : self.n_components]
                )
                variance = np.square(within @ found).sum() + np.square(between @ found).sum()
                found *= scale / np.sqrt(variance)
            sets.append(found)
        self.n_regular_ = sets[0].shape[1]
        return np.hstack(sets)
