"""From the numbers in a file to range profiles, in one way that its first rows settle."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import OptionError, ReadOptions, flag
from echosphere.files.tables.axes import Axis, fitting_axis
from echosphere.files.tables.blocks import Request, Table, check_length
from echosphere.files.tables.names import DECIBELS, DEGREES, RADIANS, says
from echosphere.files.tables.suspects import refuse_profiles_in_columns, sharpening
from echosphere.recognition.settings import Reading

_MEANINGS = {
    "magnitude": "magnitudes",
    "power": "powers, of which the square root is taken",
    "db": "decibels, converted to magnitudes",
    "signed": "signed amplitudes, of which the magnitude is taken",
    "complex": "complex range cells",
    "iq": "pairs of real and imaginary parts",
    "frequency": "frequency samples, turned into profiles by an inverse FFT",
    "vector": "vectors, taken as they are",
    "iq-frequency": "pairs of parts of frequency samples, turned into profiles by an inverse FFT",
}
_TAPERS: dict[str, Callable[[int], Array]] = {
    "none": np.ones,
    "hamming": np.hamming,
    "hann": np.hanning,
    "blackman": np.blackman,
}
_KINDS = (
    "values db; for decibels",
    "values iq; for pairs of parts",
    "values signed; for amplitudes",
    "values vector; for features",
)
_DOMAINS = "values frequency; for frequency samples", "values complex; for range cells"
_TURN = 6.3  # radians, with room for rounding


class Conversion:
    """Settled from a table's `sample` (echoes, numbers), and then called on each of its blocks."""

    def __init__(self, table: Table, sample: Array, request: Request) -> None:
        options, like, self._channels = request.options, request.like, table.channels
        self._polar = _Polar(table.polar, sample, options) if table.polar else None
        numbers = self._by_channel(self._polar or np.asarray, sample)
        values = "vector" if request.vectors else _kind(numbers, table, request)
        self._are_pairs = "iq" in values and np.isrealobj(numbers)
        if self._are_pairs and numbers.shape[1] % 2:
            raise InputError(f"{flag(f'values {values}')} needs pairs, not {numbers.shape[1]}")
        if values in ("power", "db") and np.iscomplexobj(numbers):
            raise InputError(f"the values are complex, so {flag(f'values {values}')} is wrong")
        check_length(cells := numbers.shape[1] // (1 + self._are_pairs), request)
        in_frequency = values.endswith("frequency")
        axes = [replace(a, even=True) for a in table.axes] if options.even_steps else table.axes
        axis = None if request.vectors else fitting_axis(axes, in_frequency, cells)
        taper = options.taper or (like and (like.taper or "hamming")) or "none"
        self.reading = Reading(
            values=values,
            taper=taper if in_frequency else None,
            axis=None if axis is None else "falling" if axis.step < 0 else "rising",
            reverse=_reverses(axis, like) if options.reverse is None else options.reverse,
            negative=np.isrealobj(numbers) and bool((numbers < 0).any()),
        )
        self.cells, self.metres = cells, options.cell_metres or (axis and axis.cell_size(cells))
        self.notes = {"values": _MEANINGS[values] + f", with taper {taper}" * in_frequency}
        self.notes |= {"parts": str(self._polar)} if self._polar else {}
        self.notes |= {"cell order": "reversed"} if self.reading.reverse else {}
        if self.metres:
            source = f"from {axis.name}" if axis and not options.cell_metres else "as given"
            self.notes["cell size"] = f"{self.metres:.4g} m, {source}"
        # A second file's count, or a model's length, settles the direction if it fits one way.
        is_open = request.count in (None, cells) and cells != request.cells and not request.windows
        if table.rows_assumed and is_open and not request.vectors:
            refuse_profiles_in_columns(self._by_channel(self._profiles, sample)[:: table.channels])

    def __call__(self, numbers: Array) -> Array:
        profiles = self._by_channel(self._profiles, numbers)
        return profiles.reshape(-1, self._channels, self.cells) if self._channels > 1 else profiles

    def _by_channel(self, step: Callable[[Array], Array], numbers: Array) -> Array:
        """A step on a row for each channel. A fault still names the row of its echo."""
        try:
            return step(numbers.reshape(-1, numbers.shape[1] // self._channels))
        except InputError as error:
            error.row = error.row and error.row // self._channels
            raise

    @np.errstate(over="ignore", invalid="ignore")
    def _profiles(self, numbers: Array) -> Array:
        """C-ordered float32 or complex64. Overflow becomes infinity, which a model refuses."""
        values, taper = self.reading.values, self.reading.taper
        numbers = self._polar(numbers) if self._polar else numbers
        if self._are_pairs:
            numbers = np.ascontiguousarray(numbers, np.float32).view(np.complex64)
        is_real = np.isrealobj(numbers)
        if values in ("magnitude", "power") and is_real and np.fmin.reduce(numbers, axis=None) < 0:
            _refuse(numbers < 0, numbers, "a magnitude cannot be negative", *_KINDS)
        numbers = numbers[:, ::-1] if self.reading.reverse else numbers
        if values == "power":
            numbers = np.sqrt(numbers, dtype=np.float64)
        elif values == "db":
            numbers = np.exp(numbers * np.float64(np.log(10) / 20))
        elif values == "signed" or (values == "complex" and is_real):
            numbers = np.abs(numbers.astype(np.result_type(numbers, np.float32)))
        elif taper:
            # With a mean of one, a taper leaves a scatterer's peak as high as it was.
            weights = _TAPERS[taper](self.cells).astype(np.float32)
            numbers = np.fft.ifft(numbers * (weights / weights.mean()))
        return np.ascontiguousarray(numbers, np.complex64 if np.iscomplexobj(numbers) else "f4")


def _refuse(wrong: Array, numbers: Array, reason: str, *remedies: str) -> None:
    if wrong.any():
        row, cell = np.argwhere(wrong)[0].tolist()
        raise OptionError(
            f"cell {cell} is {numbers[row, cell]:g}, and {reason}", *remedies, row=row
        )


def _kind(sample: Array, table: Table, request: Request) -> str:
    """What the numbers are: as given, as the file shows, or else as in the training file."""
    given, like = request.options.values, request.like
    beside = [axis for axis in table.axes if axis.in_table and axis.is_frequency]
    is_sweep, is_real = any(axis.of_carrier for axis in beside), np.isrealobj(sample)
    if is_sweep and is_real and given in (None, "frequency"):
        cause = "it holds a frequency sweep with no phase, which cannot give a range profile"
        as_it_is = "values db; to use the spectrum as it is"
        raise OptionError(
            cause, "values iq; if these are pairs of parts", "values magnitude", as_it_is
        )
    if given:
        return "iq-frequency" if is_sweep and given == "iq" else given
    if is_real and says(table.title, DECIBELS):
        return "db"
    trained = like.values if like else "magnitude"
    if is_real:
        # Without the signs that the training file had, these are not numbers of its kind.
        is_alike = like and trained != "complex" and like.negative == (sample < 0).any()
        return trained if is_alike and trained != "frequency" else "magnitude"
    if is_sweep:
        return "frequency"
    sharper = sharpening(sample)
    if trained.endswith("frequency") and not fitting_axis(table.axes, False, sample.shape[1]):
        if sharper < 0:
            raise OptionError("unlike the training file's, they look like range cells", *_DOMAINS)
        return "frequency"
    if sharper > 0:
        cause = "the values look like frequency samples, as an inverse FFT sharpens them"
        raise OptionError(cause, *_DOMAINS)
    if unsure := [axis.name for axis in beside if not axis.from_zero]:
        raise OptionError(f"{unsure[0]} may be a sweep's or a beat frequency", *_DOMAINS)
    return "complex"


def _reverses(axis: Axis | None, like: Reading | None) -> bool:
    """Whether the cells must be turned round to rise, or to run as the training file's did."""
    falls = axis is not None and axis.step < 0
    if like and like.axis and axis:
        return like.reverse != (falls != (like.axis == "falling"))
    if like and like.axis and like.reverse:
        cause = "the training file's cells were reversed, and this file has no axis"
        raise OptionError(cause, "reverse; if it is stored alike", "no-reverse")
    return falls if axis or not like else like.reverse


class _Polar:
    """Complex values from a magnitude and a phase, which come as the two parts of a number."""

    def __init__(self, names: str, sample: Array, options: ReadOptions) -> None:
        levels, phases, self._names = np.nan_to_num(sample.real), np.nan_to_num(sample.imag), names
        in_db = says(names, DECIBELS | {"log", "logmag"})
        # A linear magnitude may dip just below zero, but not often and far.
        in_db |= (levels < -0.1 * levels.max()).mean() > 0.05
        linear = says(names, {"lin", "linear", "linmag"})
        self._level = options.magnitude_unit or ("linear" if linear else "db" if in_db else None)
        stated = "degrees" if says(names, DEGREES) else "radians" if says(names, RADIANS) else None
        self._phase = options.phase_unit or stated
        # Only a phase that wraps shows its unit. Unwrapped radians may look like degrees.
        self._turn = 360.1 if np.abs(phases).max() > _TURN else _TURN
        wraps = np.abs(np.diff(phases)).max(initial=0) > (_TURN if self._turn > _TURN else np.pi)
        self._turn *= bool(wraps)

    def __call__(self, numbers: Array) -> Array:
        levels, phases, unsure = numbers.real, numbers.imag, f"{self._names} name no unit for it"
        if not self._level:
            _refuse(levels < 0, levels, unsure, "magnitude-unit linear", "magnitude-unit db")
        if not self._phase:
            _refuse(
                abs(phases) > self._turn, phases, unsure, "phase-unit degrees", "phase-unit radians"
            )
        levels = 10 ** (levels / 20) if self._level == "db" else levels
        return np.asarray(
            levels * np.exp(1j * (np.radians(phases) if self._in_degrees else phases))
        )

    @property
    def _in_degrees(self) -> bool:
        return self._phase == "degrees" if self._phase else self._turn > _TURN

    def __str__(self) -> str:
        phase = "degrees" if self._in_degrees else "radians"
        return f"{self._names}, as {self._level or 'linear'} and {phase}"
