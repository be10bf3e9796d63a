"""The library against the NumPy baseline on other batches, echoes and banks than the reference."""

from collections.abc import Iterator

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.figures import Figure, seconds_each, table
from benchmarks.peers import NumPyBaseline
from benchmarks.recognition import BATCH, in_turn, ratio
from benchmarks.reference import FRAME_SIZE, Reference, reference
from echosphere.arrays import Array
from echosphere.profiles.preprocess import preprocess
from echosphere.profiles.simulator import add_noise


def against_numpy(name: str, bank: Reference, profiles: Array, batch: int) -> Figure:
    stored, features = preprocess(bank.stored), preprocess(profiles)
    frames, blocks = np.arange(len(stored)) // FRAME_SIZE, {min(batch, size) for size in (128, 512)}
    peers = [in_turn(NumPyBaseline(stored, frames, block), features, batch) for block in blocks]
    own, *others = seconds_each(in_turn(bank.model.recognize, profiles, batch), *peers, rounds=5)
    return ratio(name, min(others), own, batch, None)


def other_shapes() -> Iterator[Figure]:
    bank = reference()
    for batch in (10, 100, 10_000):
        yield against_numpy(f"batches of {batch:,}", bank, bank.profiles, batch)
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
