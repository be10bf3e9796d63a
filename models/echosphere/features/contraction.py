"""Kernel matrix contraction: each training image moves toward its class mean."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.svm import SVC

from echosphere.arrays import Array, Float64s
from echosphere.blocks import row_blocks
from echosphere.errors import InputError
from echosphere.folds import folds
from echosphere.kernels.functions import Kernel
from echosphere.kernels.means import averaging, class_geometry
from echosphere.memory import require_memory
from echosphere.svm.machine import Machine, MachineClassifier, pair_weights

_DELTAS = (0.0, 0.1, 0.25, 0.5, 0.75)  # the first wins a tie


def contract(gram: Array, labels: Any, delta: float) -> Float64s:
    """The kernel matrix AKAᵀ of φ′ = (1 − δ)φ + δ × class mean, where A = (1 − δ)I + δM.

    >>> contract(np.eye(2), ["a", "a"], delta=1.0)
    array([[0.5, 0.5],
           [0.5, 0.5]])
    """
    codes = np.unique(labels, return_inverse=True)[1]
    if np.shape(gram) != (len(codes), len(codes)):
        raise InputError(f"{len(codes)} labels do not fit a kernel matrix of {np.shape(gram)}")
    contracted = np.array(gram, dtype=np.float64, order="C")
    weights = averaging(codes)
    for side in (contracted, contracted.T):
        with_means = side @ weights
        for rows in row_blocks(len(codes), len(codes)):
            side[rows] = (1.0 - delta) * side[rows] + delta * with_means[rows][:, codes]
    return contracted


@dataclass(eq=False, repr=False, kw_only=True)
class ContractedSVM(MachineClassifier):
    """An SVM trained on the contracted kernel matrix. Needs the whole kernel matrix.

    `delta` is a number from 0 to 1, "cv" to cross-validate it, or "geometry" for the least that
    parts every two classes' balls about their means. The value used is `delta_`.

    Parameters
    ----------
    C : float
        The penalty on a sample within the margin.
    delta : float, "cv" or "geometry"
        How far each sample moves toward its class mean.
    cv : int
        Folds of its own cross-validation.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], list("aaabbb")
    >>> ContractedSVM(delta=0.3).fit(X, y).predict([[1.5], [7.5]]).tolist()
    ['a', 'b']
    """

    C: float = 10.0
    delta: float | str = "cv"
    cv: int = 3

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        self._require_positive("C")
        X, codes = self._classified(X, y)
        require_memory(2 * len(X) ** 2, f"the kernel matrix of {len(X):,} samples, with its copy,")
        kernel = self._make_kernel(X, codes)
        self.delta_ = self._choose_delta(kernel, X, codes)
        self.machine_ = self._machine(kernel, X, kernel.matrix(X), codes, self.delta_)
        return self

    def _choose_delta(self, kernel: Kernel, X: Array, codes: Array) -> float:
        if self.delta == "cv":
            return self._cross_validated_delta(kernel, X, codes)
        if self.delta == "geometry":
            between, radii = class_geometry(kernel, X, codes)
            pairs = np.triu_indices(len(radii), 1)
            reach = np.maximum((radii[:, None] + radii)[pairs], 1e-300)
            return float(1.0 - (np.minimum(between[pairs], reach) / reach).min())
        delta: Any = self.delta
        if not (isinstance(delta, Real) and 0 <= float(delta) <= 1):
            raise InputError(f'delta must be from 0 to 1, "cv" or "geometry", not {delta!r}')
        return float(delta)

    def _cross_validated_delta(self, kernel: Kernel, X: Array, codes: Array) -> float:
        self._require_folds()
        hits = np.zeros(len(_DELTAS))
        for train, test in folds(codes, self.cv):
            gram = kernel.matrix(X[train])
            for place, delta in enumerate(_DELTAS):
                machine = self._machine(kernel, X[train], gram, codes[train], delta)
                hits[place] += np.sum(machine.predict(X[test]) == self.classes_[codes[test]])
        return _DELTAS[hits.argmax()]

    def _machine(
        self, kernel: Kernel, X: Array, gram: Array, codes: Array, delta: float
    ) -> Machine:
        svc = SVC(kernel="precomputed", C=self.C).fit(contract(gram, codes, delta), codes)
        contracted, offsets = pair_weights(svc)
        # A new sample has no class to move toward: wᵀk′(x) = (Aᵀw)ᵀk(x), and A is symmetric.
        weights = np.zeros((len(X), contracted.shape[1]))
        weights[svc.support_] = contracted
        weights = (1.0 - delta) * weights + delta * (averaging(codes).T @ weights)[codes]
        rows = np.flatnonzero(weights.any(axis=1))
        return Machine(kernel, self.classes_, rows, X[rows], weights[rows], offsets)
