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
    """`step` is in hertz or metres, and NaN if the unit is not known or the steps are uneven.

    `of_cells` says that it can only run along the cells: a target's distance may also step evenly,
    from echo to echo. `of_sweep` marks carrier frequencies that stand in the table itself.
    """

    name: str
    is_frequency: bool
    step: float
    length: int | None = None
    even: bool = True
    of_cells: bool = False
    of_sweep: bool = False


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
    if is_frequency:
        is_carrier = bool(values.min() * (unit or 1) >= LOWEST_CARRIER and np.ptp(values))
        step *= (unit or (1.0 if is_carrier else np.nan)) if even else np.nan
        return Axis(name, True, step, len(values), even, even, is_carrier and in_table)
    # Whole numbers without a unit may just count the cells.
    are_metres = kind == "range" and (values % 1).any() and abs(step) > _FINEST_CELL
    if not even or not (unit or are_metres):
        return None
    return Axis(name, False, step * (unit or 1), len(values), True, values.min() <= abs(step))


def header_axis(names: Sequence[str], title: str) -> list[Axis]:
    """The axis in names of cells such as `0.15`, `r=0.15m` or `9.6 GHz`, headed by `title`."""
    if len(pieces := NUMBER.split(names[0])) != 2 or not NUMBER.search(names[-1]):
        return []
    if not (values := np.array([(numbers_in(name) or [np.nan])[0] for name in names])).any():
        return []
    before, after = pieces
    kind = next((kind for kind in _UNITS if _unit(after, kind)), None)
    bare = "frequency" if values.min() >= LOWEST_CARRIER else "range"
    # A title such as `time` may instead belong to the column below it.
    titled = (
        quantity(title) and not before and (quantity(title) != "delay" or _unit(title, "delay"))
    )
    axis = axis_of(title if titled else f"{kind or before or bare} {after}".strip(), values, True)
    return [axis] if axis else []


def fitting_axis(axes: Sequence[Axis], in_frequency: bool, cells: int) -> Axis | None:
    """The axis of profiles of this length, or of the frequency samples that they come from."""
    fitting = [a for a in axes if a.is_frequency == in_frequency and a.length in (None, cells)]
    if fitting and not any(axis.even for axis in fitting):
        raise OptionError(
            f"{fitting[0].name} does not step evenly, so an inverse FFT would not give a profile. "
            "Interpolate the sweep to even steps first"
        )
    known = [axis for axis in fitting if np.isfinite(axis.step)]
    return max(known, key=lambda axis: axis.length or 0, default=None)


def cell_size(axis: Axis, cells: int) -> float:
    """In metres. An inverse FFT of N steps of Δf has cells of c / (2 N Δf)."""
    return _LIGHT_SPEED / (2 * cells * abs(axis.step)) if axis.is_frequency else abs(axis.step)
