"""Signs that numbers are not what they would be taken for. Each stops, and names the option."""

from collections.abc import Callable
from itertools import groupby, takewhile

import numpy as np

from echosphere.arrays import Array
from echosphere.files.options import OptionError, flag
from echosphere.files.tables.axes import steps_evenly
from echosphere.files.tables.roles import is_whole
from echosphere.limits import MIN_CELLS

_ROWS_FOR_EVIDENCE = 3
_MOST_OTHER_COLUMNS = 8
# No cell stands 80 dB above all the others in every echo, but a clock reading does.
_OUT_OF_SCALE = 1e4
_ROWS_EXAMINED = 64
_NARROW = 32
_COLUMNS_EXAMINED = 4_096
# A target is a few peaks in range and spread out in frequency. Noise is alike in both.
_SHARPER = 1.2
# The correlation of neighbouring cells from which they count as oversampled.
_OVERSAMPLED = 0.9


def spans(columns: list[int]) -> str:
    """Columns as an option takes them, such as `0,4-9`."""
    runs = [[c for _, c in run] for _, run in groupby(enumerate(columns), lambda p: p[1] - p[0])]
    return ",".join(f"{r[0]}-{r[-1]}" if len(r) > 3 else ",".join(map(str, r)) for r in runs)


def refuse_other_columns(sample: Array, cells: list[int]) -> None:
    """A time, counter or label at either end of the cells would pass for a scatterer."""
    if len(cells) <= MIN_CELLS:
        return
    sample = sample[:_ROWS_EXAMINED].astype(np.result_type(sample, np.float64))
    edge = min(_MOST_OTHER_COLUMNS, len(cells) // 4)
    inner = sample[:, cells[edge : -edge : max(1, len(cells) // 64)]]
    levels = np.abs(inner)
    enough, fractions = len(sample) >= _ROWS_FOR_EVIDENCE, not is_whole(inner).all()
    # Noiseless cells can drift steadily too, but then so do many of the others.
    can_drift = len(sample) < MIN_CELLS or _is_steady(inner).mean() > 0.05

    def is_counter(values: Array) -> bool:
        stands_out = fractions or 10 * abs(values).max() < levels.min()
        return bool(enough and stands_out and is_whole(values).all())

    def is_clock(values: Array) -> bool:
        huge = abs(values).min() > _OUT_OF_SCALE * levels.max() > 0
        return bool(huge or (not can_drift and _is_steady(values)))

    def at_ends(test: Callable[[Array], bool]) -> list[int]:
        ends = [list(takewhile(lambda c: test(sample[:, c]), way)) for way in (cells, cells[::-1])]
        found = [end for end in ends if len(end) < len(cells) and sample[:, end].any()]
        return sorted({column for end in found for column in end})

    if not (suspects := at_ends(lambda values: is_counter(values) or is_clock(values))):
        return
    named, several = spans(suspects), len(suspects) > 1
    sign, remedy = "labels or a counter, with only whole numbers", f"label-columns {named}"
    if several and np.isin(sample[:, suspects], (0, 1)).all():
        sign = "one-hot labels"
    elif several:
        sign, remedy = "times, counters, aspects or labels", "label-columns N"
    elif is_clock(sample[:, suspects[0]]):
        how = " in even steps" * steps_evenly(sample[:, suspects[0]])
        sign, remedy = f"a time, a counter, an aspect or an axis{how}", f"aspect-column {named}"
    cause = f"column{'s' * several} {named} look{'s' * (not several)} like {sign}"
    axis = f"For an axis beside profiles, add {flag('profiles-in columns')} and {flag('header')}"
    raise OptionError(
        cause, f"skip-columns {named}", remedy, "skip-columns none; for cells", then=axis
    )


def _is_steady(values: Array) -> Array:
    """For each column, whether it moves often, and only one way."""
    steps = np.diff(values.real, axis=0)
    one_way = (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    return np.asarray(one_way & (np.count_nonzero(steps, axis=0) >= MIN_CELLS - 1))


def refuse_profiles_in_columns(profiles: Array) -> None:
    """Stop if rows, which nothing but custom says are the profiles, look like range cells.

    Along range, the mean level rises and falls smoothly over the target, and each profile has
    peaks. From echo to echo the mean level is steady, or else jumps about with the gain.
    """
    rows, width = profiles.shape
    magnitudes = np.abs(profiles[:, :_COLUMNS_EXAMINED])
    if rows < 2 * MIN_CELLS or not np.isfinite(magnitudes).all() or not magnitudes.any():
        return
    levels = np.log(magnitudes + 0.1 * magnitudes.mean(dtype=np.float64))
    levels -= levels.mean()
    down, across = levels.mean(axis=1), levels.mean(axis=0)
    smooth_down, smooth_across = (np.mean(mean[1:] * mean[:-1]) for mean in (down, across))
    if width < _NARROW and rows > 2 * width:
        suspect = down.var() > max(2 * across.var(), 0.3 * levels.var())
    else:
        peaks_down, peaks_across = (np.mean(levels.max(a) - levels.mean(a)) for a in (0, 1))
        shaped = smooth_down > max(5 * smooth_across, 0.6 * down.var(), 0.1 * levels.var())
        suspect = shaped and peaks_down > peaks_across
    if suspect:
        cause = f"its {width:,} columns look more like profiles than its rows do"
        raise OptionError(cause, "profiles-in columns", f"profiles-in rows; for {width:,} cells")


def sharpening(sample: Array) -> int:
    """1 if complex rows are like a target's spectrum, -1 if like its profile, and else 0."""
    rows = sample[: 2 * _ROWS_EXAMINED].astype(np.complex128)
    if not len(rows := rows[np.isfinite(rows).all(axis=1) & rows.any(axis=1)]):
        return 0
    rows /= np.abs(rows).max(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    power, transformed = np.abs(rows) ** 2, np.abs(np.fft.ifft(rows, norm="ortho")) ** 2
    before, after = (np.median((each**2).sum(axis=1)) for each in (power, transformed))
    if after <= _SHARPER * before:
        return -int(before > _SHARPER * after)
    # The transform sharpens oversampled cells too. But their power is gathered where the target
    # is, while a spectrum's fills the band, whose outermost eighths a taper may empty.
    neighbours = (rows[:, 1:] * rows[:, :-1].conj()).sum(axis=1)
    eighths = np.array([part.mean() for part in np.array_split(power.mean(axis=0), 8)])
    eighths /= eighths.sum()
    is_spread = eighths[1:-1].min() > 0.015 and 0.25 < eighths[:4].sum() < 0.75
    rises = np.diff(eighths) > 0
    is_hump = rises[0] and np.count_nonzero(np.diff(rises)) == 1
    is_gathered = is_hump and np.abs(eighths - eighths[::-1]).sum() > 0.3
    smoothness = abs(neighbours) if is_gathered else neighbours.real * (not is_spread)
    return int(np.median(smoothness) < _OVERSAMPLED)
