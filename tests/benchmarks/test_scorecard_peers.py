import numpy as np

from benchmarks.protocols import Echoes
from benchmarks.scorecard import neighbour


def test_the_nearest_neighbour_equals_a_plain_search():
    rng = np.random.default_rng(0)
    train, test = (
        Echoes(rng.random((n, 16)), rng.integers(3, size=n), rng.uniform(0, 360, n))
        for n in (300, 5)
    )
    for hints in (False, True):
        found = neighbour.class_scores(train, test, hints)
        for row, label in np.ndindex(found.shape):
            apart = np.abs(train.aspects - test.aspects[row])
            near = (np.minimum(apart, 360 - apart) <= 15) | (not hints)
            least = min(
                np.square(np.roll(test.profiles[row], shift) - stored).sum()
                for stored in train.profiles[near & (train.labels == label)]
                for shift in range(-3, 4)
            )
            assert np.isclose(found[row, label], -np.log(least), atol=1e-4)
