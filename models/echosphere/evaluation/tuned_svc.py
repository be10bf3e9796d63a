"""scikit-learn's SVC with the search that a careful user would give it."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.folds import folds
from echosphere.kernels.width import default_gamma

_WIDTH_FACTORS = (1.0, 0.5, 2.0, 0.25, 4.0, 1 / 16)
_PENALTIES = (10.0, 1.0, 100.0)
_SEARCH_SAMPLES = 3000


class TunedSVC(ClassifierMixin, BaseEstimator):
    """Cross-validates γ and C in three random folds, on at most 3,000 samples."""

    def fit(self, X: Any, y: Any) -> Self:
        """Tune and train on `X` (samples, features) and `y` (samples,)."""
        X, y = np.asarray(X, dtype=np.float64), np.asarray(y)
        if len(np.unique(y)) < 2:
            # The search would report this as a traceback for each of its fits.
            raise InputError("an SVC needs two classes or more")
        centre = default_gamma(X, y)
        rows = np.random.default_rng(0).permutation(len(X))[:_SEARCH_SAMPLES]
        splits = folds(y[rows], 3)
        gamma, C, best = centre, _PENALTIES[0], -np.inf
        for factor in _WIDTH_FACTORS if splits else ():
            search = GridSearchCV(
                SVC(kernel="precomputed"), {"C": _PENALTIES}, cv=splits, refit=False
            )
            search.fit(rbf_kernel(X[rows], gamma=factor * centre), y[rows])
            if search.best_score_ > best:
                gamma, C, best = factor * centre, search.best_params_["C"], search.best_score_
        self.svc_ = SVC(gamma=gamma, C=C, cache_size=500).fit(X, y)
        self.classes_ = self.svc_.classes_
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row of `X`, (samples,)."""
        return np.asarray(self.svc_.predict(X))
