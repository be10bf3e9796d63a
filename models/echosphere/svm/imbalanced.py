"""An SVM tuned so that rare classes count as much as common ones."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.svm import SVC

from echosphere.arrays import Array
from echosphere.folds import folds
from echosphere.kernels.functions import Kernel
from echosphere.memory import require_memory
from echosphere.svm.machine import Machine, MachineClassifier

# In each, the first wins a tie.
_WIDTH_FACTORS = (1.0, 1 / 4, 1 / 16, 3.0)
_PENALTIES = (1.0, 10.0, 0.1, 100.0)
_RARITY_POWERS = (1.0, 0.5, 0.0, 1.5)
_BALANCED = 1.5  # below this ratio of class sizes, one weighting is as good as another


@dataclass(eq=False, repr=False, kw_only=True)
class ImbalancedSVM(MachineClassifier):
    """Searches γ and the classes' penalties together, for the best geometric mean of the recalls.

    A class's penalty is C × (largest class size / its size)^p, with C and p searched, which for
    two classes is a grid over C₊ and C₋. A given `gamma` is kept. The choice is in `gamma_` and
    `penalties_`, and its cross-validated score in `best_score_`. Needs the whole kernel matrix.

    Parameters
    ----------
    cv : int
        Folds of its own cross-validation.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], list("aaabbb")
    >>> ImbalancedSVM().fit(X, y).predict([[1.5], [7.5]]).tolist()
    ['a', 'b']
    """

    cv: int = 3

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        self._require_folds()
        X, codes = self._classified(X, y)
        require_memory(2 * len(X) ** 2, f"the kernel matrix of {len(X):,} samples, with a fold's,")
        kernel = self._make_kernel(X, codes, definite=False)
        searched = self.gamma is None and kernel.name != "linear"
        kernels = [replace(kernel, gamma=kernel.gamma * f) for f in _WIDTH_FACTORS if searched]
        rarity = np.bincount(codes).max() / np.bincount(codes)
        powers = _RARITY_POWERS if rarity.max() > _BALANCED else _RARITY_POWERS[:1]
        penalties = [C * rarity**power for C, power in product(_PENALTIES, powers)]
        tried = [
            (score, each, penalty)
            for each in kernels or [kernel]
            for score, penalty in zip(
                self._scores(each, X, codes, penalties), penalties, strict=True
            )
        ]
        self.best_score_, kernel, self.penalties_ = max(tried, key=lambda entry: entry[0])
        self.gamma_ = kernel.gamma
        machine = Machine.fit(kernel, X, codes, 1.0, class_weight=dict(enumerate(self.penalties_)))
        self.machine_, self.support_ = replace(machine, classes=self.classes_), machine.support
        return self

    def _scores(
        self, kernel: Kernel, X: Array, codes: Array, penalties: list[Array]
    ) -> list[float]:
        hits, tested = np.zeros((len(penalties), len(X))), np.zeros(len(X))
        for train, test in folds(codes, self.cv):
            gram, cross = kernel.matrix(X[train]), kernel.matrix(X[test], X[train])
            tested[test] = 1.0
            for row, penalty in enumerate(penalties):
                svc = SVC(kernel="precomputed", class_weight=dict(enumerate(penalty)))
                hits[row, test] = svc.fit(gram, codes[train]).predict(cross) == codes[test]
            del gram, cross
        sizes = np.bincount(codes, tested)
        recalls = [np.bincount(codes, row)[sizes > 0] / sizes[sizes > 0] for row in hits]
        return [float(np.prod(each ** (1 / max(len(each), 1)))) for each in recalls]
