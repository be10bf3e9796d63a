"""The library against the NumPy baseline on other batches, echoes and banks than the reference."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.figures import Figure, table
from benchmarks.recognition import BATCH, against_numpy
from benchmarks.reference import reference
from echosphere.profiles.simulator import Simulator, add_noise


def other_shapes() -> Iterator[Figure]:
    bank = reference()
    for batch in (10, 100, 10_000):
        yield against_numpy(f"batches of {batch:,}", bank, bank.profiles, batch)
    strangers = np.abs(Simulator(classes=10, seed=1).echoes(2 * BATCH).profiles)
    yield against_numpy("unknown aircraft only", bank, strangers, BATCH)
    for snr in (10, 5):
        noisy = np.abs(add_noise(bank.profiles[: 2 * BATCH], snr, np.random.default_rng(0)))
        yield against_numpy(f"echoes at {snr} dB", bank, noisy, BATCH)
    for classes, cells in ((2, 64), (10, 64), (2, 256), (100, 256), (10, 1024), (2, 4096)):
        bank = reference(classes=classes, cells=cells)
        for batch in (1, BATCH):
            name = f"{classes} classes, {cells:,} cells, batches of {batch:,}"
            yield against_numpy(name, bank, bank.profiles[: 2 * BATCH], batch)


def measure() -> list[Figure]:
    with threadpool_limits(1):
        return list(other_shapes())


if __name__ == "__main__":
    print(table(measure()))
