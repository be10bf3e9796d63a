"""Sketches: a profile's coordinates on a few principal axes."""

import numpy as np

from echosphere.arrays import Float32s
from echosphere.kernels.alignment import LANES, aligned_zeros, padded
from echosphere.kernels.jit import compiled, inlined
from echosphere.kernels.simd import Pointer, add, from_bits, load, multiply_add, splat, store
from echosphere.recognition.search.distance import row_of, start_of
from echosphere.recognition.search.packing import (
    BLOCK_LENGTH,
    PAIRS,
    SKETCH_SIZE,
    SKETCH_UNIT,
    check_layout,
)

# The half norm of an empty lane, which keeps it off every shortlist.
FAR = 1e30


@inlined
def sketch(row: Pointer, floor: np.float32, cells: int, axes: Float32s, into: Pointer) -> float:
    """Write the packed coordinates of the floored unit `row`. Returns half their squared norm.

    `into` needs room for SKETCH_SIZE values.
    """
    basis = start_of(axes)
    low = high = next_low = next_high = splat(0)
    squares = np.float32(0)
    for cell in range(cells):
        squares += (row[cell] if row[cell] > floor else floor) ** 2
    # Two cells a turn give four independent sums. The axes are zero in the padding.
    for cell in range(0, cells, 2):
        at = cell * SKETCH_SIZE
        value = splat(row[cell] if row[cell] > floor else floor)
        low = multiply_add(value, load(basis, at), low)
        high = multiply_add(value, load(basis, at + LANES), high)
        value = splat(row[cell + 1] if row[cell + 1] > floor else floor)
        next_low = multiply_add(value, load(basis, at + 2 * LANES), next_low)
        next_high = multiply_add(value, load(basis, at + 3 * LANES), next_high)
    store(into, 0, add(low, next_low))
    store(into, LANES, add(high, next_high))
    scale, norm = SKETCH_UNIT / np.sqrt(squares), 0.0
    for pair in range(PAIRS):
        even, odd = np.rint(scale * into[2 * pair]), np.rint(scale * into[2 * pair + 1])
        into[pair] = from_bits(int(odd) << 16 | int(even) & 0xFFFF)
        norm += even * even + odd * odd
    return norm / 2


def sketch_blocks(
    features: Float32s, floors: Float32s, cells: int, axes: Float32s, first_lane: int
) -> Float32s:
    """A frame's sketches at each noise level, in the layout that the shortlist scans."""
    check_layout(padded(cells), features)
    blocks = aligned_zeros((len(floors), -(-len(features) // LANES), BLOCK_LENGTH))
    work = np.empty(SKETCH_SIZE, np.float32)
    _fill(features, floors, cells, axes, first_lane, work, blocks)
    return blocks


@compiled
def _fill(
    features: Float32s,
    floors: Float32s,
    cells: int,
    axes: Float32s,
    first_lane: int,
    work: Float32s,
    blocks: Float32s,
) -> None:
    for level in range(len(floors)):
        for slot in range(blocks.shape[1] * LANES):
            block, lane = slot // LANES, (slot + first_lane) % LANES
            half_norm = FAR
            if slot < len(features):
                row = row_of(features, slot)
                half_norm = sketch(row, floors[level], cells, axes, start_of(work))
                for pair in range(PAIRS):
                    blocks[level, block, (1 + pair) * LANES + lane] = work[pair]
            blocks[level, block, lane] = half_norm
