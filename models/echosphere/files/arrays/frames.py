"""How profiles lie in an array of any number of axes, and which values go with each."""

from collections.abc import Callable, Collection
from functools import partial
from math import prod

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.variables import Variable
from echosphere.files.options import OptionError, flag
from echosphere.files.tables.blocks import MAX_COLUMNS, Request
from echosphere.files.tables.roles import Role, is_one_hot
from echosphere.limits import MAX_CELLS, MAX_CLASSES

# From frames `start` to `stop`, a row for each profile.
Rows = Callable[[int, int], Array]


def matrix_cell_axis(
    matrix: Variable, counts: Collection[int | None], lengths: Collection[int], request: Request
) -> int | None:
    """`counts` are those of the labels and the like, and `lengths` those of the file's axes."""
    shape, options = matrix.shape, request.options
    if request.vectors and len(shape) == 1:
        return int(request.cells == 1 if request.cells else shape[0] in counts)
    if options.profiles_in == "columns" or options.cell_axis in (0, -2) or len(shape) == 1:
        return 0
    by_number = options.label_columns or options.aspect_column or options.track_column
    if options.profiles_in or by_number or options.cell_axis is not None:
        return 1
    signs = [[other in counts for other in shape[::-1]], [cells in lengths for cells in shape]]
    if matrix.either_way:
        longest = MAX_COLUMNS if request.windows else 3 * MAX_CELLS
        signs.append([cells == request.cells and not request.windows for cells in shape])
        signs.append([request.fewest_cells <= cells <= longest for cells in shape])
    return next((sign.index(True) for sign in signs if sum(sign) == 1), None)


def cube_cell_axis(cube: Variable, lengths: Collection[int], request: Request) -> int:
    shape, last, given = cube.shape, len(cube.shape) - 1, request.options.cell_axis
    # Beside channels, axes are numbered as the file stores them.
    stored = cube.stored_shape if cube.channels > 1 else shape
    numbers = [number for number, length in enumerate(stored) if length != 1]
    if given is not None:
        if (number := given + len(stored) * (given < 0)) not in numbers:
            could = f"its cells along one of the axes {numbers}"
            raise InputError(f"{flag(f'cell-axis {given}')}: {cube.name} has {could}")
        return numbers.index(number)
    possible = [axis for axis, length in enumerate(shape) if length >= request.fewest_cells]
    matched = [axis for axis in possible if shape[axis] in (request.cells, *lengths)]
    if len(matched) == 1:
        return matched[0]
    # MATLAB's users put the cells first as often as last.
    is_usual = not cube.either_way and last in possible and shape[last] > max(shape[1:last])
    if is_usual or possible == [last]:
        return last
    choices = [f"cell-axis {numbers[axis]}; for {shape[axis]:,} cells" for axis in possible]
    parts = "values iq; if two values are a real and an imaginary part" * (2 in shape)
    raise OptionError(f"nothing says which axis of {cube} is range", *choices, parts)


class Frames:
    """An array as frames of sweeps, each sweep a profile. A matrix has one sweep to a frame.

    The frames lie along the outer axis: the first, or the last if the cells come first. A cell
    axis past the last makes each value a vector of its own.
    """

    def __init__(self, variable: Variable, cell_axis: int) -> None:
        self._variable, self._step = variable, -1 if cell_axis == 0 else 1
        others = [axis for axis in range(len(variable.shape)) if axis != cell_axis][:: self._step]
        cells = [cell_axis] * (cell_axis < len(variable.shape))
        self._order = (*others, *[-1] * (variable.channels > 1), *cells)
        self._grid = tuple(variable.shape[axis] for axis in others) or (1,)
        self.count, self.sweeps = self._grid[0], prod(self._grid[1:])
        self.echoes, self.cells = prod(self._grid), prod(variable.shape[at] for at in cells)

    def profiles(self, start: int, stop: int) -> Array:
        """A row for each channel of each profile."""
        if self.echoes == 1:
            return self._variable.whole().T.reshape(-1, self.cells)
        frames = self._variable.part(self._order[0], start, stop)
        return frames.transpose(self._order).reshape(-1, self.cells)

    def companion(self, variable: Variable, role: Role) -> Rows | None:
        """None, unless it has a value for all the profiles, or for each frame, sweep or profile."""
        shape, sweeps = variable.shape, self.sweeps
        may_be_one_hot = role == "labels" and variable.is_numeric and len(shape) <= 2
        if shape == (self.count,):
            return partial(self._rows, variable, 0, 1)
        # Labels for each sweep of each frame have the same shape as one-hot ones may have.
        by_frame = sweeps > 1 and may_be_one_hot and shape[:1] == (self.count,)
        if by_frame and is_one_hot(variable.whole()).all():
            return partial(self._rows, variable, 0, 1)
        if shape in ((), self._grid[:: self._step], self._grid[1:][:: self._step]):
            values = variable.whole().T if self._step < 0 else variable.whole()
            grid = np.broadcast_to(values, self._grid)
            return lambda start, stop: grid[start:stop].reshape(-1, 1)
        is_one_hot_size = may_be_one_hot and 1 < prod(shape) // self.echoes <= MAX_CLASSES
        if is_one_hot_size and self.echoes == 1:
            return lambda start, stop: variable.whole().reshape(1, -1)
        if shape == (self.echoes,) or (is_one_hot_size and self.echoes in shape):
            # Square one-hot labels run the way the profiles do.
            axis = self._order[0] if shape == (self.count, self.count) else shape.index(self.echoes)
            return partial(self._rows, variable, axis, sweeps)
        return None

    def _rows(self, variable: Variable, axis: int, per_frame: int, start: int, stop: int) -> Array:
        values = variable.part(axis, start * per_frame, stop * per_frame).swapaxes(0, axis)
        return values.reshape(len(values), -1).repeat(self.sweeps // per_frame, axis=0)
