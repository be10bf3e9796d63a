"""SVDD that gains and loses samples one at a time, and stays exact."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from echosphere.arrays import Int64s
from echosphere.errors import InputError
from echosphere.kernels.estimator import LARGEST_VALUE
from echosphere.svdd.description import Ball, SphereEstimator
from echosphere.svdd.sphere import Sphere


@dataclass(eq=False, repr=False, kw_only=True)
class IncrementalSVDD(SphereEstimator):
    """After any `partial_fit` and `forget` calls, the sphere that `SVDD` fits to the samples held.

    Samples are numbered from 0 as they arrive. `C` is the most that one may weigh, so fewer than
    1/C lie outside; until that many are held it counts as 1 / samples. The kernel is fixed by the
    first call, so give `gamma` as a number unless that call brings a fair sample.

    Parameters
    ----------
    C : float
        The most that one sample may weigh.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> sphere = IncrementalSVDD(kernel="linear", C=1.0).partial_fit([[-2.0]])
    >>> round(sphere.partial_fit([[0.0], [4.0]]).radius_, 6)
    3.0
    >>> round(sphere.forget([2]).radius_, 6)
    1.0
    """

    C: float = 0.1

    def fit(self, X: Any, y: Any = None) -> Self:
        """Start again from these samples."""
        self._require_positive("C")
        X = self._samples(X, reset=True)
        sphere = Sphere(self._make_kernel(X), X.shape[1])
        sphere.add(X, float(self.C))
        self.sphere_ = sphere
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add samples. `X` has the shape (samples, features)."""
        if not hasattr(self, "sphere_"):
            return self.fit(X)
        self._require_positive("C")
        self.sphere_.add(X if self._is_plain(X) else self._samples(X), float(self.C))
        return self

    def forget(self, arrivals: Any) -> Self:
        """Remove the samples with these arrival numbers."""
        check_is_fitted(self)
        self._require_positive("C")
        numbers = np.unique(arrivals)
        if not numbers.size:
            return self
        if numbers.dtype.kind not in "iu":
            raise InputError(f"arrival numbers are integers, not {numbers.dtype}")
        held = self.sphere_.arrivals[: self.sphere_.count]
        rows = np.flatnonzero(np.isin(held, numbers))
        if len(rows) < len(numbers):
            missing = np.setdiff1d(numbers, held)[0]
            raise InputError(f"sample {missing} is not held: it never arrived or was forgotten")
        self.sphere_.remove(rows, float(self.C))
        return self

    @property
    def arrivals_(self) -> Int64s:
        """The arrival numbers of the samples held."""
        return np.sort(self.sphere_.arrivals[: self.sphere_.count])

    def _ball(self) -> Ball:
        if not self.sphere_.count:
            raise NotFittedError("every sample has been forgotten; call partial_fit first")
        return Ball.of(self.sphere_)

    def _is_plain(self, X: Any) -> bool:
        """Whether X can skip scikit-learn's validation, which takes longer than the update."""
        return (
            type(X) is np.ndarray
            and X.dtype.char in "df"
            and X.shape[1:] == (self.n_features_in_,)
            and len(X) > 0
            and not hasattr(self, "feature_names_in_")
            and float(np.abs(X).max()) <= LARGEST_VALUE
        )
