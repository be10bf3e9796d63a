"""A binary tree of SVMs over the classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.base import ClassifierMixin

from echosphere.arrays import Array
from echosphere.kernels.estimator import KernelEstimator
from echosphere.kernels.means import class_geometry
from echosphere.svm.machine import Machine


@dataclass(eq=False, repr=False, kw_only=True)
class HierarchicalSVM(ClassifierMixin, KernelEstimator):
    """Classes joined into a tree by the distance between their means, with an SVM at each fork.

    c classes take c − 1 machines rather than c(c − 1)/2, and a sample meets only those on its
    path. Row i of `children_` is node c + i, as in scikit-learn's agglomerative clustering; nodes
    below c are indices into `classes_`.

    Parameters
    ----------
    C : float
        The penalty on a sample within the margin.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], list("aaabbb")
    >>> HierarchicalSVM().fit(X, y).predict([[1.5], [7.5]]).tolist()
    ['a', 'b']
    """

    C: float = 10.0

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        self._require_positive("C")
        X, codes = self._classified(X, y)
        kernel, classes = self._make_kernel(X, codes), len(self.classes_)
        between, _ = class_geometry(kernel, X, codes)
        # Ward's rule keeps the tree shallow, and the most alike classes for last.
        self.children_ = linkage(between[np.triu_indices(classes, 1)], "ward")[:, :2].astype(int)
        under = [np.flatnonzero(codes == code) for code in range(classes)]
        self.machines_ = []
        for left, right in self.children_:
            under.append(rows := np.concatenate([under[left], under[right]]))
            goes_to = np.repeat([left, right], [len(under[left]), len(under[right])])
            self.machines_.append(Machine.fit(kernel, X[rows], goes_to, self.C))
        return self

    def predict(self, X: Any) -> Array:
        """A label for each row of `X`, which has the shape (samples, features)."""
        X = self._samples(X)
        forks = list(enumerate(self.machines_, start=len(self.classes_)))
        nodes = np.full(len(X), forks[-1][0])
        for node, machine in reversed(forks):
            if (here := nodes == node).any():
                nodes[here] = machine.predict(X[here])
        return np.asarray(self.classes_[nodes])
