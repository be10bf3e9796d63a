""".npy and .npz files, read a block at a time and never unpickled."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from echosphere.arrays import Array
from echosphere.files.arrays.variables import Index, Variable, decoded, kind_of, unpack

# An archive copies what it reads, which is cheap while that stays in the processor's cache.
_BYTES_AT_ONCE = 1 << 18
# Room for a record with a field for each cell.
_LONGEST_HEADER = 1 << 19


def npy_variables(path: Path, files: ExitStack) -> Iterator[Variable]:
    return _StoredArray(files.enter_context(path.open("rb"))).variables(path.stem)


def npz_variables(path: Path, files: ExitStack) -> Iterator[Variable]:
    archive = files.enter_context(zipfile.ZipFile(path))
    for member in archive.namelist():
        if member.endswith(".npy"):
            stored = _StoredArray(files.enter_context(archive.open(member)))
            yield from stored.variables(member.removesuffix(".npy"))


class _StoredArray:
    """np.load can map neither a member of an archive, nor a file without it filling memory."""

    _dtype: Any

    def __init__(self, stream: Any) -> None:
        npy = np.lib.format
        version = npy.read_magic(stream)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        self._shape, self._fortran, self._dtype = read_header(stream, _LONGEST_HEADER)
        if version >= (3, 0) and self._dtype.names:
            # Version 3 differs only in being UTF-8, and NumPy has no public reader for its header.
            self._dtype.names = [name.encode("latin-1").decode() for name in self._dtype.names]
        self._stream, self._start = stream, stream.tell()

    def variables(self, name: str) -> Iterator[Variable]:
        if self._dtype.hasobject:
            yield Variable(name, (), "pickled objects, unsafe to read; save them with .astype(str)")
        elif kind := kind_of(self._dtype):
            yield Variable(name, self._shape, kind, self._fetch)
        else:
            yield from unpack(name, self._whole)

    def _fetch(self, index: Index) -> Array:
        outer = -1 if self._fortran else 0
        if not index or index[outer] == slice(None):
            return decoded(np.asarray(self._whole[index]))
        shape = list(self._shape)
        shape[outer] = index[outer].stop - index[outer].start
        return decoded(self._read(index[outer].start * (prod(shape) // shape[outer]), shape))

    @cached_property
    def _whole(self) -> Array:
        return self._read(0, list(self._shape))

    def _read(self, skipped: int, shape: list[int]) -> Array:
        self._stream.seek(self._start + skipped * self._dtype.itemsize)
        data = np.empty(prod(shape) * self._dtype.itemsize, np.uint8)
        for start in range(0, len(data), _BYTES_AT_ONCE):
            piece = data[start : start + _BYTES_AT_ONCE]
            if self._stream.readinto(piece.data) < len(piece):
                raise EOFError("it ends before its last value")
        values: Array = data.view(self._dtype)
        return values.reshape(shape, order="F" if self._fortran else "C")
