"""The strongest peer that scikit-learn offers: a tuned OneClassSVM per class and aspect frame."""

from typing import Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import OneClassSVM

from echosphere.arrays import Array, Float64s, Int64s

WIDTH_FACTORS = (1, 2.5, 5, 10, 20, 40, 80)
_NU = 0.1
_FOLDS = 3
_ECHOES_PER_CLUSTER = 8
_MOST_TUNING_ECHOES = 3_000
_DISTANCES_AT_ONCE = 1 << 22

# What a frame's score_samples is divided by, so that frames can be compared.
SCALES = ("offset", "weights")


class FrameSVMs:
    """Names preprocessed profiles after the frame that scores them highest.

    The width and the scaling of scores are cross-validated, for accuracy and for the rejection
    of an unknown class alike. Without aspects, the frames are k-means clusters of each class.
    """

    def __init__(self, frame_degrees: float = 10.0, seed: int = 0) -> None:
        self.frame_degrees = frame_degrees
        self.seed = seed

    def fit(self, features: Array, labels: Array, aspects: Float64s | None = None) -> Self:
        """Tune and train on `features` (echoes, cells), with `labels` and `aspects` (echoes,)."""
        frames = frames_of(features, labels, aspects, self.frame_degrees, self.seed)
        rows = np.random.default_rng(self.seed).permutation(len(labels))[:_MOST_TUNING_ECHOES]
        spread = spread_of(features)
        merits = dict.fromkeys(((f / spread, s) for f in WIDTH_FACTORS for s in SCALES), 0.0)
        for fold in range(_FOLDS if len(rows) >= _FOLDS else 0):
            tested, kept = rows[fold::_FOLDS], np.delete(rows, slice(fold, None, _FOLDS))
            for gamma in (factor / spread for factor in WIDTH_FACTORS):
                bank = FrameBank(features[kept], labels[kept], frames[kept], gamma)
                sums = bank.log_sums(features[tested])
                for scale in SCALES:
                    scores = sums - bank.log_scales[scale]
                    merits[gamma, scale] += _merit(scores, bank.labels == labels[tested, None])
        self.gamma_, self.scale_ = max(merits, key=merits.__getitem__)
        self._bank = FrameBank(features, labels, frames, self.gamma_)
        return self

    def answer(self, features: Array) -> tuple[Array, Float64s]:
        """The nearest class, and the logarithm of its score."""
        bank, best, scores = self._bank, [], []
        step = max(1, _DISTANCES_AT_ONCE // len(bank.vectors))
        for start in range(0, len(features), step):
            each = bank.log_sums(features[start : start + step]) - bank.log_scales[self.scale_]
            best.append(each.argmax(axis=1))
            scores.append(each.max(axis=1))
        return bank.labels[np.concatenate(best)], np.concatenate(scores)


def frames_of(
    features: Array, labels: Array, aspects: Float64s | None, degrees: float = 10.0, seed: int = 0
) -> Int64s:
    """Each echo's frame number, (echoes,): by aspect, or by k-means in a class that lacks some."""
    per_turn = int(np.ceil(360 / degrees))
    frames = np.unique(labels, return_inverse=True)[1] * per_turn
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        if aspects is not None and np.isfinite(aspects[rows]).all():
            frames[rows] += (aspects[rows] % 360 // degrees).astype(int) % per_turn
        else:
            distinct = len(np.unique(features[rows], axis=0))
            count = int(np.clip(distinct // _ECHOES_PER_CLUSTER, 1, per_turn))
            frames[rows] += KMeans(count, random_state=seed).fit_predict(features[rows])
    return frames


def spread_of(features: Array) -> float:
    """The mean squared distance between two rows. Each width tried is a factor over this."""
    return float(2 * features.var(axis=0).sum()) or 1.0


def _merit(scores: Array, is_own: Array) -> float:
    """Accuracy plus AUROC, in which each echo plays an unknown one against the other classes."""
    accuracy = is_own[np.arange(len(scores)), scores.argmax(axis=1)].mean()
    as_unknown = np.where(is_own, scores.min(), scores).max(axis=1)
    is_known = np.repeat([True, False], len(scores))
    return float(accuracy + roc_auc_score(is_known, np.r_[scores.max(axis=1), as_unknown]))


class FrameBank:
    """The support vectors of every frame in one array, which is far faster than asking each SVM."""

    def __init__(self, features: Array, labels: Array, frames: Int64s, gamma: float) -> None:
        members = [np.flatnonzero(frames == frame) for frame in np.unique(frames)]
        svms = [OneClassSVM(gamma=gamma, nu=_NU).fit(features[rows]) for rows in members]
        weights = [svm.dual_coef_[0] for svm in svms]
        self.labels = labels[[rows[0] for rows in members]]
        self.vectors = np.concatenate([svm.support_vectors_ for svm in svms], dtype=np.float32)
        self.log_scales = {
            "offset": np.log([svm.offset_[0] for svm in svms]),
            "weights": np.log([each.sum() for each in weights]),
        }
        self._gamma = gamma
        self._weights = np.concatenate(weights, dtype=np.float32)
        self._starts = np.cumsum([0, *map(len, weights[:-1])])

    def log_sums(self, features: Array) -> Array:
        """The logarithm of each frame's `score_samples`, (echoes, frames)."""
        exponents = -self._gamma * euclidean_distances(features, self.vectors, squared=True)
        # A narrow kernel underflows unless the largest term is taken out first.
        peak = exponents.max(axis=1, keepdims=True)
        terms = np.exp(np.maximum(exponents - peak, -50)) * self._weights
        return np.asarray(np.log(np.add.reduceat(terms, self._starts, axis=1)) + peak)
