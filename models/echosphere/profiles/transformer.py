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

    Parameters
    ----------
    power : float
        The exponent that compresses magnitudes, above 0 and at most 2.
    spectrum : bool
        Whether to use the Fourier magnitudes.

    Examples
    --------
    >>> ProfileTransformer().fit_transform([[1j] * 16]).round(2)[0, :3]
    array([0.25, 0.25, 0.25], dtype=float32)
    """

    power: float = 0.3
    spectrum: bool = False

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` is not used."""
        self._require_positive("power")
        self._magnitudes(X, reset=True)
        return self

    def transform(self, X: Any) -> Float32s:
        """(echoes, cells) in, and the same shape out as float32."""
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
