"""Profiles cut down to what a screen can show."""

from collections import Counter
from typing import Any

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.profiles.preprocess import preprocess

FLOOR_DB = -40.0


def decibels(magnitudes: Array, most_cells: int) -> Float32s:
    """Rows in dB below their peaks. Cells are merged by their largest, so that no peak is lost."""
    cells = magnitudes.shape[-1]
    merged = np.maximum.reduceat(magnitudes, np.arange(0, cells, -(-cells // most_cells)), axis=-1)
    relative = merged / merged.max(axis=-1, keepdims=True)
    levels: Float32s = 20 * np.log10(np.maximum(relative, 10 ** (FLOOR_DB / 20)))
    return levels


def centred(profiles: Array) -> Float32s:
    """Magnitudes without the range shift, which would scatter a track across the screen."""
    return preprocess(profiles.astype(np.float32), power=1.0)


def outline(profile: Array, most_cells: int) -> list[float]:
    return rounded(decibels(centred(profile)[0], most_cells))


def rounded(levels: Array) -> list[float]:
    return levels.astype(float).round(1).tolist()  # type: ignore[no-any-return]


def most_common(values: Array) -> list[Any]:
    return [value for value, _ in Counter(values.tolist()).most_common()]
