"""How frames are laid out for the compiled loops.

A frame's arrays never change, and a bank is a table of their addresses. An update therefore
writes one new frame and a new table, while readers go on with the old ones.
"""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s, Float64s, Int64s
from echosphere.kernels.alignment import LANES
from echosphere.recognition.settings import MAX_FRAME_CAPACITY

# Columns of the layout: the addresses of (size, width) features, of (levels, blocks) sketch blocks
# and of (size, TERMS_EACH) terms, then the number of samples and the lane of the first.
FEATURES, SKETCHES, TERMS, SIZE, FIRST_LANE = range(5)

# Columns of the frame table.
MIDDLE_ASPECT = 0
HALF_SPAN = 1  # degrees to each side of the middle; 180 if any aspect is unknown
CENTRE_NORM = 2  # ‖a‖ of the sphere's centre a in feature space
RADIUS_SQUARED = 3

WEIGHT = 0  # αᵢ / ‖a‖
REACH = 1  # Σⱼ αⱼ·k(xᵢ, xⱼ) / ‖a‖: the sample's own cosine to the centre
ASPECT = 2
TERMS_EACH = 3

# A block holds 16 samples, one in each lane: half their squared norms as float32, then each
# pair of coordinates as two int16. Its length is counted in float32 places.
SKETCH_SIZE = 2 * LANES  # fixed: `sketch` holds it in two vectors
PAIRS = SKETCH_SIZE // 2
BLOCK_LENGTH = LANES + PAIRS * LANES
SKETCH_UNIT = 32_000

# A sample's place is frame × PLACES + slot.
PLACES = MAX_FRAME_CAPACITY
NOWHERE = -1


class Packed(NamedTuple):
    layout: Int64s  # a row for each frame, class by class
    table: Float64s  # in the same order
    starts: Int64s  # each class's first row in the table, and the end
    axes: Float32s
    floors: Float32s  # of the sketch levels
    cells: int
    stride: int
    gamma: float
    power: float


def check_layout(width: int, *arrays: Float32s) -> None:
    """Refuse arrays that a pointer would misread. Their rows must hold `width` values or more."""
    for array in arrays:
        if array.dtype != np.float32 or not array.flags.c_contiguous or array.shape[-1] < width:
            raise TypeError(f"the search needs C-ordered float32 rows of {width} values or more")


def layout_of(features: Float32s, sketches: Float32s, terms: Float32s, first_lane: int) -> Int64s:
    """A frame's row of `Packed.layout`. The frame must keep the three arrays alive."""
    check_layout(TERMS_EACH, features, sketches, terms)
    addresses = [array.ctypes.data for array in (features, sketches, terms)]
    return np.array([*addresses, len(features), first_lane], np.int64)
