"""KNN-SVM and a KNN-ISVM update against scikit-learn's SVC, on 20,000 simulated profiles."""

import time
from collections.abc import Callable

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.figures import Figure, table
from echosphere.arrays import Array
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import Simulator
from echosphere.svm import KNNISVM, KNNSVM

SAMPLES = 20_000
UPDATE = 200
UPDATES = 3
TESTED = 2_000


def simulated(classes: int, count: int, seed: int = 0) -> tuple[Array, Array]:
    echoes = Simulator(classes=classes, cells=256).echoes(count, seed=seed)
    return preprocess(echoes.profiles).astype(np.float64), echoes.labels


def cpu_seconds(call: Callable[..., object], *arguments: object) -> float:
    """One run of a call too long to repeat."""
    start = time.process_time()
    call(*arguments)
    return time.process_time() - start


def _figures(classes: int) -> list[Figure]:
    (X, y), test = simulated(classes, SAMPLES), simulated(classes, TESTED, seed=1)
    knn = KNNSVM().fit(X[:200], y[:200])
    knn_seconds = cpu_seconds(knn.fit, X, y)
    svc = SVC(gamma=knn.machine_.kernel.gamma, C=knn.C, cache_size=2000)
    svc_seconds = cpu_seconds(svc.fit, X, y)
    first, *updates = np.split(np.arange(SAMPLES), SAMPLES - UPDATE * np.arange(UPDATES, 0, -1))
    growing = KNNISVM(gamma=svc.gamma).fit(X[first], y[first])
    update = float(
        np.mean([cpu_seconds(growing.partial_fit, X[rows], y[rows]) for rows in updates])
    )
    peer, *ours = (100 * model.score(*test) for model in (svc, knn, growing))
    case = f"20,000 profiles of {classes} classes"
    return [
        Figure(
            f"KNN-SVM training against SVC, {case}",
            svc_seconds / knn_seconds,
            at_least=2,
            detail=f"{knn_seconds:.1f} s against {svc_seconds:.1f} s, at the same γ and C",
        ),
        Figure(
            f"KNN-ISVM update of {UPDATE} against an SVC refit, {case}",
            svc_seconds / update,
            at_least=5,
            detail=f"{update:.2f} s; {knn_seconds / update:.1f}× a KNN-SVM refit",
        ),
        Figure(
            f"Accuracy lost to SVC by the worse of the two, {case}",
            peer - min(ours),
            " points",
            at_most=1,
            detail=f"SVC {peer:.2f}%, KNN-SVM {ours[0]:.2f}%, KNN-ISVM {ours[1]:.2f}%",
        ),
    ]


def measure() -> list[Figure]:
    with threadpool_limits(1):
        return _figures(4) + _figures(10)


if __name__ == "__main__":
    print(table(measure()))
