"""From the numbers in a file to range profiles."""

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import Values

MEANINGS: dict[Values, str] = {
    "magnitude": "magnitudes",
    "power": "powers, of which the square root is taken",
    "db": "decibels, converted to magnitudes",
    "signed": "signed amplitudes, of which the magnitude is taken",
    "complex": "complex range cells",
    "iq": "pairs of real and imaginary parts",
    "frequency": "frequency samples, turned into profiles by an inverse FFT",
}

# A target is a few peaks in range and spread out in frequency. Noise is alike in both.
_SHARPER_IN_RANGE = 1.2
_ROWS_EXAMINED = 128


def evident_values(sample: Array) -> Values:
    """What the numbers are, if nothing about them suggests otherwise."""
    if not np.iscomplexobj(sample):
        return "magnitude"
    rows = sample[:_ROWS_EXAMINED].astype(np.complex128)
    rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
    if len(rows) and _peakiness(np.fft.ifft(rows)) > _SHARPER_IN_RANGE * _peakiness(rows):
        raise InputError(
            "the values look like frequency samples, as an inverse FFT sharpens them: add "
            "--values frequency, or --values complex if they are range cells already"
        )
    return "complex"


def _peakiness(rows: Array) -> float:
    magnitude = np.abs(rows)
    power = (magnitude / magnitude.max(axis=1, keepdims=True)) ** 2
    return float(np.median((power**2).mean(axis=1) / power.mean(axis=1) ** 2))


def to_profiles(numbers: Array, values: Values) -> Array:
    """C-ordered float32 or complex64. Overflow becomes infinity, which a model refuses by row."""
    is_complex = np.iscomplexobj(numbers)
    if is_complex and values in ("power", "db", "iq"):
        raise InputError(f"the values are complex, so --values {values} cannot be right")
    with np.errstate(over="ignore", invalid="ignore"):
        if values in ("magnitude", "power") and not is_complex:
            _refuse_negatives(numbers)
        if values == "power":
            numbers = np.sqrt(numbers, dtype=np.float64)
        elif values == "db":
            numbers = np.exp(numbers * np.float64(np.log(10) / 20))
        elif values == "signed" or (values == "complex" and not is_complex):
            numbers = np.abs(numbers.astype(np.result_type(numbers, np.float32)))
        elif values == "iq":
            if numbers.shape[1] % 2:
                raise InputError(f"--values iq needs pairs, not {numbers.shape[1]} numbers")
            numbers = np.ascontiguousarray(numbers, np.float32).view(np.complex64)
        elif values == "frequency":
            numbers = np.fft.ifft(numbers)
        return np.ascontiguousarray(numbers, np.complex64 if np.iscomplexobj(numbers) else "f4")


def _refuse_negatives(numbers: Array) -> None:
    if np.fmin.reduce(numbers, axis=None) < 0:
        row, cell = np.argwhere(numbers < 0)[0]
        raise InputError(
            f"cell {cell} is {numbers[row, cell]:g}, and a magnitude cannot be negative: add "
            "--values db for decibels, --values iq for pairs of real and imaginary parts, or "
            "--values signed for amplitudes with a sign",
            int(row),
        )
