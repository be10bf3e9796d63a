"""Remove range shift and gain from profiles, and compress their dynamic range."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Float32s
from echosphere.blocks import row_blocks
from echosphere.errors import InputError
from echosphere.kernels.alignment import padded
from echosphere.kernels.jit import compiled, inlined
from echosphere.kernels.simd import bits_of, from_bits
from echosphere.profiles.checks import as_rows, magnitudes, read_only
from echosphere.profiles.noise import SEGMENTS, estimate_snr, noise_power

_F = np.float32
_BLOCK_VALUES = 1 << 18
# A zero cell is raised to this share of the signal, as its logarithm is taken.
_FAINTEST = _F(1e-20)


def preprocess(profiles: ArrayLike, power: float = 0.3, spectrum: bool = False) -> Float32s:
    """Magnitudes, centred in the window, raised to `power` and scaled to unit norm.

    With `spectrum`, the magnitude of each profile's Fourier transform takes its place.
    """
    if not 0 < power <= 2:
        raise InputError(f"power must be above 0 and at most 2, not {power}")
    rows = as_rows(profiles)
    result = np.empty(rows.shape, np.float32)
    for block in blocks(*rows.shape):
        values = magnitudes(rows[block], block.start)
        features = compress(values, power, 0.0, spectrum)[0][:, : rows.shape[1]]
        result[block] = features / np.linalg.norm(features, axis=1, keepdims=True)
    return result


def blocks(rows: int, cells: int) -> list[slice]:
    """Runs of rows that are small enough to stay in the processor's cache."""
    return row_blocks(rows, cells, _BLOCK_VALUES, least_rows=64)


def compress(
    values: Float32s,
    power: float,
    smoothing: float,
    spectrum: bool = False,
    snr_db: Float32s | None = None,
) -> tuple[Float32s, Float32s]:
    """Features of checked magnitudes, and each row's SNR, estimated where `snr_db` has NaN.

    A feature row is centred, scaled to unit mean signal power, raised to `power`, smoothed with
    the weights (smoothing, 1, smoothing) and padded with zeros to whole vectors.
    """
    count, cells = values.shape
    snr = np.full(count, np.nan, np.float32) if snr_db is None else snr_db.copy()
    features = np.empty((count, padded(cells)), np.float32)
    _compress(read_only(values), _turns(cells), power, smoothing, features, snr)
    if spectrum:
        scaled = np.abs(values) / values.max(axis=1, keepdims=True)
        spectra = np.abs(np.fft.fft(scaled)).astype(np.float32)
        _compress(read_only(spectra), _turns(cells), power, smoothing, features, snr)
    return features, snr


@lru_cache(maxsize=64)
def _turns(cells: int) -> Float32s:
    angles = 2 * np.pi * np.arange(cells) / cells
    return np.array([np.cos(angles), np.sin(angles)], np.float32)


@compiled
def _compress(
    values: Float32s,
    turns: Float32s,
    power: float,
    smoothing: float,
    features: Float32s,
    snr_db: Float32s,
) -> None:
    cells = values.shape[1]
    scaled, wrapped = np.empty(cells, np.float32), np.empty(cells + 2, np.float32)
    centred, work = wrapped[1:-1], np.empty((2, SEGMENTS), np.float32)
    side, middle = _F(smoothing / (1 + 2 * smoothing)), _F(1 / (1 + 2 * smoothing))
    for row in range(len(values)):
        mean_power = _scale_to_peak(values[row], scaled)
        first = (_centroid(scaled, _F(np.sqrt(mean_power)), turns) - cells // 2) % cells
        _copy(scaled[first:], centred)
        _copy(scaled[:first], centred[cells - first :])
        if np.isnan(snr_db[row]):
            snr_db[row] = estimate_snr(centred, mean_power, work)
        gain = _F(np.sqrt((1 + noise_power(np.float64(snr_db[row]))) / mean_power))
        for cell in range(cells):
            centred[cell] = _raised(gain * centred[cell] + _FAINTEST, _F(power))
        wrapped[0], wrapped[-1] = centred[-1], centred[0]
        for cell in range(cells):
            around = wrapped[cell] + wrapped[cell + 2]
            features[row, cell] = middle * wrapped[cell + 1] + side * around
        for cell in range(cells, features.shape[1]):
            features[row, cell] = 0


@inlined
def _copy(source: Float32s, target: Float32s) -> None:
    for cell in range(len(source)):
        target[cell] = source[cell]


@inlined
def _scale_to_peak(profile: Float32s, scaled: Float32s) -> float:
    """Divide by the peak, so that squares neither overflow nor vanish. Returns the mean power."""
    # Positive floats sort as their bits do, and an integer maximum vectorises.
    peak = np.int32(0)
    for cell in range(len(profile)):
        peak = max(peak, bits_of(abs(profile[cell])))
    gain, power = _F(1) / from_bits(peak), _F(0)
    for cell in range(len(profile)):
        scaled[cell] = abs(profile[cell]) * gain
        power += scaled[cell] * scaled[cell]
    return float(power / len(profile))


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


@inlined
def _raised(value: np.float32, power: np.float32) -> np.float32:
    """`value ** power` to float32 precision, by series that vectorise where libm's call cannot."""
    exponent = np.int32((bits_of(value) - bits_of(_F(np.sqrt(0.5)))) >> 23)
    mantissa = from_bits(bits_of(value) - (exponent << 23))
    ratio = (mantissa - _F(1)) / (mantissa + _F(1))
    square = ratio * ratio
    atanh = ratio * (_F(1) + square * (_F(1 / 3) + square * (_F(1 / 5) + square * _F(1 / 7))))
    log2 = max(power * (_F(exponent) + _F(2 / np.log(2)) * atanh), _F(-60))
    whole = np.rint(log2)
    rest = (log2 - whole) * _F(np.log(2))
    series = _F(1 / 24) + rest * (_F(1 / 120) + rest * _F(1 / 720))
    series = _F(1) + rest * (_F(1) + rest * (_F(1 / 2) + rest * (_F(1 / 6) + rest * series)))
    return _F(series * from_bits((np.int32(whole) + 127) << 23))
