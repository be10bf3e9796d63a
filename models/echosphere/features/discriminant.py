"""What the discriminant methods share: each only picks directions among explicit coordinates."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from echosphere.arrays import Array, Float64s
from echosphere.errors import InputError
from echosphere.kernels.estimator import Estimator, KernelEstimator
from echosphere.kernels.span import Span
from echosphere.memory import require_memory


@dataclass(eq=False, repr=False, kw_only=True)
class Discriminant(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """`regularization` is added to the within-class scatter, as a share of its mean eigenvalue."""

    n_components: int | None = None
    regularization: float = 0.1

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        self._require_count("n_components", optional=True)
        self._require_positive("regularization")
        self._fit(*self._classified(X, y))
        self._n_features_out = self.components_.shape[1]
        return self

    def transform(self, X: Any) -> Float64s:
        """(samples, components) features, most discriminant first. The training mean maps to 0."""
        return np.asarray(self._project(self._samples(X)) - self.offset_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit(self, X: Float64s, codes: Array) -> None:
        require_memory(4 * X.size + 6 * X.shape[1] ** 2, f"the scatter of {X.shape[1]:,} features")
        self._fit_directions(X.copy(), codes, X)

    def _fit_directions(self, coordinates: Float64s, codes: Array, X: Array) -> None:
        mean = coordinates.mean(axis=0)
        coordinates -= mean
        if not coordinates.any():
            raise InputError("all samples are the same, so nothing tells the classes apart")
        self.components_ = self._directions(coordinates, codes, X)
        self.offset_ = mean @ self.components_

    def _project(self, X: Float64s) -> Float64s:
        return X @ self.components_

    def _directions(self, centred: Float64s, codes: Array, X: Array) -> Float64s:
        """(coordinates, components), from the centred images of X, which may be overwritten."""
        raise NotImplementedError

    def _ridge(self, within: Array, between: Array) -> float:
        """Given rows whose products make the two scatters. Classes may have no spread at all."""
        spread = np.max([np.vdot(within, within), 1e-9 * np.vdot(between, between), 1e-300])
        return float(self.regularization * spread / within.shape[1])


@dataclass(eq=False, repr=False, kw_only=True)
class KernelDiscriminant(Discriminant, KernelEstimator):
    """Directions lie in the span of at most `max_basis` samples, evenly spaced in each class.

    That is exact up to `max_basis` samples. With None it always is, and needs the whole kernel
    matrix. The scatters always come from every sample.
    """

    max_basis: int | None = 3000

    def _fit(self, X: Float64s, codes: Array) -> None:
        self._require_count("max_basis", optional=True)
        self.kernel_, self.basis_ = self._make_kernel(X, codes), None
        if self.kernel_.name == "linear":
            super()._fit(X, codes)
            return
        size = min(len(X), self.max_basis or len(X))
        require_memory(
            3 * len(X) * size + 6 * size**2,
            f"the kernel matrix of {len(X):,} × {size:,} samples, with its scatters,",
            "lower max_basis",
        )
        rows = np.argsort(codes, kind="stable")[np.arange(size) * len(X) // size]
        span = Span.of(self.kernel_, X[rows])
        self._fit_directions(span.coordinates(X), codes, X)
        self.basis_, self.components_ = span.vectors, span.expansion(self.components_)

    def _project(self, X: Float64s) -> Float64s:
        if self.basis_ is None:
            return super()._project(X)
        return self.kernel_.dot(X, self.basis_, self.components_)
