"""Kernel covering on SDSS spectra, against the paper's errors and a width-searched SVC."""

import time
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.data import DATA
from benchmarks.figures import Figure, table
from echosphere.arrays import Array
from examples import sdss

SPLITS = 10
PAPER_ERRORS = {"star against the rest": 3.17, "galaxy against quasar": 4.59}


@dataclass(frozen=True)
class Result:
    """Means over the splits."""

    error: float
    vectors: float
    seconds: float


def task_splits() -> dict[str, list[sdss.Split]]:
    with np.load(DATA / "spectra" / "sdss.npz") as arrays:
        tasks = sdss.tasks(arrays["flux"], arrays["labels"])
    return {task: list(sdss.half_splits(*data, SPLITS)) for task, data in tasks.items()}


def result(method: str, splits: list[sdss.Split]) -> Result:
    def run(X: Array, y: Array, *test: Array) -> tuple[float, int, float]:
        start = time.process_time()
        model = sdss.METHODS[method]().fit(X, y)
        seconds = time.process_time() - start
        return *sdss.error_and_size(model, *test), seconds

    run(*splits[0])
    return Result(*np.mean([run(*split) for split in splits], axis=0))


def measure() -> list[Figure]:
    figures = []
    with threadpool_limits(1):
        for task, splits in task_splits().items():
            kca, svm = result("KCA", splits), result("SVM", splits)
            figures += [
                Figure(
                    f"KCA error, {task}",
                    kca.error,
                    "%",
                    at_most=PAPER_ERRORS[task],
                    detail=f"{kca.vectors:.0f} balls; SVC {svm.error:.2f}%",
                ),
                Figure(
                    f"KCA training against SVC, {task}",
                    svm.seconds / kca.seconds,
                    at_least=2,
                    detail=f"{kca.seconds * 1e3:.0f} ms against {svm.seconds * 1e3:.0f} ms, "
                    "each searching 5 widths in 5 folds",
                ),
            ]
    return figures


if __name__ == "__main__":
    print(table(measure()))
