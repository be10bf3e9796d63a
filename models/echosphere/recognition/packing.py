"""How frames are laid out for the compiled loops.

A frame's arrays never change, and a bank is a table of their addresses. An update therefore
writes one new frame and a new table, while readers go on with the old ones.
"""

from typing import NamedTuple

from echosphere.arrays import Float32s, Float64s, Int64s
from echosphere.kernels.simd import LANES
from echosphere.recognition.geometry import SKETCH_SIZE
from echosphere.recognition.settings import MAX_FRAME_CAPACITY

# Columns of the frame table.
FEATURES = 0  # address of (size, width) float32
SKETCHES = 1  # address of (levels, blocks) sketch blocks
TERMS = 2  # address of (size, 3) float32: WEIGHT, REACH, ASPECT
SIZE = 3
FIRST_LANE = 4
MIDDLE_ASPECT = 5
HALF_SPAN = 6  # degrees to each side of the middle; 180 if any aspect is unknown
CENTRE_NORM = 7  # ‖a‖ of the sphere's centre a in feature space
RADIUS_SQUARED = 8
COLUMNS = 9

WEIGHT = 0  # αᵢ / ‖a‖
REACH = 1  # Σⱼ αⱼ·k(xᵢ, xⱼ) / ‖a‖: the sample's own cosine to the centre
ASPECT = 2
TERMS_EACH = 3

# A block holds 16 samples, one in each lane: half their squared norms as float32, then each
# pair of coordinates as two int16. Its length is counted in float32 places.
PAIRS = SKETCH_SIZE // 2
BLOCK_LENGTH = LANES + PAIRS * LANES
SKETCH_UNIT = 32_000

# A sample's place is frame × PLACES + slot.
PLACES = MAX_FRAME_CAPACITY
NOWHERE = -1


class Packed(NamedTuple):
    table: Float64s  # (frames, COLUMNS), class by class
    starts: Int64s  # each class's first row in the table, and the end
    axes: Float32s
    floors: Float32s  # of the sketch levels
    cells: int
    stride: int
    gamma: float
    power: float
