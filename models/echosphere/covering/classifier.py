"""The covering algorithm (CA) and the kernel covering algorithm (KCA)."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from echosphere.arrays import Array, Float64s
from echosphere.covering.balls import cover, span_blocks
from echosphere.folds import folds
from echosphere.kernels.estimator import Estimator, KernelEstimator
from echosphere.kernels.functions import Kernel
from echosphere.kernels.unknown_label import with_unknown

_WIDTH_FACTORS = (1 / 16, 1 / 64, 1 / 4, 1.0, 4.0)  # the first wins a tie
_SEARCH_SAMPLES = 3000


@dataclass(eq=False, repr=False, kw_only=True)
class CoveringClassifier(ClassifierMixin, Estimator):
    """Covers each class with few balls, centred on its own samples, that hold no other class.

    radius="midway" puts a surface midway between the nearest enemy and the farthest friend nearer
    than it, and decides by the nearest surface. radius="half" takes half the squared distance to
    the nearest enemy as the squared radius, and decides by the nearest centre.

    With `reject`, a sample outside every ball is given `unknown_label`, which by default is
    "unknown" among text labels and −1 among numbers.

    Parameters
    ----------
    radius : "midway" or "half"
        Where a ball's surface lies.
    reject : bool
        Whether a sample outside every ball is turned away.
    unknown_label : optional
        What it is then called.

    Examples
    --------
    >>> model = CoveringClassifier(reject=True).fit([[0], [1], [2], [8], [9]], list("aaabb"))
    >>> model.support_, model.radii_, model.predict([[3], [7], [40]]).tolist()
    (array([0, 4]), array([5., 4.]), ['a', 'b', 'unknown'])
    """

    radius: str = "midway"
    reject: bool = False
    unknown_label: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from nothing. `X` has the shape (samples, features), and `y` (samples,)."""
        self._require_choice("radius", "midway", "half")
        X, codes = self._classified(X, y)
        if self.reject:
            self._answers()
        self.kernel_ = self._choose_kernel(X, codes)
        self.balls_ = cover(self.kernel_, X, codes, self.radius)
        self.support_, self.centres_ = self.balls_.rows, X[self.balls_.rows]
        self.radii_, self.ball_labels_ = (
            self.balls_.radii(self.kernel_),
            self.classes_[self.balls_.codes],
        )
        return self

    def predict(self, X: Any) -> Array:
        """A label for each row of `X`, which has the shape (samples, features)."""
        codes = []
        for _, spans in span_blocks(*self._against_centres(X)):
            codes.append(self.balls_.decide(self.kernel_, spans))
            if self.reject:
                codes[-1][self.balls_.gaps(self.kernel_, spans).min(axis=1) > 0] = -1
        return (self._answers() if self.reject else self.classes_)[np.concatenate(codes)]

    def decision_function(self, X: Any) -> Float64s:
        """(samples, classes), highest for the class of the nearest ball, whether it rejects or not.

        With two classes it is (samples,), and positive for the second.
        """
        blocks = span_blocks(*self._against_centres(X))
        scores = -np.vstack([self.balls_.class_distances(self.kernel_, b) for _, b in blocks])
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def score_samples(self, X: Any) -> Float64s:
        """The depth inside the ball that holds a sample best; negative outside every ball."""
        blocks = span_blocks(*self._against_centres(X))
        return -np.concatenate([self.balls_.gaps(self.kernel_, b).min(axis=1) for _, b in blocks])

    def _against_centres(self, X: Any) -> tuple[Kernel, Array, Array]:
        X = self._samples(X)
        return self.kernel_, X, self.centres_

    def _choose_kernel(self, X: Array, codes: Array) -> Kernel:
        return Kernel("linear")

    def _answers(self) -> Array:
        return with_unknown(self.classes_.tolist(), self.unknown_label)


@dataclass(eq=False, repr=False, kw_only=True)
class KernelCoveringClassifier(CoveringClassifier, KernelEstimator):
    """`CoveringClassifier` with distances in a kernel's feature space.

    With `gamma=None` the Gaussian width is cross-validated in `cv` folds, on at most 3,000 samples.

    Parameters
    ----------
    radius, reject, unknown_label
        As in `CoveringClassifier`.
    cv : int
        Folds of its own cross-validation.
    kernel, gamma, degree, coef0
        As in `KernelEstimator`.

    Examples
    --------
    >>> X, y = [[0.0], [1.0], [2.0], [7.0], [8.0], [9.0]], list("aaabbb")
    >>> KernelCoveringClassifier(gamma=0.1).fit(X, y).predict([[1.5], [7.5]]).tolist()
    ['a', 'b']
    """

    cv: int = 5

    def _choose_kernel(self, X: Array, codes: Array) -> Kernel:
        kernel = self._make_kernel(X, codes)
        if self.gamma is not None or kernel.name != "rbf":
            return kernel
        self._require_folds()
        step = -(-len(X) // _SEARCH_SAMPLES)
        rows = np.concatenate([np.flatnonzero(codes == code)[::step] for code in np.unique(codes)])
        X, codes = X[rows], codes[rows]
        kernels = [replace(kernel, gamma=kernel.gamma * factor) for factor in _WIDTH_FACTORS]
        hits = np.zeros(len(kernels))
        for train, test in folds(codes, self.cv):
            for place, kernel in enumerate(kernels):
                # No Gaussian width changes which samples a midway ball holds.
                if place == 0 or self.radius == "half":
                    balls = cover(kernel, X[train], codes[train], self.radius)
                    blocks = span_blocks(kernel, X[test], X[train[balls.rows]])
                    spans = np.vstack([block for _, block in blocks])
                hits[place] += np.sum(balls.decide(kernel, spans) == codes[test])
        return kernels[hits.argmax()]
