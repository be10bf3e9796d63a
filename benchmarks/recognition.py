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
from benchmarks.peers import FrameBySVM, NumPyBaseline
from benchmarks.reference import Reference, reference
from echosphere import Recognizer
from echosphere.arrays import Array
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import Simulator

BATCH = 1_000


def in_turn(call: Callable[[Array], object], profiles: Array, batch: int) -> Callable[[], object]:
    """Each call gets other echoes, so that no cache holds its answer."""
    batches = cycle(np.split(profiles[: len(profiles) // batch * batch], len(profiles) // batch))
    return lambda: call(next(batches))


def against_numpy(
    name: str, bank: Reference, profiles: Array, batch: int, least: float | None = None
) -> Figure:
    features = preprocess(profiles)
    blocks = {min(batch, size) for size in (128, 512)}
    peers = [in_turn(NumPyBaseline(bank, block), features, batch) for block in blocks]
    own, *others = seconds_each(in_turn(bank.model.recognize, profiles, batch), *peers, rounds=5)
    return _ratio(name, min(others), own, batch, least)


def _ratio(name: str, peer: float, own: float, batch: int, least: float | None) -> Figure:
    detail = f"{1e6 * own / batch:,.1f} µs an echo against {1e6 * peer / batch:,.1f}"
    return Figure(name, peer / own, at_least=least, detail=detail)


def against_peers() -> Iterator[Figure]:
    bank = reference()
    svms, features = FrameBySVM(bank), preprocess(bank.profiles)
    for what, batch, numpy, svm in (
        (f"batches of {BATCH:,}", BATCH, 3, 60),
        ("one echo", 1, 2, 500),
    ):
        yield against_numpy(
            f"{what}, against the NumPy baseline", bank, bank.profiles, batch, numpy
        )
        calls = (
            in_turn(svms, features, batch),
            in_turn(bank.model.recognize, bank.profiles, batch),
        )
        yield _ratio(
            f"{what}, against a OneClassSVM per frame", *seconds_each(*calls, rounds=3), batch, svm
        )
    recognize = partial(bank.model.recognize, bank.profiles)
    plain, hinted = seconds_each(recognize, partial(recognize, bank.aspects))
    yield _ratio("batches with aspect hints, against none", plain, hinted, len(bank.profiles), 1.5)
    exact, quick = (
        100 * np.mean(one.model.recognize(bank.profiles).nearest == bank.labels)
        for one in (reference(exhaustive=True), bank)
    )
    detail = f"{quick:.2f}% against {exact:.2f}%"
    yield Figure(
        "accuracy less the exhaustive mode's", quick - exact, " points", -0.5, None, detail
    )


def scaling() -> Iterator[Figure]:
    small, large = reference(), reference(classes=100)
    halves = np.array_split(np.tile(small.profiles, (2, 1)), 2)
    with ThreadPoolExecutor(2) as pool:
        one, two = seconds_each(
            *(lambda run=run: list(run(small.model.recognize, halves)) for run in (map, pool.map))
        )
    yield _ratio("two threads, against one", one, two, 2 * len(small.profiles), 1.7)
    calls = (in_turn(bank.model.recognize, bank.profiles, BATCH) for bank in (small, large))
    base, tenfold = seconds_each(*calls)
    detail = f"{1e6 * tenfold / BATCH:.1f} µs against {1e6 * base / BATCH:.1f}"
    yield Figure(
        "time per echo on a bank ten times the size", tenfold / base, at_most=5, detail=detail
    )
    base, tenfold = _learning_cost(10), _learning_cost(100)
    detail = f"{1e6 * tenfold:.0f} µs against {1e6 * base:.0f}, rebuilds included"
    yield Figure("`partial_fit` of one echo on that bank", tenfold / base, at_most=2, detail=detail)


def _learning_cost(classes: int) -> float:
    """Seconds per update, from one rebuild of a full bank to the end of the next."""
    model = reference(classes=classes).model.copy()
    size = model.describe()["samples"]
    stream = Simulator(classes=classes).echoes(2 * size, seed=3)
    geometry, start = model._model.bank.space.geometry, time.perf_counter()
    for count, row in enumerate(np.random.default_rng(0).permutation(2 * size), 1):
        model.partial_fit(stream.profiles[row], stream.labels[row], stream.aspects[row])
        if model._model.bank.space.geometry is not geometry:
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


def machine_limit() -> Iterator[Figure]:
    """How much of the processor's arithmetic `recognize` keeps busy, by that of a large product."""
    bank, square = reference(), np.ones((1024, 1024), np.float32)
    own, product = seconds_each(
        in_turn(bank.model.recognize, bank.profiles, BATCH), lambda: square @ square
    )
    cells, peak = bank.stored.shape[1], 2 * 1024**3 / product
    # The scan, the sketch, 32 candidates at seven shifts with their norm, and two templates.
    needed = 2 * (32 * len(bank.stored) + 32 * cells + 32 * 8 * cells + 2 * 8 * cells)
    detail = f"{needed / 1e6:.2f} million operations an echo; BLAS reaches {peak / 1e9:.0f} GFLOP/s"
    yield Figure(
        "arithmetic rate, against a large float32 product's",
        100 * needed * BATCH / own / peak,
        "%",
        detail=detail,
    )


def measure() -> list[Figure]:
    with threadpool_limits(1):
        return [*against_peers(), *scaling(), *sizes(), *machine_limit()]


if __name__ == "__main__":
    print(table(measure()))
