"""What a user could score a bank with instead. Both get profiles that are already preprocessed."""

import numpy as np
from sklearn import config_context
from sklearn.svm import OneClassSVM

from benchmarks.reference import FRAME_SIZE, Reference
from echosphere.arrays import Array
from echosphere.profiles.preprocess import preprocess

_GAMMA = 30.0


class NumPyBaseline:
    """One float32 product over all vectors, `exp` and `add.reduceat`, in place and in blocks."""

    def __init__(self, features: Array, frames: Array, block: int) -> None:
        self._vectors = np.ascontiguousarray(2 * _GAMMA * features[np.argsort(frames)].T)
        sizes = np.unique(frames, return_counts=True)[1]
        self._offsets = np.repeat(-np.log(sizes) - 2 * _GAMMA, sizes).astype(np.float32)
        self._starts = np.cumsum(sizes) - sizes
        self._terms = np.empty((block, len(features)), np.float32)

    def __call__(self, features: Array) -> Array:
        best, block = np.empty(len(features), np.int64), len(self._terms)
        for start in range(0, len(features), block):
            rows = features[start : start + block]
            terms = np.matmul(rows, self._vectors, out=self._terms[: len(rows)])
            terms += self._offsets
            sums = np.add.reduceat(np.exp(terms, out=terms), self._starts, axis=1)
            best[start : start + block] = sums.argmax(axis=1)
        return best


class FrameBySVM:
    """One scikit-learn OneClassSVM per frame."""

    def __init__(self, bank: Reference) -> None:
        frames = np.split(preprocess(bank.stored).astype(float), len(bank.stored) // FRAME_SIZE)
        self._svms = [OneClassSVM(gamma=_GAMMA, nu=0.1).fit(frame) for frame in frames]

    def __call__(self, features: Array) -> Array:
        rows = features.astype(float)
        with config_context(assume_finite=True):
            return np.argmax([svm.score_samples(rows) for svm in self._svms], axis=0)
