"""A shape is features raised to a noise floor, centred in range and less their mean.

A template is a shape in one byte a cell, wrapped around at both ends so that each shift is a plain
offset. Its row of float32 holds LOW, STEP and SQUARES, and then the bytes.
"""

from typing import NamedTuple

import numpy as np

from echosphere.arrays import Float32s
from echosphere.kernels.alignment import LANES, padded
from echosphere.kernels.jit import as_int, compiled, inlined, lean
from echosphere.profiles.steps import largest, turns_of, unroll
from echosphere.recognition.constants import CLEANEST_DB, LEVEL_STEP_DB
from echosphere.recognition.search.features import Recipe, compressed

_F = np.float32
LOW, STEP, SQUARES = range(3)  # a cell's value is LOW + STEP × its byte
_HEAD = 4
MARGIN = 8  # cells repeated at each end, which is more than any shift
FIRST_BYTE = 4 * _HEAD + MARGIN
FLOOR, CENTRE_ABOVE = range(2)


class Shaping(NamedTuple):
    levels: Float32s  # (levels, 2): FLOOR and CENTRE_ABOVE, as features
    turns: Float32s


def shaping_of(recipe: Recipe, levels: int) -> Shaping:
    noises, constants = 10 ** ((LEVEL_STEP_DB * np.arange(levels) - CLEANEST_DB) / 10), recipe[-1]
    floors = constants.floor_over_noise * noises + constants.pedestal
    powers = np.column_stack([floors, floors / 2 + constants.centre_above])
    values = [compressed(power, recipe.exponent) for power in powers.ravel().tolist()]
    return Shaping(np.array(values, np.float32).reshape(-1, 2), turns_of(recipe.length))


@compiled
def level_of(snr_db: float) -> int:
    """The nearest noise level. It may lie past the last that a model keeps."""
    return max(int(np.rint((CLEANEST_DB - snr_db) / LEVEL_STEP_DB)), 0)


@lean
def centre_of(features: Float32s, shaping: Shaping, level: int) -> float:
    """The circular centroid of what stands above the noise."""
    across, along, above = _F(0), _F(0), shaping.levels[level, CENTRE_ABOVE]
    for cell in range(len(features)):
        weight = features[cell] - above if features[cell] > above else _F(0)
        along += weight * weight * shaping.turns[0, cell]
        across += weight * weight * shaping.turns[1, cell]
    return float(np.arctan2(across, along) * (len(features) / (2 * np.pi)))


@lean
def parabola(part: float) -> tuple[np.float32, np.float32, np.float32]:
    """The weights of three cells that give the value at `part` of a cell past the middle one."""
    return _F(part * (part - 1) / 2), _F(1 - part * part), _F(part * (part + 1) / 2)


@lean
def set_shape(features: Float32s, shaping: Shaping, level: int, wrapped: Float32s) -> float:
    """Write the shape between the margins of `wrapped`, fill those, and give its squared norm.

    A shape is whole vectors long, so a few cells at the far side from the target may come twice.
    """
    shape, floor = wrapped[MARGIN:-MARGIN], shaping.levels[level, FLOOR]
    centre, wider = centre_of(features, shaping, level), wrapped[MARGIN : 2 - MARGIN]
    unroll(features, int(np.rint(centre)) - len(shape) // 2 - 1, wider)
    for cell in range(len(wider)):
        wider[cell] = wider[cell] if wider[cell] > floor else floor
    before, middle, after = parabola(centre - np.rint(centre))
    summed = squares = _F(0)
    for cell in range(len(shape)):
        wider[cell] = before * wider[cell] + middle * wider[cell + 1] + after * wider[cell + 2]
        summed += wider[cell]
    mean = summed / _F(len(shape))
    for cell in range(len(shape)):
        shape[cell] -= mean
        squares += shape[cell] * shape[cell]
    for cell in range(MARGIN):
        wrapped[cell], wrapped[len(shape) + MARGIN + cell] = wrapped[len(shape) + cell], shape[cell]
    return float(squares)


def templates_of(features: Float32s, shaping: Shaping, levels: range) -> Float32s:
    """(levels, rows of `features`, template length)"""
    length = _HEAD + (padded(features.shape[1]) + 2 * MARGIN) // 4
    templates = np.zeros((len(levels), len(features), length), np.float32)
    _encode(features, shaping, levels.start, templates, templates.view(np.uint8))
    return templates


def shapes_in(templates: Float32s) -> Float32s:
    values = templates.view(np.uint8)[..., FIRST_BYTE:-MARGIN]
    return np.asarray(templates[..., LOW, None] + templates[..., STEP, None] * values)


@lean
def width_of(templates: Float32s) -> int:
    return int(4 * (templates.shape[-1] - _HEAD) - 2 * MARGIN)


@inlined
def shape_room(width: int) -> Float32s:
    """Room for a wrapped shape that starts on a cache line, as a load across two costs double."""
    room = np.empty(width + 2 * MARGIN + LANES, np.float32)
    first = -(np.int64(room.ctypes.data) // 4 + MARGIN) % LANES
    return room[first : first + width + 2 * MARGIN]


@compiled
def _encode(
    features: Float32s, shaping: Shaping, first_level: int, templates: Float32s, values: Float32s
) -> None:
    width = width_of(templates)
    wrapped = shape_room(width)
    for row in range(len(features)):
        for level in range(len(templates)):
            set_shape(features[row], shaping, first_level + level, wrapped)
            top = largest(wrapped)
            for cell in range(len(wrapped)):
                wrapped[cell] = top - wrapped[cell]
            depth, own = largest(wrapped), values[level, row, FIRST_BYTE - MARGIN :]
            scale = _F(255) / max(depth, _F(1e-9))
            for cell in range(len(wrapped)):
                own[cell] = np.uint8(np.int32((depth - wrapped[cell]) * scale + _F(0.5)))
            summed = squares = 0
            for value in own[MARGIN : MARGIN + width]:
                summed, squares = summed + as_int(value), squares + as_int(value) * as_int(value)
            template = templates[level, row]
            template[STEP], template[LOW] = 1 / scale, -summed / width / scale
            template[SQUARES] = (squares - summed * summed / width) / scale**2
