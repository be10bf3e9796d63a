"""Receiver noise and sea clutter, added at a stated ratio to each profile's own power."""

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array
from echosphere.blocks import row_blocks

_VALUES_AT_ONCE = 1 << 17


def draw_blocks(rows: int, cells: int) -> list[slice]:
    """Runs of rows that stay in the processor's cache. What a seed draws depends on their size."""
    return row_blocks(rows, cells, _VALUES_AT_ONCE, least_rows=1)


def add_noise(profiles: ArrayLike, snr_db: ArrayLike, rng: np.random.Generator) -> Array:
    """A complex64 copy with white Gaussian noise. Real input counts as having zero phase.

    `snr_db`, one value or one per row, is the mean signal power per cell over the noise power.
    The channels of (echoes, channels, cells) get independent noise of one power, as from like
    receivers, and the signal power is their mean.
    """
    noisy = np.array(profiles, dtype=np.complex64, order="C")
    disturb(np.atleast_2d(noisy), rng, snr_db=snr_db)
    return noisy


def add_sea_clutter(
    profiles: ArrayLike, scr_db: ArrayLike, rng: np.random.Generator, shape: float = 1.0
) -> Array:
    """A complex64 copy with K-distributed clutter, which is spikier at a smaller `shape`.

    `scr_db` is the mean signal power per cell over the mean clutter power.
    """
    cluttered = np.array(profiles, dtype=np.complex64, order="C")
    disturb(np.atleast_2d(cluttered), rng, scr_db=scr_db, shape=shape)
    return cluttered


def background(
    size: tuple[int, ...], rng: np.random.Generator, snr_db: float, scr_db: float | None = None
) -> Array:
    """Complex64 noise and clutter alone, at these ratios to a signal of unit power."""
    values = np.ones(size, np.complex64)
    disturb(values, rng, snr_db=snr_db, scr_db=scr_db)
    return values - 1


def disturb(
    profiles: Array,
    rng: np.random.Generator,
    *,
    snr_db: ArrayLike = np.inf,
    scr_db: ArrayLike | None = None,
    shape: float = 1.0,
) -> None:
    """Add noise and clutter in place, both measured against the undisturbed signal."""
    if profiles.ndim == 2:
        profiles = profiles[:, None]
    rows, channels, cells = profiles.shape
    noise_share = _power_share(snr_db, rows)
    clutter_share = None if scr_db is None else _power_share(scr_db, rows)
    for block in draw_blocks(rows, channels * cells):
        echoes = profiles[block]
        share = noise_share[block]
        if clutter_share is not None:
            # K-distributed clutter is Gaussian speckle under a gamma texture, so one Gaussian
            # draw of the summed power serves for both. A swell spans a few cells, and every
            # channel sees the same swell.
            swells = rng.gamma(shape, 1 / shape, (len(echoes), 1, -(-cells // 4)))
            share = share + clutter_share[block] * np.repeat(swells, 4, axis=2)[..., :cells]
        power = np.square(np.abs(echoes), dtype=np.float64).mean(axis=(1, 2), keepdims=True)
        speckle = rng.standard_normal((len(echoes), channels, 2 * cells), dtype=np.float32)
        echoes += speckle.view(np.complex64) * np.sqrt(power * share / 2).astype(np.float32)


def _power_share(ratio_db: ArrayLike, rows: int) -> Array:
    share = 10 ** (-np.asarray(ratio_db, dtype=np.float64) / 10)
    return np.broadcast_to(share, rows)[:, None, None]
