"""HDF5 files, including those that MATLAB writes with -v7.3."""

from collections.abc import Iterator
from contextlib import ExitStack
from math import prod
from pathlib import Path

import h5py
import numpy as np

from echosphere.arrays import Array
from echosphere.files.arrays.variables import (
    MATLAB_OBJECT,
    Index,
    Variable,
    decoded,
    kind_of,
    unpack,
)

_COMPLEX_FIELDS = {("real", "imag"), ("re", "im"), ("r", "i"), ("i", "q")}
_CHUNK_CACHE_BYTES = 64 << 20


def hdf5_variables(path: Path, files: ExitStack) -> Iterator[Variable]:
    file = files.enter_context(h5py.File(path, "r", rdcc_nbytes=_CHUNK_CACHE_BYTES))
    names: list[str] = []
    file.visit(names.append)
    # MATLAB keeps the contents of cells and objects under #refs# and #subsystem#.
    for name in (name for name in names if not name.startswith("#")):
        if isinstance(dataset := file[name], h5py.Dataset) and dataset.shape is not None:
            yield from _variables(name.replace("/", "."), dataset)


def _variables(name: str, dataset: h5py.Dataset) -> Iterator[Variable]:
    matlab = "MATLAB_class" in dataset.attrs or "MATLAB_class" in dataset.parent.attrs
    kind = "complex" if _is_complex(dataset) else kind_of(dataset.dtype)
    if "MATLAB_object_decode" in dataset.attrs:
        yield Variable(name, (), MATLAB_OBJECT)
    elif h5py.check_string_dtype(dataset.dtype):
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
    if isinstance(node, h5py.Group):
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
