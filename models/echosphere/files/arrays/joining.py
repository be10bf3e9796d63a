"""Arrays that a file keeps in pieces: two parts of complex values, or a variable for each frame."""

from dataclasses import replace
from functools import partial

import numpy as np

from echosphere.arrays import Array
from echosphere.files.arrays.variables import Index, Variable
from echosphere.files.tables.names import NUMBER, SWEEPS, pairs_of, series_of
from echosphere.limits import MIN_CELLS


def with_complex(variables: list[Variable]) -> list[Variable]:
    """The variables, and a complex one for each pair such as `hrrp_re` and `hrrp_im`."""
    found = list(variables)
    names = [variable.name for variable in variables]
    for stem, pair in pairs_of(names).items():
        first, second = variables[pair.first], variables[pair.second]
        if first.kind == second.kind == "real" and first.stored_shape == second.stored_shape:
            found[pair.first] = replace(first, is_half=True)
            found[pair.second] = replace(second, is_half=True)
            name = stem if stem and stem not in names else f"{first.name}+{second.name}"
            polar = pair.polar and f"{first.title} and {second.title}"
            fetch = partial(_joined, first, second)
            found.append(replace(first, name=name, kind="complex", fetch=fetch, polar=polar))
    return found


def _joined(real: Variable, imaginary: Variable, index: Index) -> Array:
    assert real.fetch and imaginary.fetch
    return np.asarray(real.fetch(index) + np.complex64(1j) * imaginary.fetch(index))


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
