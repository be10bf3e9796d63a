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
    """

    C: float = 10.0

    def fit(self, X: Any, y: Any) -> Self:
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
        X = self._samples(X)
        forks = list(enumerate(self.machines_, start=len(self.classes_)))
        nodes = np.full(len(X), forks[-1][0])
        for node, machine in reversed(forks):
            if (here := nodes == node).any():
                nodes[here] = machine.predict(X[here])
        return np.asarray(self.classes_[nodes])
