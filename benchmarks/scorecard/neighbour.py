"""The nearest stored echo of each class, at the best of seven range shifts."""

import numpy as np

from benchmarks.protocols import Echoes
from echosphere.arrays import Array

MOST_SHIFT = 3
HINT_DEGREES = 15
_ROWS_AT_ONCE = 256
# What a class gets when it has nothing near the hinted aspect.
_FARTHEST = 1e6


def class_scores(train: Echoes, test: Echoes, hints: bool) -> Array:
    """Minus the logarithm of the least squared distance, (echoes, classes). Takes features."""
    train = train[np.argsort(train.labels, kind="stable")]
    starts = np.unique(train.labels, return_index=True)[1]
    stored, asked = train.profiles.astype(np.float32), test.profiles.astype(np.float32)
    # A constant taken off every cell changes no distance, and keeps float32 from cancelling.
    level = stored.mean()
    stored, asked, least = stored - level, asked - level, []
    norms = np.square(stored).sum(axis=1)
    for start in range(0, len(asked), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        products = np.full((len(asked[rows]), len(stored)), -np.inf, np.float32)
        for shift in range(-MOST_SHIFT, MOST_SHIFT + 1):
            np.maximum(products, np.roll(asked[rows], shift, axis=1) @ stored.T, out=products)
        distances = norms - 2 * products + np.square(asked[rows]).sum(axis=1, keepdims=True)
        if hints:
            distances[degrees_apart(test.aspects[rows], train.aspects) > HINT_DEGREES] = _FARTHEST
        least.append(np.minimum.reduceat(distances, starts, axis=1))
    return -np.log(np.maximum(np.concatenate(least), 1e-12))


def degrees_apart(these: Array, those: Array) -> Array:
    return np.abs((these[:, None] - those + 180) % 360 - 180)
