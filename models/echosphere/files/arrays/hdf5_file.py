"""HDF5 files, including those that MATLAB writes with -v7.3."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from math import prod
from pathlib import Path

import h5py
import numpy as np

from echosphere.arrays import Array
from echosphere.files.arrays.variables import (
    BROKEN_LINK,
    MATLAB_OBJECT,
    Index,
    Variable,
    decoded,
    kind_of,
    unpack,
)
from echosphere.files.tables.axes import names_a_step
from echosphere.files.tables.roles import usual_role

_COMPLEX_FIELDS = {("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")}
_CHUNK_CACHE_BYTES = 64 << 20


def hdf5_variables(path: Path, files: ExitStack) -> Iterator[Variable]:
    file = files.enter_context(h5py.File(path, "r", rdcc_nbytes=_CHUNK_CACHE_BYTES))
    return _walk(file, "", {})


def _walk(group: h5py.Group, prefix: str, seen: dict[object, list[Variable]]) -> Iterator[Variable]:
    """Links are followed. A data set under two names keeps one `fetch`, and so counts once."""
    seen[group.id] = []
    yield from _attributes(group, prefix)
    # MATLAB keeps the contents of cells and objects under #refs# and #subsystem#.
    for key in (key for key in group if not key.startswith("#")):
        name, node = prefix + key, group.get(key)
        if node is None:
            link = group.get(key, getlink=True)
            target = getattr(link, "filename", link.path)
            yield Variable(name, (), f"{BROKEN_LINK}, {target}")
        elif _is_object(node) or "MATLAB_sparse" in node.attrs:
            yield Variable(name, (), MATLAB_OBJECT)
        elif isinstance(node, h5py.Group):
            yield from () if node.id in seen else _walk(node, f"{name}.", seen)
        elif isinstance(node, h5py.Dataset) and node.shape is not None:
            if node.id not in seen:
                unit = decoded(np.array(node.attrs.get("units", node.attrs.get("unit", ""))))
                seen[node.id] = [replace(v, unit=str(unit)) for v in _variables("\0", node)]
                yield from _attributes(node, f"{name}.")
            yield from (replace(v, name=name + v.name[1:]) for v in seen[node.id])


def _attributes(node: h5py.Dataset | h5py.Group, prefix: str) -> Iterator[Variable]:
    """Only those that give the size of a cell: a `type` or `CLASS` here is seldom a label."""
    for key in node.attrs:
        if usual_role(key) == "cell_metres" or names_a_step(key):
            yield from unpack(prefix + key, np.asarray(node.attrs[key]))


def _is_object(node: h5py.Dataset | h5py.Group) -> bool:
    return "MATLAB_object_decode" in node.attrs


def _variables(name: str, dataset: h5py.Dataset) -> Iterator[Variable]:
    matlab = "MATLAB_class" in dataset.attrs or "MATLAB_class" in dataset.parent.attrs
    kind = "complex" if _is_complex(dataset) else kind_of(dataset.dtype)
    if h5py.check_string_dtype(dataset.dtype):
        text = dataset.asstr("utf-8")
        yield Variable(name, dataset.shape, "text", lambda at: decoded(np.array(text[at], str)))
    elif kind is None or _is_char(dataset) or "MATLAB_empty" in dataset.attrs:
        yield from unpack(name, _load(dataset), matlab)
    elif matlab:
        # MATLAB stores its axes in reverse.
        def transposed(index: Index) -> Array:
            return _numbers(dataset, index[::-1]).T

        yield Variable(name, dataset.shape[::-1], kind, transposed, either_way=True)
    else:
        yield Variable(name, dataset.shape, kind, lambda index: _numbers(dataset, index))


def _is_complex(dataset: h5py.Dataset) -> bool:
    return tuple(field.lower() for field in dataset.dtype.names or ()) in _COMPLEX_FIELDS


def _is_char(dataset: h5py.Dataset) -> bool:
    return dataset.attrs.get("MATLAB_class") in (b"char", "char")


def _numbers(dataset: h5py.Dataset, index: Index = ()) -> Array:
    values = np.asarray(dataset[index])
    if _is_complex(dataset):
        real, imaginary = dataset.dtype.names
        values = values[real] + np.complex64(1j) * values[imaginary]
    return values


def _load(node: h5py.Dataset | h5py.Group) -> Array:
    if isinstance(node, h5py.Group) or _is_object(node):
        return np.array(None)
    if "MATLAB_empty" in node.attrs:
        return np.empty(0, str if _is_char(node) else float)
    if _is_char(node):
        rows = np.atleast_2d(node[()].T).astype("<u2")
        return np.array([row.tobytes().decode("utf-16-le") for row in rows])
    if h5py.check_ref_dtype(node.dtype):
        file, cells = node.file, np.empty(prod(node.shape), object)
        for number, reference in enumerate(np.ravel(node[()])):
            cells[number] = _load(file[reference])
        return cells
    return _numbers(node).T if "MATLAB_class" in node.attrs else _numbers(node)
