"""Scoring against a fitted sphere, shared by the batch and incremental estimators."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import OutlierMixin

from echosphere.arrays import Float64s, Int64s
from echosphere.kernels.estimator import KernelEstimator
from echosphere.kernels.functions import Kernel
from echosphere.svdd.sphere import Sphere


@dataclass(frozen=True)
class Ball:
    """All that scoring needs of a sphere."""

    kernel: Kernel
    arrivals: Int64s
    vectors: Float64s
    alpha: Float64s
    squared_radius: float
    centre_norm: float
    tolerance: float

    @classmethod
    def of(cls, sphere: Sphere) -> "Ball":
        rows = sphere.support()
        support = sphere.arrivals[rows], sphere.arrays.points[rows], sphere.alpha[rows]
        kernel = sphere.kernel.about(sphere.arrays.points[0])
        return cls(kernel, *support, *sphere.measures(), sphere.tolerance)

    def squared_distances(self, X: Float64s) -> Float64s:
        pull = self.kernel.dot(X, self.vectors, self.alpha)
        return np.maximum(self.kernel.diagonal(X) - 2.0 * pull + self.centre_norm, 0.0)


@dataclass(eq=False, repr=False, kw_only=True)
class SphereEstimator(OutlierMixin, KernelEstimator):
    gamma: float | str | None = "scale"

    def _ball(self) -> Ball:
        raise NotImplementedError

    @property
    def radius_(self) -> float:
        """The distance in feature space from the centre to the boundary."""
        return float(np.sqrt(self._ball().squared_radius))

    @property
    def offset_(self) -> float:
        """−R², less the tiny tolerance that keeps samples on the boundary inside."""
        ball = self._ball()
        return -(ball.squared_radius + ball.tolerance)

    @property
    def support_(self) -> Int64s:
        """The support vectors' arrival numbers: their rows, after `fit`."""
        return self._ball().arrivals

    @property
    def support_vectors_(self) -> Float64s:
        """The samples that the fit rests on, of shape (vectors, features)."""
        return self._ball().vectors

    @property
    def dual_coef_(self) -> Float64s:
        """The support vectors' α, which sum to 1."""
        return self._ball().alpha

    def score_samples(self, X: Any) -> Float64s:
        """−d², where d is the distance to the centre in feature space."""
        X = self._samples(X)
        return -self._ball().squared_distances(X)

    def decision_function(self, X: Any) -> Float64s:
        """R² − d²: not negative inside the sphere or on it."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Int64s:
        """+1 inside the sphere or on it, −1 outside."""
        return np.where(self.decision_function(X) >= 0.0, 1, -1)
