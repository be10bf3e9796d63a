"""One soft-margin SVM: scikit-learn solves it, and the kernel module supplies the values."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.svm import SVC

from echosphere.arrays import Array, Bools, Float64s, Int64s
from echosphere.kernels.estimator import KernelEstimator
from echosphere.kernels.functions import Kernel
from echosphere.memory import fits_in_memory

# Up to here (800 MB) one matrix product beats libsvm's own kernel loop several times over.
_WHOLE_MATRIX_SAMPLES = 10_000


def pair_weights(svc: SVC) -> tuple[Float64s, Float64s]:
    """(support vectors, pairs of classes) weights, and offsets. Positive favours a pair's first."""
    if len(svc.classes_) == 2:
        return -svc.dual_coef_.T, -svc.intercept_
    owner = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    columns = [
        svc.dual_coef_[second - 1] * (owner == first) + svc.dual_coef_[first] * (owner == second)
        for first, second in combinations(range(len(svc.classes_)), 2)
    ]
    return np.column_stack(columns), svc.intercept_


@dataclass(frozen=True)
class Machine:
    kernel: Kernel
    classes: Array
    support: Int64s  # rows of the samples that it was fitted to
    vectors: Float64s
    weights: Float64s
    offsets: Float64s

    @classmethod
    def fit(cls, kernel: Kernel, X: Array, labels: Array, C: float, **options: Any) -> "Machine":
        if len(X) <= _WHOLE_MATRIX_SAMPLES and fits_in_memory(len(X) ** 2):
            # libsvm rounds kernel values to float32 in any case.
            gram = replace(kernel, rough=True).matrix(X)
            svc = SVC(kernel="precomputed", C=C, **options).fit(gram, labels)
        else:
            svc = SVC(C=C, **kernel.settings, **options).fit(kernel.shifted(X), labels)
        return cls(kernel, svc.classes_, svc.support_, X[svc.support_], *pair_weights(svc))

    @classmethod
    def joined(
        cls, kernel: Kernel, X: Array, classes: Array, pairs: dict[Any, "Machine"]
    ) -> "Machine":
        """From one machine for each pair of classes, in order, whose `support` are rows of X."""
        machines = list(pairs.values())
        # A lone class has no machine, but the kernel still needs a vector.
        supports = [machine.support for machine in machines] or [np.zeros(1, np.int64)]
        rows = np.unique(np.concatenate(supports))
        weights, offsets = np.zeros((len(rows), len(machines))), np.zeros(len(machines))
        for column, machine in enumerate(machines):
            weights[np.searchsorted(rows, machine.support), column] = machine.weights[:, 0]
            offsets[column] = machine.offsets[0]
        return cls(kernel, classes, rows, X[rows], weights, offsets)

    @property
    def signs(self) -> Float64s:
        """(pairs, classes): +1 at a pair's first class and −1 at its second."""
        identity = np.eye(len(self.classes))
        first, second = np.triu_indices(len(self.classes), 1)
        return identity[first] - identity[second]

    def margins(self, X: Array) -> Float64s:
        return self.kernel.dot(X, self.vectors, self.weights) + self.offsets

    def scores(self, X: Array) -> Float64s:
        """As SVC's `decision_function`: votes, with the summed margins to break ties."""
        margins, signs = self.margins(X), self.signs
        if len(self.classes) == 2:
            return -margins[:, 0]
        votes = (np.where(margins > 0, 1.0, -1.0) @ signs + len(self.classes) - 1) / 2
        sums = margins @ signs
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def predict(self, X: Array) -> Array:
        scores = self.scores(X)
        return np.asarray(
            self.classes[scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)]
        )

    def violates(self, X: Array, labels: Array) -> Bools:
        """For two classes: samples within the margin, which break the KKT conditions at α = 0."""
        return np.where(labels == self.classes[1], 1.0, -1.0) * self.scores(X) < 1.0


@dataclass(eq=False, repr=False, kw_only=True)
class MachineClassifier(ClassifierMixin, KernelEstimator):
    """A classifier whose `fit` ends in one machine, `machine_`."""

    def decision_function(self, X: Any) -> Float64s:
        """As SVC's: one score for two classes, else one per class."""
        X = self._samples(X)
        return np.asarray(self.machine_.scores(X))

    def predict(self, X: Any) -> Array:
        """A label for each row of `X`, which has the shape (samples, features)."""
        X = self._samples(X)
        return np.asarray(self.machine_.predict(X))

    @property
    def support_vectors_(self) -> Float64s:
        """The samples that the fit rests on, of shape (vectors, features)."""
        return np.asarray(self.machine_.vectors)
