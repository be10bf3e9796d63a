"""SVDD fitted to all samples at once."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from echosphere.arrays import Float64s
from echosphere.errors import InputError
from echosphere.kernels.functions import Kernel
from echosphere.svdd.dense import dense_ball, is_dense
from echosphere.svdd.description import Ball, SphereEstimator
from echosphere.svdd.sphere import Sphere

_DEFAULT_NU = 0.1
_GUESS_SAMPLES = 512


@dataclass(eq=False, repr=False, kw_only=True)
class SVDD(SphereEstimator):
    """The least sphere in feature space that holds all but a share of the samples.

    Give `C` or `nu` = 1 / (C × samples). With neither, `nu` is 0.1. C below 1 / samples counts as
    that.

    Parameters
    ----------
    C : float, optional
        The most that one sample may weigh.
    nu : float, optional
        The largest share of samples left outside.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> sphere = SVDD(kernel="linear", C=1.0).fit([[-2.0], [0.0], [4.0]])
    >>> round(sphere.radius_, 6), sphere.support_, sphere.predict([[3.9], [4.1]])
    (3.0, array([0, 2]), array([ 1, -1]))
    """

    C: float | None = None
    nu: float | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` is not used."""
        X = self._samples(X, reset=True)
        C, kernel = max(self._weight_limit(len(X)), 1.0 / len(X)), self._make_kernel(X)
        if is_dense(kernel, X, C):
            self.ball_ = dense_ball(kernel, X, C)
        else:
            sphere = Sphere(kernel, X.shape[1])
            sphere.add(X, C, start=_first_guess(kernel, X, C))
            self.ball_ = Ball.of(sphere)
        return self

    def _ball(self) -> Ball:
        return self.ball_

    def _weight_limit(self, samples: int) -> float:
        if self.C is not None:
            if self.nu is not None:
                raise InputError("give C or nu, not both")
            self._require_positive("C")
            return float(self.C)
        nu: Any = _DEFAULT_NU if self.nu is None else self.nu
        if not (isinstance(nu, Real) and 0 < float(nu) <= 1):
            raise InputError(f"nu must be above 0 and at most 1, not {nu!r}")
        return 1.0 / (float(nu) * samples)


def _first_guess(kernel: Kernel, X: Float64s, C: float) -> Float64s:
    """All weight on the samples that lie farthest from the others, where most of it will stay."""
    others = X[:: -(-len(X) // _GUESS_SAMPLES)]
    spread = np.concatenate([block.sum(axis=1) for _, block in kernel.distance_blocks(X, others)])
    alpha = np.empty(len(X))
    alpha[np.argsort(-spread)] = np.clip(1.0 - C * np.arange(len(X)), 0.0, C)
    return alpha
