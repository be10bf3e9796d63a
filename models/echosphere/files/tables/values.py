"""From the numbers in a file to range profiles."""

import numpy as np

from echosphere.arrays import Array
from echosphere.files.options import OptionError, Values
from echosphere.files.tables.blocks import Table

MEANINGS: dict[Values, str] = {
    "magnitude": "magnitudes",
    "power": "powers, of which the square root is taken",
    "db": "decibels, converted to magnitudes",
    "signed": "signed amplitudes, of which the magnitude is taken",
    "complex": "complex range cells",
    "iq": "pairs of real and imaginary parts",
    "frequency": "frequency samples, turned into profiles by an inverse FFT",
    "iq-frequency": "pairs of parts of frequency samples, turned into profiles by an inverse FFT",
}

# A target is a few peaks in range and spread out in frequency. Noise is alike in both.
_SHARPER_IN_RANGE = 1.2
# The correlation of neighbouring cells from which they count as oversampled.
_OVERSAMPLED = 0.9
_ROWS_EXAMINED = 128


def evident_values(sample: Array, given: Values | None, table: Table) -> Values:
    """What the numbers are: as given, or else as the file shows."""
    is_sweep, is_real = any(axis.of_sweep for axis in table.axes), not np.iscomplexobj(sample)
    if is_sweep and is_real and given in (None, "frequency"):
        raise OptionError(
            "it holds a frequency sweep with no phase, which cannot give a range profile. Export "
            "real and imaginary parts, or add --values iq if these are such pairs. To use the "
            "spectrum as it is, add --values magnitude or --values db"
        )
    if given:
        return "iq-frequency" if is_sweep and given == "iq" else given
    if is_real:
        return "db" if table.in_decibels else "magnitude"
    if is_sweep:
        return "frequency"
    rows = sample[:_ROWS_EXAMINED].astype(np.complex128)
    rows = rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]
    if len(rows) and _sharpens(rows):
        raise OptionError(
            "the values look like frequency samples, as an inverse FFT sharpens them: add "
            "--values frequency, or --values complex if they are range cells already"
        )
    return "complex"


def _sharpens(rows: Array) -> bool:
    """Whether they are more like a target's spectrum than like its profile.

    Oversampled range cells have a narrow spectrum, so the transform sharpens them too. But their
    power is gathered where the target is, while a spectrum's is spread over the whole band.
    """
    if _peakiness(np.fft.ifft(rows)) <= _SHARPER_IN_RANGE * _peakiness(rows):
        return False
    power = np.abs(rows) ** 2
    total = power.sum(axis=1)
    smoothness = np.median((rows[:, 1:] * rows[:, :-1].conj()).sum(axis=1).real / total)
    eighths = np.array([part.sum() for part in np.array_split((power.T / total).mean(axis=1), 8)])
    # The outermost eighths are left out, as a taper empties them.
    is_spread = eighths[1:-1].min() > 0.015 and 0.25 < eighths[:4].sum() < 0.75
    return bool(is_spread or smoothness < _OVERSAMPLED)


def _peakiness(rows: Array) -> float:
    magnitude = np.abs(rows)
    power = (magnitude / magnitude.max(axis=1, keepdims=True)) ** 2
    return float(np.median((power**2).mean(axis=1) / power.mean(axis=1) ** 2))


def paired(numbers: Array, values: Values | None) -> Array:
    """Complex numbers, if `values` says that these are real and imaginary parts in turn."""
    if values not in ("iq", "iq-frequency") or np.iscomplexobj(numbers):
        return numbers
    if numbers.shape[1] % 2:
        raise OptionError(f"--values {values} needs pairs, not {numbers.shape[1]} numbers")
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(numbers, np.float32).view(np.complex64)


def to_profiles(numbers: Array, values: Values) -> Array:
    """C-ordered float32 or complex64. Overflow becomes infinity, which a model refuses by row."""
    is_complex = np.iscomplexobj(numbers)
    if is_complex and values in ("power", "db"):
        raise OptionError(f"the values are complex, so --values {values} cannot be right")
    with np.errstate(over="ignore", invalid="ignore"):
        if values in ("magnitude", "power") and not is_complex:
            _refuse_negatives(numbers)
        if values == "power":
            numbers = np.sqrt(numbers, dtype=np.float64)
        elif values == "db":
            numbers = np.exp(numbers * np.float64(np.log(10) / 20))
        elif values == "signed" or (values == "complex" and not is_complex):
            numbers = np.abs(numbers.astype(np.result_type(numbers, np.float32)))
        elif values.endswith("frequency"):
            numbers = np.fft.ifft(numbers)
        return np.ascontiguousarray(numbers, np.complex64 if np.iscomplexobj(numbers) else "f4")


def _refuse_negatives(numbers: Array) -> None:
    if np.fmin.reduce(numbers, axis=None) < 0:
        row, cell = np.argwhere(numbers < 0)[0]
        raise OptionError(
            f"cell {cell} is {numbers[row, cell]:g}, and a magnitude cannot be negative: add "
            "--values db for decibels, --values iq for pairs of real and imaginary parts, or "
            "--values signed for amplitudes with a sign",
            int(row),
        )
