"""Remove range shift and gain from profiles, and compress their dynamic range."""

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Float32s
from echosphere.blocks import row_blocks
from echosphere.errors import InputError
from echosphere.kernels.jit import compiled, inlined
from echosphere.profiles.checks import as_rows, by_channel, magnitudes, read_only, side_by_side
from echosphere.profiles.steps import copy, raised, scale_to_peak, turns_of

_F = np.float32
_BLOCK_VALUES, _LEAST_ROWS = 1 << 18, 64
# A zero cell is raised to this share of the signal, as its logarithm is taken.
_FAINTEST = _F(1e-20)


def preprocess(profiles: ArrayLike, power: float = 0.3, spectrum: bool = False) -> Float32s:
    """Magnitudes, centred in the window, raised to `power` and scaled to unit norm.

    Parameters
    ----------
    profiles : (echoes, cells), magnitudes or complex
    power : the exponent, above 0 and at most 2
    spectrum : take the magnitude of each profile's Fourier transform in its place

    >>> preprocess([[4, 0, 0, 0, 0, 0, 0, 0]]).round(3).tolist()
    [[0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]]
    """
    if not 0 < power <= 2:
        raise InputError(f"power must be above 0 and at most 2, not {power}")
    rows = as_rows(profiles)
    result = np.empty(rows.shape, np.float32)
    for block in blocks(*rows.shape):
        values = magnitudes(rows[block], block.start)
        values = spectra_of(values) if spectrum else values
        _compress(values, turns_of(rows.shape[1]), float(power), result[block])
        result[block] /= np.linalg.norm(result[block], axis=1, keepdims=True)
    return result


def centred(rows: Array, guides: Array) -> Array:
    """Magnitudes, moved by the centroid that `preprocess` would find in all channels of `guides`.

    There is a guide for each row, or one for all.
    """
    cells = np.arange(count := rows.shape[-1])
    power = np.square(by_channel(guides), dtype=float).sum(axis=1)
    rms = np.sqrt(power.mean(axis=1, keepdims=True))
    weights = power / (np.sqrt(power) + rms + np.finfo(float).tiny)
    centroids = np.angle(weights @ np.exp(2j * np.pi * cells / count)) * count / (2 * np.pi)
    places = (cells + centroids.round().astype(int)[:, None] - count // 2) % count
    return np.take_along_axis(rows, places if rows.ndim == 2 else places[:, None], axis=-1)


def blocks(rows: int, cells: int) -> list[slice]:
    """Runs of rows that are small enough to stay in the processor's cache."""
    if 0 < rows <= _LEAST_ROWS:
        return [slice(0, rows)]
    return row_blocks(rows, cells, _BLOCK_VALUES, _LEAST_ROWS)


def spectra_of(values: Float32s) -> Float32s:
    """Those of an echo's channels come side by side."""
    scaled = np.abs(values) / values.max(axis=tuple(range(1, values.ndim)), keepdims=True)
    return read_only(side_by_side(np.abs(np.fft.fft(scaled)).astype(np.float32)))


@compiled
def _compress(values: Float32s, turns: Float32s, power: float, features: Float32s) -> None:
    cells = values.shape[1]
    scaled = np.empty(cells, np.float32)
    for row in range(len(values)):
        rms, moved = _F(np.sqrt(scale_to_peak(values[row], scaled))), features[row]
        first = (_centroid(scaled, rms, turns) - cells // 2) % cells
        copy(scaled[first:], moved)
        copy(scaled[:first], moved[cells - first :])
        for cell in range(cells):
            moved[cell] = raised(moved[cell] / rms + _FAINTEST, _F(power))


@inlined
def _centroid(profile: Float32s, rms: np.float32, turns: Float32s) -> int:
    """The circular centroid. Weak cells count by power, which noise does not bias, and strong
    ones by magnitude, so that one flashing scatterer does not drag the centre about."""
    across = along = _F(0)
    for cell in range(len(profile)):
        weight = profile[cell] * profile[cell] / (profile[cell] + rms)
        along += weight * turns[0, cell]
        across += weight * turns[1, cell]
    return int(np.rint(np.arctan2(across, along) / (2 * np.pi) * len(profile)))
