"""The named arrays of a MATLAB, NumPy or HDF5 file, read only as far as they are needed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np

from echosphere.arrays import Array
from echosphere.files.tables.names import NUMBER, series_of
from echosphere.limits import MIN_CELLS

Index = tuple[slice, ...]

MATLAB_OBJECT = "a MATLAB object"
BROKEN_LINK = "a link to something missing"

_MOST_LISTED = 24
_MOST_ELEMENTS_NAMED = 1_000


@dataclass(frozen=True)
class Variable:
    """`kind` is "real", "complex" or "text", or else says why there is no `fetch`.

    `either_way` marks an array from MATLAB, whose users keep profiles in rows and columns alike.
    `is_half` marks half of a complex variable that is listed too. `polar` is as for a `Table`.
    With several `channels` the shapes are those of one, and the values have a further, last axis.
    """

    name: str
    stored_shape: tuple[int, ...]
    kind: str
    fetch: Callable[[Index], Array] | None = None
    either_way: bool = False
    unit: str = ""
    is_half: bool = False
    polar: str = ""
    channels: int = 1

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape without its axes of length one."""
        return tuple(length for length in self.stored_shape if length != 1)

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("real", "complex")

    @property
    def title(self) -> str:
        """The name without the structs or groups around it, and with its unit."""
        return f"{self.name.rpartition('.')[2]} {self.unit}".strip()

    def whole(self) -> Array:
        assert self.fetch is not None
        return self.fetch((slice(None),) * len(self.stored_shape)).reshape(self._fetched)

    def part(self, axis: int, start: int, stop: int) -> Array:
        """From `start` to `stop` along an axis of `shape`."""
        assert self.fetch is not None
        index = [slice(None)] * len(self.stored_shape)
        if self.shape:
            along = [n for n, length in enumerate(self.stored_shape) if length != 1][axis]
            index[along] = slice(start, min(stop, self.shape[axis]))
        return self.fetch(tuple(index)).reshape(*self.shape[:axis], -1, *self._fetched[axis + 1 :])

    @property
    def _fetched(self) -> tuple[int, ...]:
        return (*self.shape, self.channels) if self.channels > 1 else self.shape

    def __str__(self) -> str:
        size = " × ".join(map(str, self.shape)) or "1"
        return f"{self.name} ({size}, {self.kind})" if self.fetch else f"{self.name} ({self.kind})"


def listing(variables: list[Variable]) -> str:
    shown = sorted(variables, key=lambda variable: -prod(variable.shape))[:_MOST_LISTED]
    more = len(variables) - len(shown)
    return (", ".join(map(str, shown)) or "nothing") + (f" and {more} more" if more else "")


def kind_of(dtype: np.dtype[np.generic]) -> str | None:
    kinds = {"real": "biuf", "complex": "c", "text": "SUT"}
    return next((kind for kind, codes in kinds.items() if dtype.kind in codes), None)


def decoded(values: Array) -> Array:
    """Text as unpadded str, and anything else as it is."""
    if values.dtype.kind == "T":
        values = np.array(values.tolist(), str)
    if values.dtype.kind == "S":
        values = np.strings.decode(values, "utf-8")
    return np.asarray(np.strings.strip(values)) if values.dtype.kind == "U" else values


def unpack(name: str, values: Array, either_way: bool = False) -> Iterator[Variable]:
    """The plain arrays in a loaded array, which may be a struct or a cell array."""
    if _is_object(values):
        yield Variable(name, (), MATLAB_OBJECT)
    elif values.dtype.names:
        yield from unpack_fields(name, {key: values[key] for key in values.dtype.names}, either_way)
    elif values.dtype == object:
        yield from _unpack_cells(name, [np.asarray(cell) for cell in values.ravel("F")], either_way)
    elif kind := kind_of(values.dtype):
        plain = decoded(values)
        yield Variable(name, plain.shape, kind, lambda index: np.asarray(plain[index]), either_way)
    else:
        yield Variable(name, (), f"{values.dtype}, which cannot be read")


def _is_object(values: Array) -> bool:
    """Whether it is a Python object, or what SciPy leaves of a MATLAB one."""
    fields = values.dtype.names or ()
    if values.dtype == object and values.ndim == 0:
        return not isinstance(values.item(), np.ndarray)
    return fields == ("s0", "s1", "s2", "arr") or "_Class" in fields


def unpack_fields(name: str, fields: Mapping[str, Array], either_way: bool) -> Iterator[Variable]:
    """A struct's or a table's fields. Columns such as cell_0 to cell_255 make one matrix."""
    left, names = dict(fields), list(fields)
    plain = [
        n for n, key in enumerate(names) if left[key].dtype.kind in "iufc" and left[key].ndim == 1
    ]
    for places in series_of(names, plain).values():
        if len(places) >= MIN_CELLS:
            stem = NUMBER.sub("", names[places[0]]).strip("_ ") or "profiles"
            matrix = np.stack([left.pop(names[place]) for place in places], axis=1)
            yield from unpack(f"{name}.{stem}".lstrip("."), matrix)
    for key, values in left.items():
        yield from unpack(f"{name}.{key}".lstrip("."), values, either_way)


def _unpack_cells(name: str, cells: list[Array], either_way: bool) -> Iterator[Variable]:
    if cells and all(map(_is_object, cells)):
        yield Variable(name, (), MATLAB_OBJECT)
    elif len(cells) == 1:
        yield from unpack(name, cells[0], either_way)
    elif all(cell.dtype.kind in "SUT" and cell.size <= 1 for cell in cells):
        yield from unpack(name, np.array([decoded(c).item() if c.size else "" for c in cells]))
    elif all(kind_of(c.dtype) and c.squeeze().ndim <= 1 and c.size == cells[0].size for c in cells):
        yield from unpack(name, np.stack([cell.ravel() for cell in cells]))
    elif len(cells) <= _MOST_ELEMENTS_NAMED:
        for number, cell in enumerate(cells, 1):
            yield from unpack(f"{name}.{number}", cell, either_way)
    else:
        yield Variable(name, (), f"{len(cells):,} cells of unequal size")
