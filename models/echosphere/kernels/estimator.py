"""What every kernel method shares as a scikit-learn estimator: kernel settings and input checks."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from echosphere.arrays import Array, Float64s, Int64s
from echosphere.errors import InputError
from echosphere.kernels.functions import Kernel
from echosphere.kernels.width import default_gamma, scale_gamma

# Sums of squares of larger values overflow.
LARGEST_VALUE = 1e100


class Estimator(BaseEstimator):
    def _samples(self, X: Any, *, reset: bool = False) -> Float64s:
        if not reset:
            check_is_fitted(self)
        return _bounded(validate_data(self, X, reset=reset, dtype=np.float64, order="C"))

    def _labelled(self, X: Any, y: Any, *, reset: bool = True) -> tuple[Float64s, Array]:
        X, y = validate_data(self, X, y, reset=reset, dtype=np.float64, order="C")
        check_classification_targets(y)
        return _bounded(X), y

    def _classified(self, X: Any, y: Any) -> tuple[Float64s, Int64s]:
        """Samples and their indices into `classes_`, which this sets."""
        X, y = self._labelled(X, y)
        classes, codes = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"{type(self).__name__} needs two classes or more, and got 1 class")
        self.classes_ = classes
        return X, codes

    def _require_positive(self, *names: str) -> None:
        for name in names:
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be a positive number, not {value!r}")

    def _require_count(self, *names: str, optional: bool = False) -> None:
        for name in names:
            value = getattr(self, name)
            if not (
                (optional and value is None) or (isinstance(value, Integral) and int(value) >= 1)
            ):
                raise InputError(f"{name} must be a positive integer, not {value!r}")

    def _require_folds(self) -> None:
        if not (isinstance(self.cv, Integral) and int(self.cv) >= 2):
            raise InputError(f"cv must be a number of folds, 2 or more, not {self.cv!r}")

    def _require_choice(self, name: str, *choices: object) -> None:
        if (value := getattr(self, name)) not in choices:
            raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


@dataclass(eq=False, repr=False, kw_only=True)
class KernelEstimator(Estimator):
    """The settings that every kernel method shares.

    Parameters
    ----------
    kernel : "rbf", "poly", "linear" or "sigmoid"
        As in scikit-learn's `SVC`.
    gamma : float, "scale" or None
        The kernel's scale. None chooses it from the samples.
    degree : int
        Of the polynomial kernel.
    coef0 : float
        The constant in the polynomial and sigmoid kernels.
    """

    kernel: str = "rbf"
    gamma: float | str | None = None
    degree: int = 3
    coef0: float = 0.0

    # Of the default Gaussian gamma, for methods that do better with another width.
    _gamma_share: ClassVar[float] = 1.0

    def _make_kernel(
        self, X: Array, codes: Array | None = None, *, definite: bool = True
    ) -> Kernel:
        gamma: Any = self.gamma
        if gamma is None and self.kernel == "rbf":
            gamma = self._gamma_share * default_gamma(X, codes)
        elif gamma is None or gamma == "scale":
            gamma = scale_gamma(X)
        kernel = Kernel(self.kernel, gamma, self.degree, self.coef0)
        if definite:
            kernel.require_definite()
        return kernel.about(X.mean(axis=0))


@dataclass(eq=False, repr=False, kw_only=True)
class LeastDistanceClassifier(ClassifierMixin, KernelEstimator):
    """Names a sample after the class that is nearest, by a measure that the subclass gives."""

    def predict(self, X: Any) -> Array:
        nearest = self._class_distances(self._samples(X)).argmin(axis=1)
        return np.asarray(self.classes_[nearest])

    def score_samples(self, X: Any) -> Float64s:
        """Minus that measure for the nearest class."""
        return np.asarray(-self._class_distances(self._samples(X)).min(axis=1))

    def _class_distances(self, X: Float64s) -> Float64s:
        raise NotImplementedError


def _bounded(X: Float64s) -> Float64s:
    if max(X.max(), -X.min()) > LARGEST_VALUE:
        row = int(np.abs(X).max(axis=1).argmax())
        raise InputError(f"a value is beyond ±{LARGEST_VALUE:g}, where distances overflow", row)
    return X
