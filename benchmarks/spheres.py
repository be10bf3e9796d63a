"""Adding one sample to a sphere, against a scikit-learn refit of the same sphere."""

import copy
import time

import numpy as np
from sklearn.svm import OneClassSVM
from threadpoolctl import threadpool_limits

from benchmarks.figures import Figure, seconds_each, table
from echosphere import IncrementalSVDD
from echosphere.arrays import Float64s
from echosphere.kernels.width import default_gamma
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import Simulator

NU = 0.1
ADDED = 20
ROUNDS = 10
# Multiples of the default gamma, from few support vectors to nearly all.
WIDTHS = {"wide": 0.5, "medium": 4.0, "narrow": 16.0}


def _seconds_to_add(sphere: IncrementalSVDD, arrivals: Float64s) -> float:
    """The mean over all samples: a median would hide those that move the sphere."""
    seconds = 0.0
    for batch in np.split(arrivals, ROUNDS):
        growing = copy.deepcopy(sphere)
        start = time.perf_counter()
        for row in range(len(batch)):
            growing.partial_fit(batch[row : row + 1])
        seconds += time.perf_counter() - start
    return seconds / len(arrivals)


def _figure(profiles: Float64s, size: int, width: str) -> Figure:
    held, arrivals = profiles[:size], profiles[-ADDED * ROUNDS :]
    gamma = WIDTHS[width] * default_gamma(held)
    sphere = IncrementalSVDD(gamma=gamma, C=1 / (NU * size))
    for row in range(size):
        sphere.partial_fit(held[row : row + 1])
    ours = _seconds_to_add(sphere, arrivals)
    (refit,) = seconds_each(lambda: OneClassSVM(gamma=gamma, nu=NU).fit(held), rounds=5)
    return Figure(
        f"Add a sample to a sphere of {size:,}, {width} kernel, against a refit",
        refit / ours,
        at_least=20,
        detail=f"{ours * 1e6:,.0f} µs against {refit * 1e3:.1f} ms; "
        f"{len(sphere.support_) / size:.0%} are support vectors",
    )


def measure() -> list[Figure]:
    simulator = Simulator(classes=1, cells=256)
    profiles = preprocess(simulator.echoes(1000 + ADDED * ROUNDS).profiles).astype(np.float64)
    with threadpool_limits(1):
        return [_figure(profiles, size, width) for size in (200, 1000) for width in WIDTHS]


if __name__ == "__main__":
    print(table(measure()))
