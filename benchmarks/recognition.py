"""The library's speed, with preprocessing, noise handling and rejection included."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.figures import Figure, seconds_each, table
from benchmarks.peers import FrameBySVM
from benchmarks.reference import reference
from echosphere import Recognizer
from echosphere.arrays import Array
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import Simulator

BATCH = 1_000


def in_turn(call: Callable[[Array], object], profiles: Array, batch: int) -> Callable[[], object]:
    """Each call gets other echoes, so that no cache holds its answer."""
    batches = cycle(np.split(profiles[: len(profiles) // batch * batch], len(profiles) // batch))
    return lambda: call(next(batches))


def ratio(name: str, peer: float, own: float, batch: int, least: float | None) -> Figure:
    detail = f"{1e6 * own / batch:,.1f} µs an echo against {1e6 * peer / batch:,.1f}"
    return Figure(name, peer / own, at_least=least, detail=detail)


def against_peers() -> Iterator[Figure]:
    bank = reference()
    svms, features = FrameBySVM(bank), preprocess(bank.profiles)
    for what, batch, svm in ((f"batches of {BATCH:,}", BATCH, 60), ("one echo", 1, 500)):
        calls = (
            in_turn(svms, features, batch),
            in_turn(bank.model.recognize, bank.profiles, batch),
        )
        yield ratio(
            f"{what}, against a OneClassSVM per frame", *seconds_each(*calls, rounds=3), batch, svm
        )
    recognize = partial(bank.model.recognize, bank.profiles)
    plain, hinted = seconds_each(recognize, partial(recognize, bank.aspects))
    yield ratio("batches with aspect hints, against none", plain, hinted, len(bank.profiles), 1.5)
    exact, quick = (
        100 * np.mean(one.model.recognize(bank.profiles).nearest == bank.labels)
        for one in (reference(exhaustive=True), bank)
    )
    yield Figure("accuracy", quick, "%", exact - 0.5, None, f"{exact:.2f}% with `exhaustive`")


def scaling() -> Iterator[Figure]:
    small = reference()
    halves = np.array_split(np.tile(small.profiles, (2, 1)), 2)
    with ThreadPoolExecutor(2) as pool:
        one, two = seconds_each(
            *(lambda run=run: list(run(small.model.recognize, halves)) for run in (map, pool.map))
        )
    yield ratio("two threads, against one", one, two, 2 * len(small.profiles), 1.7)
    base, tenfold = _learning_cost(10), _learning_cost(100)
    detail = f"{1e6 * tenfold:.0f} µs against {1e6 * base:.0f}, rebuilds included"
    name = "`partial_fit` of one echo on a bank ten times the size"
    yield Figure(name, tenfold / base, at_most=2, detail=detail)


def _learning_cost(classes: int) -> float:
    """Seconds per update, from one rebuild of a full bank to the end of the next."""
    model = reference(classes=classes).model.copy()
    size = model.describe()["samples"]
    stream = Simulator(classes=classes).echoes(2 * size, seed=3)
    geometry, start = model._model.bank.basis.geometry, time.perf_counter()
    for count, row in enumerate(np.random.default_rng(0).permutation(2 * size), 1):
        model.partial_fit(stream.profiles[row], stream.labels[row], stream.aspects[row])
        if model._model.bank.basis.geometry is not geometry:
            return (time.perf_counter() - start) / count
    raise AssertionError("the bank was never rebuilt")


def sizes() -> Iterator[Figure]:
    bank = reference()
    data = bank.model.to_bytes()
    yield Figure("model file over its float32 profiles", len(data) / bank.stored.nbytes, at_most=2)
    tracemalloc.start()
    loaded = Recognizer.from_bytes(data)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    yield Figure("loaded model over its float32 profiles", held / bank.stored.nbytes, at_most=8)
    million = np.broadcast_to(bank.profiles[0], (1_000_000, bank.profiles.shape[1]))
    tracemalloc.reset_peak()
    loaded.recognize(million)
    peak = tracemalloc.get_traced_memory()[1] - held
    tracemalloc.stop()
    yield Figure(
        "memory to recognise a million profiles", peak / 1e6, " MB", detail="besides their 1,024 MB"
    )


def measure() -> list[Figure]:
    with threadpool_limits(1):
        return [*against_peers(), *scaling(), *sizes()]


if __name__ == "__main__":
    print(table(measure()))
