"""Range and frequency axes, and the size of a cell that follows from them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array
from echosphere.files.options import OptionError
from echosphere.files.tables.names import NUMBER, numbers_in, words

_LIGHT_SPEED = 299_792_458.0
# Below this a frequency is a beat or Doppler frequency, or is not in hertz.
LOWEST_CARRIER = 1e8
_FINEST_CELL = 1e-4
_METRES = {"km": 1e3, "cm": 1e-2, "mm": 1e-3, "ft": 0.3048, "feet": 0.3048, "inches": 0.0254}
_UNITS = {
    "range": _METRES | dict.fromkeys(("m", "metres", "meters", "米"), 1.0),
    "frequency": {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9},
    "delay": {"ns": _LIGHT_SPEED / 2e9, "ps": _LIGHT_SPEED / 2e12},
}
_AXES = {
    "range": r"(down|slant|relative)?(r|rng|ranges?|dist(ances?)?|距离)(bins?|cells?|gates?)?",
    "frequency": r"f|freqs?|frequency|frequencies|stimulus|频率",
    "delay": r"(fast)?(t|time|delay)",
}
# A resolution is left out, as cells are often finer than it.
_STEPS = {
    "range": r"(range)?(cell|bin|gate)(size|spacing|width)|range(step|spacing)|d(elta)?r",
    "frequency": r"(f|freq|frequency)(step|spacing)|step(freq|frequency)|d(elta)?f",
}
_FILLERS = {"axis", "vec", "vector", "values", "data", "in"}.union(*_UNITS.values())


@dataclass(frozen=True)
class Axis:
    name: str
    is_frequency: bool
    step: float  # hertz or metres, and NaN if the unit is not known
    length: int | None = None
    even: bool = True
    from_zero: bool = False
    in_table: bool = False  # whether it stands in the profiles' own table
    of_carrier: bool = False

    @property
    def of_cells(self) -> bool:
        """Whether it can only run along the cells. A target's distance may step evenly too."""
        return self.even if self.is_frequency else self.from_zero

    def cell_size(self, cells: int) -> float:
        """In metres. An inverse FFT of N steps of Δf has cells of c / (2 N Δf)."""
        return _LIGHT_SPEED / (2 * cells * abs(self.step)) if self.is_frequency else abs(self.step)


def quantity(name: str, kinds: dict[str, str] = _AXES) -> str | None:
    """Whether a name such as `Range (m)` or `freq_hz` is that of a range, frequency or delay."""
    plain = "".join(word for word in words(name) if word not in _FILLERS)
    return next((kind for kind in kinds if re.fullmatch(kinds[kind], plain)), None)


def names_a_step(name: str) -> bool:
    return quantity(name, _STEPS) is not None


def _unit(name: str, kind: str) -> float | None:
    return next((_UNITS[kind][word] for word in words(name) if word in _UNITS[kind]), None)


def steps_evenly(values: Array, tolerance: float = 0.05) -> bool:
    """Whether no value is further from an even scale than rounding explains, in steps."""
    if len(values) < 3 or not np.isfinite(values).all() or values.imag.any():
        return False
    scale = np.linspace(float(values[0].real), float(values[-1].real), len(values))
    return bool(np.abs(values.real - scale).max() < tolerance * abs(scale[1] - scale[0]))


def axis_of(name: str, values: Array, in_table: bool = False) -> Axis | None:
    """The axis that a name and its values (cells,) describe, or its step if there is one value."""
    values = values.real.astype(np.float64)
    kind = quantity(name, _STEPS if len(values) == 1 else _AXES)
    if kind is None or not np.isfinite(values).all():
        return None
    unit, is_frequency = _unit(name, kind), kind == "frequency"
    if len(values) == 1:
        known = unit or (1.0 if not is_frequency or values[0] >= 1e4 else np.nan)
        return Axis(name, is_frequency, values[0] * known) if values[0] > 0 else None
    even, step = steps_evenly(values, 0.3), (values[-1] - values[0]) / (len(values) - 1)
    of_carrier = is_frequency and bool(values.max() * (unit or 1) >= LOWEST_CARRIER and step)
    # Whole numbers without a unit may just count the cells.
    are_metres = kind == "range" and (values % 1).any() and abs(step) > _FINEST_CELL
    if not is_frequency and not (even and (unit or are_metres)):
        return None
    from_zero = values.min() <= (0 if is_frequency else abs(step))
    step *= unit or (1 if of_carrier or are_metres else np.nan)
    return Axis(name, is_frequency, step, len(values), even, from_zero, in_table, of_carrier)


def header_axis(names: Sequence[str], header: Sequence[str]) -> list[Axis]:
    """The axis in names of cells such as `0.15`, `r=0.15m` or `9.6 GHz`, within a `header`."""
    if not names or len(pieces := NUMBER.split(names[0])) != 2 or not NUMBER.search(names[-1]):
        return []
    if not (values := np.array([(numbers_in(name) or [np.nan])[0] for name in names])).any():
        return []
    (before, after), title = pieces, header[0]
    kind = next((kind for kind in _UNITS if _unit(after, kind)), None)
    bare = "frequency" if values.max() >= LOWEST_CARRIER else "range"
    # A title such as `time` may instead belong to the column below it.
    is_time = quantity(title) == "delay" and not _unit(title, "delay")
    titled = quantity(title) and not before and not is_time
    axis = axis_of(title if titled else f"{kind or before or bare} {after}".strip(), values, True)
    return [axis] if axis else []


def fitting_axis(axes: Sequence[Axis], in_frequency: bool, cells: int) -> Axis | None:
    """The axis of profiles of this length, or of the frequency samples that they come from."""
    fitting = [a for a in axes if a.is_frequency == in_frequency and a.length in (None, cells)]
    if fitting and not any(axis.even for axis in fitting):
        cause = f"{fitting[0].name} does not step evenly, so interpolate it for an inverse FFT"
        rounded = "even-steps; if its values were only rounded"
        raise OptionError(cause, rounded, "values complex; to use it as it is")
    known = [axis for axis in fitting if axis.even and np.isfinite(axis.step)]
    return max(known, key=lambda axis: axis.length or 0, default=None)
