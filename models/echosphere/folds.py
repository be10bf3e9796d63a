"""Cross-validation folds for estimators that choose their own settings."""

import numpy as np

from echosphere.arrays import Array, Int64s


def folds(codes: Array, count: int) -> list[tuple[Int64s, Int64s]]:
    """(train, test) rows, with each class cut into `count` runs in the order given.

    Runs keep most neighbouring pulses on one side. Unlike scikit-learn's splitters this takes
    classes of any size: one of a single sample is always trained on, and never tested.
    """
    fold = np.full(len(codes), -1)
    for code in np.unique(codes):
        rows = np.flatnonzero(codes == code)
        if len(rows) > 1:
            fold[rows] = np.arange(len(rows)) * count // len(rows)
    return [
        (np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold[fold >= 0])
    ]
