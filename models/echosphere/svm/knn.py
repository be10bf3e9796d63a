"""SVMs trained only on the samples near another class, one for each pair of classes."""

from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.utils.multiclass import unique_labels

from echosphere.arrays import Array, Int64s
from echosphere.errors import InputError
from echosphere.kernels.functions import Kernel
from echosphere.kernels.neighbours import mutual_nearest, nearest
from echosphere.svm.machine import Machine, MachineClassifier

_PROBES = 500
_TOLERATED_ERROR = 0.005  # among the samples left out


@dataclass(eq=False, repr=False, kw_only=True)
class KNNSVM(MachineClassifier):
    """An SVM trained on the boundary vectors: the nearest neighbours of the other class's samples.

    Where classes overlap, boundary vectors alone can mislead. So if a machine gets over 0.5% of the
    samples left out wrong, those within its margin are added and it is trained again.

    Parameters
    ----------
    C : float
        The penalty on a sample within the margin.
    n_neighbors : int
        Boundary vectors taken for each sample of the other class.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> model = KNNSVM(n_neighbors=1).fit([[0], [1], [2], [5], [6], [7]], [0, 0, 0, 1, 1, 1])
    >>> model.support_, model.predict([[3.0], [4.0]])
    (array([2, 3]), array([0, 1]))
    """

    C: float = 10.0
    n_neighbors: int = 2

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        X, codes = self._classified(X, y)
        self._fit_all(X, self.classes_[codes])
        return self

    @property
    def support_(self) -> Int64s:
        """The row numbers of the support vectors."""
        return self.machine_.support

    def _fit_all(self, X: Array, y: Array) -> None:
        self._require_positive("C")
        self._require_count("n_neighbors")
        classes, codes = np.unique(y, return_inverse=True)
        kernel = self._make_kernel(X, codes, definite=False)
        self.pairs_ = {
            pair: self._fit_pair(kernel, X, y, pair) for pair in combinations(classes.tolist(), 2)
        }
        self.classes_, self.machine_ = classes, Machine.joined(kernel, X, classes, self.pairs_)

    def _fit_pair(self, kernel: Kernel, X: Array, y: Array, pair: tuple[Any, Any]) -> Machine:
        first, second = (np.flatnonzero(y == label) for label in pair)
        forward, backward = mutual_nearest(kernel, X[first], X[second], self.n_neighbors)
        return self._solve(
            kernel, X, y, np.union1d(first, second), np.union1d(first[backward], second[forward])
        )

    def _solve(self, kernel: Kernel, X: Array, y: Array, rows: Array, chosen: Array) -> Machine:
        """The machine for a pair of classes with these `rows`, trained on as few as will do."""
        while True:
            machine = Machine.fit(kernel, X[chosen], y[chosen], self.C)
            rest = np.setdiff1d(rows, chosen)
            probes = rest[:: len(rest) // _PROBES + 1]
            if (
                not len(rest)
                or np.mean(machine.predict(X[probes]) != y[probes]) <= _TOLERATED_ERROR
            ):
                return replace(machine, support=chosen[machine.support])
            chosen = np.union1d(chosen, rest[machine.violates(X[rest], y[rest])])


@dataclass(eq=False, repr=False, kw_only=True)
class KNNISVM(KNNSVM):
    """`KNNSVM` that goes on learning, from the first sample of a class.

    An update trains on the old support vectors, the new samples that break the KKT conditions, and
    those samples' nearest neighbours in the other class. Every sample is kept, as a later one may
    make it a boundary vector. Each time their number doubles, all is fitted afresh, width included.

    Parameters
    ----------
    C, n_neighbors, kernel, gamma, degree, coef0
        As in `KNNSVM`.

    Examples
    --------
    >>> model = KNNISVM().partial_fit([[0], [1], [5], [6]], list("aabb"))
    >>> model.partial_fit([[10], [11]], list("cc")).predict([[10.5]]).tolist()
    ['c']
    """

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        X, y = self._labelled(X, y)
        self._start(X.copy(), y.copy())
        return self

    def _start(self, X: Array, y: Array) -> None:
        self._fit_all(X, y)
        self.samples_, self.labels_, self.fitted_at_ = X, y, len(X)

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """`classes` need not be given. If it is, other labels are refused."""
        fitted = hasattr(self, "machine_")
        X, y = self._labelled(X, y, reset=not fitted)
        if classes is not None and len(strays := np.setdiff1d(y, classes)):
            raise InputError(f"label {strays.tolist()[0]!r} is not among the classes given")
        if not fitted:
            self._start(X.copy(), y.copy())
            return self
        known, old = unique_labels(self.classes_, y), len(self.labels_)
        X, y = np.concatenate([self.samples_, X]), np.concatenate([self.labels_, y])
        if len(X) >= 2 * self.fitted_at_:
            self._start(X, y)
            return self
        kernel = self.machine_.kernel
        self.pairs_ = {
            pair: self._update_pair(kernel, X, y, pair, old)
            for pair in combinations(known.tolist(), 2)
        }
        self.classes_, self.machine_ = known, Machine.joined(kernel, X, known, self.pairs_)
        self.samples_, self.labels_ = X, y
        return self

    def _update_pair(
        self, kernel: Kernel, X: Array, y: Array, pair: tuple[Any, Any], old: int
    ) -> Machine:
        if pair not in self.pairs_:
            return self._fit_pair(kernel, X, y, pair)
        machine, rows = self.pairs_[pair], np.flatnonzero(np.isin(y, pair))
        new = rows[rows >= old]
        if not len(new) or not len(violators := new[machine.violates(X[new], y[new])]):
            return machine
        chosen = [machine.support, violators]
        for label in np.unique(y[violators]):
            own, others = violators[y[violators] == label], rows[y[rows] != label]
            chosen.append(others[nearest(kernel, X[own], X[others], self.n_neighbors)].ravel())
        return self._solve(kernel, X, y, rows, np.unique(np.concatenate(chosen)))
