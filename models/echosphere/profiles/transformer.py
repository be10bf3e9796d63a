"""Profile preprocessing as the first step of a scikit-learn pipeline."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import validate_data

from echosphere.arrays import Array, Float32s
from echosphere.kernels.estimator import Estimator
from echosphere.profiles.preprocess import preprocess


@dataclass(eq=False, repr=False, kw_only=True)
class ProfileTransformer(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Real or complex profiles to magnitudes that are centred, raised to `power` and of unit norm.

    With `spectrum`, each profile's Fourier magnitudes take its place. Nothing is learned but the
    number of cells.
    """

    power: float = 0.3
    spectrum: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        self._require_positive("power")
        self._magnitudes(X, reset=True)
        return self

    def transform(self, X: Any) -> Float32s:
        return preprocess(self._magnitudes(X, reset=False), self.power, self.spectrum)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _magnitudes(self, X: Any, *, reset: bool) -> Array:
        if np.asarray(X).dtype.kind == "c":
            X = np.abs(X)
        return np.asarray(validate_data(self, X, reset=reset))
