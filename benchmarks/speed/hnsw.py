"""FAISS's graph index as a nearest-neighbour classifier. It needs the `bench` extra."""

import sys

import faiss
import numpy as np

from benchmarks.protocols import Echoes
from benchmarks.scorecard.cache import digest, remembered
from echosphere.arrays import Array

_LINKS = 16
# Above FAISS's default of 40: a better graph needs a shorter search.
_BUILD_EFFORT = 100
_POINTS_OF_SLACK = 0.5
_SEARCH_EFFORTS = (*range(1, 16), *range(16, 64, 2), *range(64, 256, 8), *range(256, 2049, 64))


class HNSW:
    """At the least efSearch whose accuracy on `test` is within half a point of exact search.

    Both sides are preprocessed already.
    """

    def __init__(self, train: Echoes, test: Echoes) -> None:
        faiss.omp_set_num_threads(1)
        key = digest(sys.modules[__name__], faiss.__version__, train.profiles)
        self._index = faiss.deserialize_index(remembered(key, lambda: _built(train))["index"])

        def accuracy(rows: Array) -> float:
            return 100 * np.mean(train.labels[rows[:, 0]] == test.labels)

        self.exact_accuracy = accuracy(faiss.knn(test.profiles, train.profiles, 1)[1])
        for effort in _SEARCH_EFFORTS:
            self.effort = self._index.hnsw.efSearch = effort
            self.accuracy = accuracy(self(test.profiles))
            if self.accuracy >= self.exact_accuracy - _POINTS_OF_SLACK:
                break

    def __call__(self, features: Array) -> Array:
        return self._index.search(features, 1)[1]


def _built(train: Echoes) -> dict[str, Array]:
    index = faiss.IndexHNSWFlat(train.profiles.shape[1], _LINKS)
    index.hnsw.efConstruction = _BUILD_EFFORT
    index.add(train.profiles)
    return {"index": faiss.serialize_index(index)}
