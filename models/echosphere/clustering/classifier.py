"""Recognition by the nearest cluster centre."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from echosphere.arrays import Float64s
from echosphere.clustering.cmeans import FuzzyKernelCMeans, KernelCMeans
from echosphere.kernels.estimator import LeastDistanceClassifier


@dataclass(eq=False, repr=False, kw_only=True)
class KernelCMeansClassifier(LeastDistanceClassifier):
    """Clusters each class, and names a sample after the nearest centre in feature space.

    `n_clusters` is per class; None takes 4√n for a class of n samples, and at most n/2. Needs the
    whole kernel matrix of one class at a time.

    Parameters
    ----------
    n_clusters : int, optional
        For each class.
    fuzzy : bool
        Whether a sample belongs to several clusters.
    random_state : int
        Seeds the clustering.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], list("aaabbb")
    >>> KernelCMeansClassifier().fit(X, y).predict([[1.5], [7.5]]).tolist()
    ['a', 'b']
    """

    n_clusters: int | None = None
    fuzzy: bool = False
    random_state: Any = 0

    # Under a narrow kernel a broad cluster's centre is the nearest to everything.
    _gamma_share: ClassVar[float] = 1 / 4

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        self._require_count("n_clusters", optional=True)
        X, codes = self._classified(X, y)
        # One kernel for all classes, or their distances could not be compared.
        kernel = self._make_kernel(X)
        method = FuzzyKernelCMeans if self.fuzzy else KernelCMeans
        self.clusterings_ = []
        for code in range(len(self.classes_)):
            members = X[codes == code]
            size = self.n_clusters or math.ceil(min(4 * math.sqrt(len(members)), len(members) / 2))
            clustering = method(
                n_clusters=min(size, len(members)), n_init=1, random_state=self.random_state
            )
            self.clusterings_.append(clustering.set_params(**kernel.settings).fit(members))
        return self

    def _class_distances(self, X: Float64s) -> Float64s:
        return np.column_stack(
            [each.squared_distances(X).min(axis=1) for each in self.clusterings_]
        )
