"""How classes are laid out for the compiled loops. Addresses are taken here and nowhere else.

A frame's templates never change, and a class lists their addresses beside its sketches. An update
therefore writes one frame, one class's lists and a small table, while readers go on with the old.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.kernels.alignment import LANES, aligned_zeros, padded
from echosphere.recognition.constants import CLASS_SCATTER, FRAME_SCATTER
from echosphere.recognition.spaces.profiles.sketches import HALF, SKETCH_LENGTH, SQUARES
from echosphere.recognition.spaces.profiles.templates import Shaping
from echosphere.recognition.spaces.space import TemplateFacts, Templates

FAR = 1e30  # the distance to what is not there

CLASS = np.dtype(
    [
        ("size", np.int64),  # in templates
        ("level", np.int64),  # of the noise in the class's own samples
        ("sketches", np.int64),  # address of (levels, 2, blocks, HALF, LANES): a template a lane
        ("templates", np.int64),  # address of (levels, size) addresses
        ("aspects", np.int64),  # address of float32, in whole vectors
        ("scatters", np.int64),  # the same
    ]
)


class Index(NamedTuple):
    classes: Array  # of CLASS
    cleanest: int  # of their levels
    noisiest: int
    axes: Float32s
    shaping: Shaping
    soft_share: float
    tolerance: float  # of a hint, in degrees
    exhaustive: bool


class PackedClass(NamedTuple):
    row: tuple[int, ...]  # the fields of CLASS
    arrays: tuple[object, ...]  # all that the row points at, kept alive here


def pack_class(frames: Sequence[Templates], facts: TemplateFacts, level: int) -> PackedClass:
    aspects = facts.aspects
    scatters = CLASS_SCATTER * facts.class_scatters + FRAME_SCATTER * facts.frame_scatters
    (levels, _, length), count = frames[0].points.shape, len(aspects)
    sizes = np.array([frame.points.shape[1] for frame in frames])
    firsts = np.array([_address(frame.points, np.float32) for frame in frames])
    firsts = firsts + 4 * length * (np.arange(levels)[:, None] * sizes - sizes.cumsum() + sizes)
    addresses = np.ascontiguousarray(firsts.repeat(sizes, axis=1) + 4 * length * np.arange(count))
    empty = np.zeros((levels, padded(count) - count, SKETCH_LENGTH), np.float32)
    empty[..., SQUARES::HALF] = FAR
    rows = np.concatenate([*(frame.sketches for frame in frames), empty], axis=1)
    sketches = aligned_zeros((levels, 2, rows.shape[1] // LANES, HALF, LANES))
    sketches[:] = rows.reshape(levels, -1, LANES, 2, HALF).transpose(0, 3, 1, 4, 2)
    aspects = np.concatenate([aspects, empty[0, :, 0]])
    places = _address(sketches, np.float32), _address(addresses, np.int64)
    row = count, level, *places, _address(aspects, np.float32), _address(scatters, np.float32)
    return PackedClass(row, (sketches, addresses, aspects, scatters, frames))


def _address(array: Array, dtype: type) -> int:
    if array.dtype != dtype or not array.flags.c_contiguous:
        raise TypeError(f"the loops read this array as C-ordered {dtype.__name__}")
    return int(array.ctypes.data)
