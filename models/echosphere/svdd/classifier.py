"""The textbook way to name a sample with spheres: one for each class."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin

from echosphere.arrays import Array, Float64s
from echosphere.kernels.estimator import KernelEstimator
from echosphere.svdd.batch import SVDD


@dataclass(eq=False, repr=False, kw_only=True)
class SVDDClassifier(ClassifierMixin, KernelEstimator):
    """One `SVDD` per class, with no aspect frames. The least relative distance d/R decides."""

    nu: float = 0.1

    # Under a wide kernel the broadest class has the least d/R nearly everywhere.
    _gamma_share: ClassVar[float] = 2.0

    def fit(self, X: Any, y: Any) -> Self:
        X, codes = self._classified(X, y)
        settings = self._make_kernel(X, codes).settings
        self.spheres_ = [
            SVDD(nu=self.nu).set_params(**settings).fit(X[codes == code])
            for code in range(len(self.classes_))
        ]
        return self

    def predict(self, X: Any) -> Array:
        nearest = self._relative_distances(X).argmin(axis=1)
        return np.asarray(self.classes_[nearest])

    def score_samples(self, X: Any) -> Float64s:
        """−(d/R)² for the sphere that fits best: below −1 outside every sphere."""
        return np.asarray(-self._relative_distances(X).min(axis=1))

    def _relative_distances(self, X: Any) -> Float64s:
        X = self._samples(X)
        return np.column_stack([each.score_samples(X) / each.offset_ for each in self.spheres_])
