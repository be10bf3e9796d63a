"""How a bank is laid out for the compiled loops. Addresses are taken here and nowhere else.

A frame's templates never change, and a class lists their addresses beside its sketches. An update
therefore writes one frame, one class's lists and a small table, while readers go on with the old.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int64s
from echosphere.kernels.alignment import LANES, aligned_zeros, padded
from echosphere.recognition.search.sketches import HALF, SKETCH_LENGTH, SQUARES, sketches_of

# Columns of the class table.
SIZE = 0  # templates
SKETCHES = 1  # address of (levels, 2, blocks, HALF, LANES): one template in each lane
TEMPLATES = 2  # address of (levels, SIZE) addresses
ASPECTS = 3  # address of float32, in whole vectors
WEIGHTS = 4  # address of float32
SCATTERS = 5  # address of float32: how much looser than the class's usual each one's frame is
LEVEL = 6  # of the noise in the class's own samples

_MOST_SCATTER = 1.0  # a frame of near copies or of strays says nothing of new echoes
FAR = 1e30  # the distance to what is not there


class PackedFrame(NamedTuple):
    templates: Float32s  # (levels, templates, template length)
    addresses: Int64s  # (levels, templates)
    sketches: Float32s  # (levels, templates, SKETCH_LENGTH)
    aspects: Float32s
    weights: Float32s
    scatter: float  # the usual log distance between neighbouring templates, or NaN


class PackedClass(NamedTuple):
    row: tuple[int, ...]  # of the class table
    arrays: tuple[object, ...]  # all that the row points at, kept alive here


def pack_frame(
    templates: Float32s, axes: Float32s, aspects: Float32s, weights: Float32s, scatter: float
) -> PackedFrame:
    levels, count, length = templates.shape
    offsets = np.arange(levels * count).reshape(levels, count) * (4 * length)
    addresses = _address(templates, np.float32) + offsets
    return PackedFrame(
        templates, addresses, sketches_of(templates, axes), aspects, weights, scatter
    )


def pack_class(frames: Sequence[PackedFrame], level: int) -> PackedClass:
    _, places, parts, degrees, shares, logs = zip(*frames, strict=True)
    addresses, weights = np.concatenate(places, axis=1), np.concatenate(shares)
    levels, count = addresses.shape
    empty = np.zeros((levels, padded(count) - count, SKETCH_LENGTH), np.float32)
    empty[..., SQUARES::HALF] = FAR
    rows = np.concatenate([*parts, empty], axis=1).reshape(levels, -1, LANES, 2, HALF)
    sketches = aligned_zeros((levels, 2, rows.shape[1], HALF, LANES))
    sketches[:] = rows.transpose(0, 3, 1, 4, 2)
    aspects = np.concatenate([*degrees, empty[0, :, 0]])
    scatters = np.repeat(np.array(logs, np.float32), list(map(len, shares)))
    known = scatters[~np.isnan(scatters)]
    scatters = np.where(np.isnan(scatters), 0, scatters - known.sum() / max(len(known), 1))
    scatters = scatters.clip(-_MOST_SCATTER, _MOST_SCATTER)
    row = (
        count,
        _address(sketches, np.float32),
        _address(addresses, np.int64),
        _address(aspects, np.float32),
        _address(weights, np.float32),
        _address(scatters, np.float32),
        level,
    )
    return PackedClass(row, (sketches, addresses, aspects, weights, scatters, frames))


def _address(array: Array, dtype: type) -> int:
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"the loops read this array as C-ordered {dtype.__name__}")
    return int(array.ctypes.data)
