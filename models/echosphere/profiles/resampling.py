"""Bring magnitudes to another cell size and another window length."""

from functools import lru_cache

import numpy as np

from echosphere.arrays import Float32s, Int32s
from echosphere.kernels.jit import compiled
from echosphere.profiles.checks import by_channel, read_only
from echosphere.profiles.gaps import fill_gap

_LOBES = 3  # of the Lanczos kernel
# Ringing beside a strong scatterer must not dig a hole, which would read as a missing cell.
_LEAST_SHARE = 0.5


def resample(magnitudes: Float32s, cells: int) -> Float32s:
    """The same circular window in `cells` cells. Cell 0 stays where it is.

    Detail that the new cells cannot hold is averaged, not dropped.

    >>> resample(np.float32([[1, 1, 1, 1, 1, 1]]), 4).round(3).tolist()
    [[1.0, 1.0, 1.0, 1.0]]
    """
    if cells == (old := magnitudes.shape[-1]):
        return magnitudes
    result = np.empty((*magnitudes.shape[:-1], cells), np.float32)
    _filter(read_only(magnitudes.reshape(-1, old)), *_taps(old, cells), result.reshape(-1, cells))
    return result


def fit_window(magnitudes: Float32s, cells: int) -> Float32s:
    """`cells` cells around the strongest stretch of each row, padded with its background.

    All the channels of an echo are cut alike.

    >>> fit_window(np.float32([[1, 1, 9, 1, 1]]), 7).tolist()
    [[1.0, 1.0, 1.0, 9.0, 1.0, 1.0, 1.0]]
    """
    if cells == magnitudes.shape[-1]:
        return magnitudes
    result = np.zeros((*magnitudes.shape[:-1], cells), np.float32)
    _fit_window(read_only(by_channel(magnitudes)), by_channel(result))
    return result


@lru_cache(maxsize=8)
def _taps(old: int, new: int) -> tuple[Int32s, Float32s]:
    """For each new cell, the first old cell that it draws on, and the weights from there on."""
    width = max(old / new, 1.0)
    centres = np.arange(new) * (old / new)
    firsts = np.floor(centres - _LOBES * width) + 1
    apart = (firsts[:, None] + np.arange(np.ceil(2 * _LOBES * width)) - centres[:, None]) / width
    weights = np.sinc(apart) * np.sinc(apart / _LOBES) * (np.abs(apart) < _LOBES)
    weights /= weights.sum(axis=1, keepdims=True)
    return (firsts % old).astype(np.int32), weights.astype(np.float32)


@compiled
def _filter(values: Float32s, firsts: Int32s, weights: Float32s, result: Float32s) -> None:
    old, taps = values.shape[1], weights.shape[1]
    # Square roots, as the weak cells carry much of a target's shape and would drown in ringing.
    roots = np.empty(old + taps, np.float32)
    for row in range(len(values)):
        for cell in range(old):
            roots[cell] = np.sqrt(abs(values[row, cell]))
        for cell in range(taps):
            roots[old + cell] = roots[cell]
        for cell in range(len(firsts)):
            first, root = np.uint64(firsts[cell]), np.float32(0)
            for tap in range(taps):
                root += weights[cell, tap] * roots[first + np.uint64(tap)]
            middle = firsts[cell] + taps // 2
            root = max(root, np.float32(_LEAST_SHARE) * min(roots[middle - 1], roots[middle]))
            result[row, cell] = min(root * root, np.float32(3e38))


@compiled
def _fit_window(values: Float32s, result: Float32s) -> None:
    (_, channels, old), new = values.shape, result.shape[2]
    kept = min(old, new)
    slope = max(kept // 8, 1)
    # Running sums of running sums give a mean that is flat but for its ends, so that it is highest
    # where it holds the whole target, however quiet that is amidships.
    sums = np.zeros(old + kept + 2)
    for row in range(len(values)):
        cell, running, whole = 0, 0.0, 0.0
        for at in range(old + kept):
            for channel in range(channels):
                running += abs(values[row, channel, cell])
            sums[at + 2], whole = sums[at + 1] + running, running if at < old else whole
            cell = cell + 1 if cell + 1 < old else 0
        first, least = 0, np.inf
        for at in range(old):
            inside = sums[at + kept + 1] - sums[at + kept + 1 - slope] - sums[at + slope] + sums[at]
            # A window that is only padded keeps its own ends, unless the target lies across them.
            outside = (whole - inside / slope) / (2 if old < new and not at else 1)
            first, least = (at, outside) if outside < least else (first, least)
        start = (new - kept) // 2
        for channel in range(channels):
            cell = first
            for at in range(start, start + kept):
                result[row, channel, at] = abs(values[row, channel, cell])
                cell = cell + 1 if cell + 1 < old else 0
            fill_gap(result[row, channel], start + kept, new - kept)
