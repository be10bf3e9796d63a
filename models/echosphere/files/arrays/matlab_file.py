"""MATLAB files of every version. SciPy and h5py read the arrays, and mat-io the objects."""

import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy import sparse
from scipy.io import matlab

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.variables import MATLAB_OBJECT, Variable, unpack, unpack_fields

_HDF5_VERSION = 2
_REFERENCE = 0xDD000000


def mat_variables(path: Path, files: ExitStack) -> list[Variable]:
    stream = files.enter_context(path.open("rb"))
    if stream.peek(1).startswith(b"# "):
        raise InputError("this is Octave's text format: save it with `save -v7`")
    # Both libraries warn of what they cannot convert. That is reported where it is needed.
    with warnings.catch_warnings(action="ignore"):
        if matlab.matfile_version(stream)[0] == _HDF5_VERSION:
            from echosphere.files.arrays.hdf5_file import hdf5_variables

            variables = list(hdf5_variables(path, files))
        else:
            variables = [v for name, values in _arrays(stream) for v in _variables(name, values)]
        return _with_objects(path, variables)


def _arrays(stream: BinaryIO) -> Iterator[tuple[str, Any]]:
    loaded = matlab.loadmat(stream, spmatrix=False)
    # SciPy calls every object "None", and keeps only the last.
    if isinstance(loaded.get("None"), matlab.MatlabOpaque):
        del loaded["None"]
        for name, piece in matlab.varmats_from_mat(stream):
            if name == "None":
                opaque = matlab.loadmat(piece)[name]
                loaded[opaque["s0"][0].decode()] = opaque
    return ((name, values) for name, values in loaded.items() if not name.startswith("__"))


def _with_objects(path: Path, variables: list[Variable]) -> list[Variable]:
    """Each variable that holds an object is read again, by mat-io."""
    objects = {variable.name for variable in variables if variable.kind == MATLAB_OBJECT}
    holders = {name.partition(".")[0] for name in objects}
    if not holders:
        return variables
    try:
        from matio import load_from_mat

        loaded = load_from_mat(path, variable_names=sorted(holders), spmatrix=False)
        found = [v for name in sorted(holders) for v in _variables(name, loaded[name])]
        if any(
            v.name in objects and v.is_numeric and (v.whole() == _REFERENCE).any() for v in found
        ):
            raise LookupError("mat-io gave back the reference to an object that is not there")
    except ImportError:
        reason = 'a MATLAB object, which needs `pip install "echosphere[matlab]"`'
    except Exception:
        reason = "a MATLAB object whose contents are missing or damaged; save it with cellstr()"
    else:
        return [v for v in variables if v.name.partition(".")[0] not in holders] + found
    return [replace(v, kind=reason) if v.kind == MATLAB_OBJECT else v for v in variables]


def _variables(name: str, value: Any) -> Iterator[Variable]:
    if sparse.issparse(value):
        rows = value.tocsr()
        yield Variable(name, rows.shape, "real", lambda at: rows[at].toarray(), either_way=True)
    elif hasattr(value, "columns"):  # a table, whose rows are the echoes
        columns = {str(key): _plain(column.array) for key, column in value.items()}
        yield from unpack_fields(name, columns, either_way=False)
    elif type(value) is np.ndarray and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _variables(f"{name}.{field}", value[field].item())
    else:
        yield from unpack(name, _plain(value), either_way=True)


def _plain(value: Any) -> Array:
    """Categorical and string arrays as text, in which what is undefined is empty."""
    if hasattr(value, "categories"):
        names = [np.asarray(category).item() for category in value.categories]
        return np.asarray(np.array([*names, ""], str)[value.codes])
    values = np.asarray(value)
    if hasattr(value, "isna") and values.dtype == object:
        return np.asarray(np.where(value.isna(), "", values))
    if values.dtype.names or values.dtype == object:
        for cells in [values[field] for field in values.dtype.names or ()] or [values]:
            for at in np.ndindex(cells.shape if cells.dtype == object else (0,)):
                if hasattr(cells[at], "categories"):
                    cells[at] = _plain(cells[at])
    return values
