"""The textbook way to name a sample with spheres: one for each class."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from echosphere.arrays import Float64s
from echosphere.kernels.estimator import LeastDistanceClassifier
from echosphere.svdd.batch import SVDD


@dataclass(eq=False, repr=False, kw_only=True)
class SVDDClassifier(LeastDistanceClassifier):
    """One `SVDD` per class, with no aspect frames. The least relative distance d/R decides.

    `score_samples` is −(d/R)², so below −1 outside every sphere.

    Parameters
    ----------
    nu : float
        The largest share of a class that is left outside its sphere.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], list("aaabbb")
    >>> SVDDClassifier().fit(X, y).predict([[1.5], [7.5]]).tolist()
    ['a', 'b']
    """

    nu: float = 0.1

    # Under a wide kernel the broadest class has the least d/R nearly everywhere.
    _gamma_share: ClassVar[float] = 2.0

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        X, codes = self._classified(X, y)
        settings = self._make_kernel(X, codes).settings
        self.spheres_ = [
            SVDD(nu=self.nu).set_params(**settings).fit(X[codes == code])
            for code in range(len(self.classes_))
        ]
        return self

    def _class_distances(self, X: Float64s) -> Float64s:
        return np.column_stack([each.score_samples(X) / each.offset_ for each in self.spheres_])
