"""Kernel C-means estimators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import Tags, check_random_state

from echosphere.arrays import Array, Float64s, Int64s
from echosphere.clustering.partition import (
    HARD,
    Partition,
    best_partition,
    distances_to,
    memberships_at,
    refine,
)
from echosphere.clustering.validity import alignment, silhouette
from echosphere.errors import InputError
from echosphere.kernels.estimator import KernelEstimator
from echosphere.kernels.functions import Kernel
from echosphere.memory import require_memory

# Restarts and choices are made on this many samples. The winner is then refined on all.
_SEARCH_SAMPLES = 1500
_WIDTH_FACTORS = (0.25, 1.0, 4.0, 16.0, 64.0)


@dataclass(eq=False, repr=False, kw_only=True)
class _CMeans(ClusterMixin, KernelEstimator):
    n_init: int = 5
    max_iter: int = 100
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X, which with kernel="precomputed" is their kernel matrix."""
        self._require_count("n_init", "max_iter")
        X = self._samples(X, reset=True)
        count, sizes = len(X), self._sizes(len(X))
        if self._precomputed and not (count == X.shape[1] and np.allclose(X[:100], X[:, :100].T)):
            raise InputError(f"a precomputed kernel must be square and symmetric; got {X.shape}")
        if not self._precomputed:
            require_memory(
                count * (count + 6 * sizes[-1]), f"the kernel matrix of {count:,} samples"
            )
        random = check_random_state(self.random_state)
        searched = max(_SEARCH_SAMPLES, 10 * sizes[-1])
        rows = np.sort(random.permutation(count)[:searched])
        kernel, partition = self._search(X, rows, sizes, random)
        if len(rows) < count:
            gram = X if kernel is None else kernel.matrix(X)
            start = distances_to(partition, gram[rows].T, gram.diagonal())
            partition = refine(gram, start, partition.fuzziness, self.max_iter)
        self.kernel_, self.partition_ = kernel, partition
        self.samples_ = None if kernel is None else X.copy()
        self.labels_, self.n_iter_ = partition.labels, partition.iterations
        self.inertia_, self.n_clusters_ = partition.objective, len(partition.centre_norms)
        return self

    def predict(self, X: Any) -> Int64s:
        """The nearest centre. A precomputed X holds kernel values against the fitted samples."""
        return np.asarray(self._distances(X, exact=False).argmin(axis=1))

    def squared_distances(self, X: Any) -> Float64s:
        """(samples, clusters) squared distances to the centres in feature space."""
        return self._distances(X, exact=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return self.kernel == "precomputed"

    def _distances(self, X: Any, *, exact: bool) -> Float64s:
        X, partition = self._samples(X), self.partition_
        if self.kernel_ is None or self.samples_ is None:
            if exact:
                raise InputError("distances need k(x, x), which a precomputed kernel does not give")
            return np.asarray(partition.centre_norms - 2.0 * X @ partition.weights)
        own = self.kernel_.diagonal(X)
        blocks = self.kernel_.blocks(X, self.samples_)
        return np.vstack([distances_to(partition, block, own[rows]) for rows, block in blocks])

    def _search(
        self, X: Array, rows: Array, sizes: Sequence[int], random: np.random.RandomState
    ) -> tuple[Kernel | None, Partition]:
        """Choose the width by alignment, or the number of clusters by silhouette."""
        found, fuzziness = [], self._fuzziness()
        for kernel in self._kernels(X, len(sizes)):
            gram = X[np.ix_(rows, rows)] if kernel is None else kernel.matrix(X[rows])
            for size in sizes:
                partition = best_partition(
                    gram, size, fuzziness, self.n_init, self.max_iter, random
                )
                score = self._validity(gram, partition.labels)
                found.append((score, kernel, partition))
        self.validity_, kernel, partition = max(found, key=lambda entry: entry[0])
        return kernel, partition

    def _kernels(self, X: Array, sizes: int) -> Sequence[Kernel | None]:
        if self._precomputed:
            return [None]
        kernel = self._make_kernel(X)
        if self.gamma is not None or kernel.name != "rbf" or sizes > 1:
            return [kernel]
        return [replace(kernel, gamma=kernel.gamma * factor) for factor in _WIDTH_FACTORS]

    def _sizes(self, samples: int) -> Sequence[int]:
        """The numbers of clusters to try, in rising order."""
        self._require_count("n_clusters")
        if self.n_clusters > samples:
            raise InputError(f"n_samples={samples} is fewer than n_clusters={self.n_clusters}")
        return [self.n_clusters]

    def _fuzziness(self) -> float | None:
        return HARD

    def _validity(self, gram: Array, labels: Array) -> float:
        return alignment(gram, labels)


@dataclass(eq=False, repr=False, kw_only=True)
class KernelCMeans(_CMeans):
    """C-means (k-means) in a kernel's feature space. Needs the whole kernel matrix.

    With `gamma=None` the width is the one whose kernel matrix aligns best with its own clusters.

    Parameters
    ----------
    n_clusters : int
        How many clusters to form.
    n_init, max_iter, random_state
        Restarts, the most steps of each, and their seed.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> labels = KernelCMeans(n_clusters=2).fit_predict([[0.0], [0.1], [5.0], [5.2]])
    >>> bool(labels[0] == labels[1] != labels[2] == labels[3])
    True
    """

    n_clusters: int = 8


@dataclass(eq=False, repr=False, kw_only=True)
class _FuzzyCMeans(_CMeans):
    fuzziness: float | None = None

    @property
    def memberships_(self) -> Float64s:
        return self.partition_.memberships

    @property
    def fuzziness_(self) -> float:
        return self.partition_.fuzziness

    def memberships(self, X: Any) -> Float64s:
        """(samples, clusters); each row sums to 1."""
        return memberships_at(self.squared_distances(X), self.fuzziness_)

    def _fuzziness(self) -> float | None:
        if self.fuzziness is None:
            return None
        self._require_positive("fuzziness")
        if self.fuzziness <= 1:
            raise InputError(f"fuzziness must be above 1, not {self.fuzziness!r}")
        return float(self.fuzziness)


@dataclass(eq=False, repr=False, kw_only=True)
class FuzzyKernelCMeans(_FuzzyCMeans):
    """Kernel C-means in which each sample belongs to every cluster by a degree.

    The width is chosen as in `KernelCMeans`. Needs the whole kernel matrix.

    Parameters
    ----------
    n_clusters : int
        How many clusters to form.
    fuzziness : float, optional
        The exponent m > 1. None picks one at which the centres stay apart.
    n_init, max_iter, random_state
        Restarts, the most steps of each, and their seed.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> np.bincount(FuzzyKernelCMeans(n_clusters=2).fit_predict(X)).tolist()
    [3, 3]
    """

    n_clusters: int = 8


@dataclass(eq=False, repr=False, kw_only=True)
class AdaptiveFuzzyKernelCMeans(_FuzzyCMeans):
    """Fuzzy kernel C-means that takes the number of clusters with the best mean silhouette.

    That silhouette is `validity_`, and the number `n_clusters_`. One cluster has silhouette 0 and
    any split of it a little more, so read a low `validity_` as "no clear groups".

    Parameters
    ----------
    min_clusters, max_clusters : int
        The numbers of clusters to try.
    fuzziness : float, optional
        The exponent m > 1. None picks one at which the centres stay apart.
    n_init, max_iter, random_state
        Restarts, the most steps of each, and their seed.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
    >>> AdaptiveFuzzyKernelCMeans(max_clusters=4).fit(X).n_clusters_
    2
    """

    min_clusters: int = 2
    max_clusters: int = 10

    def _sizes(self, samples: int) -> Sequence[int]:
        self._require_count("min_clusters", "max_clusters")
        if self.min_clusters > self.max_clusters:
            raise InputError("min_clusters must not be above max_clusters")
        return range(min(self.min_clusters, samples), min(self.max_clusters, samples) + 1)

    def _validity(self, gram: Array, labels: Array) -> float:
        return silhouette(gram, labels)
