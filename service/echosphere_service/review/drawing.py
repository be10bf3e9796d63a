"""Profiles cut down to what a screen can show.

Arrays have one row for each echo. A row is a profile, or one profile for each channel.
"""

from collections import Counter
from typing import Any

import numpy as np

from echosphere import Settings
from echosphere.arrays import Array
from echosphere.profiles.preprocess import centred

_FLOOR_DB = -40.0
_TINY = 1e-30


def levels(rows: Array, most_cells: int, settings: Settings, together: bool = False) -> Array:
    """In dB below each row's peak, and centred where the model ignores range.

    Vectors are only scaled to within ±1. Rows that lie over each other already are scaled and
    moved `together`.
    """
    sizes = np.abs(rows)
    peaks = sizes.max(axis=tuple(range(0 if together else 1, rows.ndim)), keepdims=True)
    relative = (rows if settings.vectors else sizes) / np.maximum(peaks, _TINY)
    if settings.slides:
        # The range shift would scatter a track across the screen.
        relative = centred(relative, relative[:1] if together else relative)
    merged = _merged(relative, most_cells)
    if settings.vectors:
        return merged
    return np.asarray(20 * np.log10(np.maximum(merged, 10 ** (_FLOOR_DB / 20))))


def brightness(drawn: Array, settings: Settings) -> Array:
    """`levels` as bytes, from the lowest that there can be to the highest."""
    shares = (drawn + 1) / 2 if settings.vectors else 1 - drawn / _FLOOR_DB
    return np.asarray((255 * shares).round(), np.uint8)


def rounded(drawn: Array) -> list[Any]:
    return drawn.astype(float).round(2).tolist()  # type: ignore[no-any-return]


def most_common(values: Array) -> list[Any]:
    return [value for value, _ in Counter(values.tolist()).most_common()]


def _merged(rows: Array, most_cells: int) -> Array:
    """Cells are merged by the one farthest from zero, so that no peak is lost."""
    starts = np.arange(0, rows.shape[-1], -(-rows.shape[-1] // most_cells))
    high, low = (pick.reduceat(rows, starts, axis=-1) for pick in (np.maximum, np.minimum))
    return np.where(high >= -low, high, low)
