"""Arrays of more than two axes, such as frames × sweeps × cells, as one profile to a row."""

from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from math import prod

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.variables import Index, Variable, unpack
from echosphere.files.options import OptionError, ReadOptions, flag
from echosphere.files.tables.names import NUMBER, SWEEPS, series_of
from echosphere.files.tables.roles import is_one_hot
from echosphere.limits import MIN_CELLS


def with_parts_joined(variable: Variable) -> Variable:
    """Complex, if an axis of length two, the last such, holds the real and imaginary parts."""
    stored, fetch = variable.stored_shape, variable.fetch
    is_matrix_of_two_rows = len(variable.shape) == 2 and variable.shape[1] != 2
    if variable.kind != "real" or 2 not in stored or is_matrix_of_two_rows or fetch is None:
        return variable
    axis = len(stored) - 1 - stored[::-1].index(2)

    def joined(index: Index) -> Array:
        real, imaginary = np.split(fetch((*index[:axis], slice(None), *index[axis + 1 :])), 2, axis)
        return np.asarray(real + np.complex64(1j) * imaginary)

    shape = (*stored[:axis], 1, *stored[axis + 1 :])
    return replace(variable, stored_shape=shape, kind="complex", fetch=joined)


def with_series_stacked(variables: list[Variable]) -> list[Variable]:
    """Numbered arrays of one shape, such as frame_0 to frame_99, as one with a further axis."""
    for pattern, places in series_of([variable.name for variable in variables]).items():
        first, *_ = members = [variables[place] for place in places]
        alike = len({(member.stored_shape, member.kind) for member in members}) == 1
        is_long = first.is_numeric and max(first.shape, default=0) >= MIN_CELLS
        if SWEEPS.search(pattern) and alike and is_long and len(members) > 2:
            names = {member.name for member in members}
            others = [variable for variable in variables if variable.name not in names]
            return with_series_stacked([*others, _stacked(members)])
    return variables


def _stacked(members: list[Variable]) -> Variable:
    def fetch(index: Index) -> Array:
        return np.stack([m.fetch(index[1:]) for m in members[index[0]] if m.fetch])

    first = members[0]
    name, shape = NUMBER.sub("N", first.name), (len(members), *first.stored_shape)
    either_way = first.either_way and len(first.shape) > 1
    return replace(first, name=name, stored_shape=shape, fetch=fetch, either_way=either_way)


def cell_axis(cube: Variable, options: ReadOptions, lengths: Collection[int | None]) -> int:
    """`lengths` are those of a model's profiles and of the file's range or frequency axis."""
    shape, last = cube.shape, len(cube.shape) - 1
    if options.cell_axis is not None:
        if not -len(shape) <= options.cell_axis <= last:
            raise InputError(f"{flag(f'cell-axis {options.cell_axis}')}: {cube} has 0 to {last}")
        return options.cell_axis % len(shape)
    possible = [axis for axis, length in enumerate(shape) if length >= MIN_CELLS]
    matched = [axis for axis in possible if shape[axis] in lengths]
    if len(matched) == 1:
        return matched[0]
    # MATLAB's users put the cells first as often as last.
    is_usual = not cube.either_way and last in possible and shape[last] > max(shape[1:last])
    if is_usual or possible == [last]:
        return last
    choices = [f"cell-axis {axis}; for {shape[axis]:,} cells" for axis in possible]
    parts = "values iq; if two values are a real and an imaginary part" * (2 in shape)
    raise OptionError(f"nothing says which axis of {cube} is range", *choices, parts)


class Cube:
    """The frames lie along the outer axis: the first, or the last if the cells come first."""

    def __init__(self, variable: Variable, cells: int) -> None:
        self._variable, self._cells = variable, cells
        others = [axis for axis in range(len(variable.shape)) if axis != cells]
        self._order = others[::-1] if cells == 0 else others
        self._grid = tuple(variable.shape[axis] for axis in self._order)
        self.frames, self.sweeps = self._grid[0], prod(self._grid[1:])
        self._read = lru_cache(1)(self._read_frames)

    def profiles(self) -> Variable:
        shape = (self.frames * self.sweeps, self._variable.shape[self._cells])
        return Variable(self._variable.name, shape, self._variable.kind, self._fetch)

    def companion(self, variable: Variable, is_labels: bool) -> Variable:
        """One value for each profile, from one for each frame, each sweep, or both."""
        shape, step = variable.shape, -1 if self._cells == 0 else 1
        if not variable.fetch or not shape:
            return variable
        per_frame = is_labels and len(shape) == 2 and shape[0] == self.frames
        if shape == (self.frames,) or (per_frame and is_one_hot(variable.whole()).all()):
            values = np.repeat(variable.whole(), self.sweeps, axis=0)
        elif shape in (self._grid[::step], self._grid[1:][::step]):
            ordered = variable.whole().T if step < 0 else variable.whole()
            values = np.broadcast_to(ordered, self._grid).ravel()
        else:
            return variable
        return replace(next(unpack(variable.name, values)), unit=variable.unit)

    def _fetch(self, index: Index) -> Array:
        start, stop, _ = index[0].indices(self.frames * self.sweeps)
        first = start // self.sweeps
        rows = self._read(first, -(-stop // self.sweeps))
        return rows[start - first * self.sweeps : stop - first * self.sweeps]

    def _read_frames(self, start: int, stop: int) -> Array:
        shape, outer = self._variable.shape, self._order[0]
        axes = [outer, *(axis for axis in range(len(shape)) if axis != outer)]
        frames = self._variable.rows(self.frames, start, stop, outer)
        frames = frames.reshape(-1, *(shape[axis] for axis in axes[1:]))
        ordered = frames.transpose([axes.index(axis) for axis in (*self._order, self._cells)])
        return ordered.reshape(-1, shape[self._cells])
