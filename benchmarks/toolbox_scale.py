"""Each toolbox method's time and memory at 2,000 and 20,000 samples."""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

from benchmarks.figures import markdown
from benchmarks.pages import publish
from benchmarks.svms import cpu_seconds, simulated
from echosphere import SVDD, IncrementalSVDD
from echosphere.clustering import AdaptiveFuzzyKernelCMeans, FuzzyKernelCMeans, KernelCMeans
from echosphere.errors import LimitError
from echosphere.evaluation.methods import METHODS
from echosphere.svm import Separability

SIZES = (2_000, 20_000)
TESTED = 1_000

BUILDERS: dict[str, Callable[[], Any]] = {name: each.build for name, each in METHODS.items()} | {
    "SVDD": SVDD,
    "IncrementalSVDD": IncrementalSVDD,
    "Separability": Separability,
    "KernelCMeans": KernelCMeans,
    "FuzzyKernelCMeans": FuzzyKernelCMeans,
    "AdaptiveFuzzyKernelCMeans": AdaptiveFuzzyKernelCMeans,
}


def _cells(name: str, size: int) -> tuple[str, str, str]:
    X, y = simulated(4, size)
    with threadpool_limits(1):
        model = BUILDERS[name]().fit(X[:100], y[:100])  # compiles its loops
        before = psutil.Process().memory_info().rss
        try:
            seconds = cpu_seconds(model.fit, X, y)
        except LimitError:
            return "refused", "", ""
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        peak *= 1 if sys.platform == "darwin" else 1024
        test, labels = simulated(4, TESTED, seed=1)
        accuracy = f"{(model.predict(test) == labels).mean():.1%}" if name in METHODS else ""
    return f"{seconds:.2f} s", f"{max(peak - before, 0) / 1e6:,.0f} MB", accuracy


if __name__ == "__main__":
    rows = []
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in BUILDERS:
            cells = [cell for size in SIZES for cell in pool.submit(_cells, name, size).result()]
            rows.append((f"`{name}`", *cells))
            print(*rows[-1], flush=True)
    head = [f"{what} at {size:,}" for size in SIZES for what in ("time", "memory", "accuracy")]
    publish("toolbox scale", markdown(("method", *head), rows))
