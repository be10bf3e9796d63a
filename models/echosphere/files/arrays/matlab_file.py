"""MATLAB files of every version."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.io import matlab

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.variables import MATLAB_OBJECT, Index, Variable, unpack

_HDF5_VERSION = 2


def mat_variables(path: Path, files: ExitStack) -> Iterator[Variable]:
    stream = files.enter_context(path.open("rb"))
    if stream.peek(1).startswith(b"# "):
        raise InputError("this is Octave's text format: save it with `save -v7`")
    if matlab.matfile_version(stream)[0] == _HDF5_VERSION:
        from echosphere.files.arrays.hdf5_file import hdf5_variables

        yield from hdf5_variables(path, files)
        return
    for name, values in matlab.loadmat(stream, spmatrix=False).items():
        if isinstance(values, matlab.MatlabOpaque):
            yield Variable(name, (), MATLAB_OBJECT)
        elif sparse.issparse(values):
            yield Variable(name, values.shape, "real", _dense(values.tocsr()), either_way=True)
        elif not name.startswith("__"):
            yield from unpack(name, values, either_way=True)


def _dense(values: sparse.csr_array) -> Callable[[Index], Array]:
    return lambda index: np.asarray(values[index].toarray())
