"""The envelope of model files, snapshots and log entries: JSON and plain arrays.

    8 bytes   "ECHOSPHR"
    uint32    format version
    uint32    CRC-32 of everything after it
    uint32    length of the JSON
    JSON      {"header": …, "arrays": {name: [dtype, shape], …}}
    arrays    in that order, row by row

Numbers are little-endian. Nothing is compressed, so nothing decodes to more than its own size.
"""

import math
import struct
import zlib
from typing import Any, Literal

import numpy as np
import orjson
from pydantic import BaseModel, NonNegativeInt, ValidationError

from echosphere.arrays import Array
from echosphere.errors import ModelFileError

FORMAT_VERSION = 1
_MAGIC = b"ECHOSPHR"
_START = struct.Struct("<8sII")
_LENGTH = struct.Struct("<I")


class _Contents(BaseModel):
    header: dict[str, Any]
    arrays: dict[str, tuple[Literal["<f2", "<f4", "<f8", "<i4", "<i8"], list[NonNegativeInt]]]


def pack(header: dict[str, Any], arrays: dict[str, Array]) -> bytes:
    plain = {name: np.ascontiguousarray(a, a.dtype.newbyteorder("<")) for name, a in arrays.items()}
    shapes = {name: (array.dtype.str, array.shape) for name, array in plain.items()}
    text = orjson.dumps({"header": header, "arrays": shapes})
    body = b"".join([_LENGTH.pack(len(text)), text, *(array.data for array in plain.values())])
    return _START.pack(_MAGIC, FORMAT_VERSION, zlib.crc32(body)) + body


def unpack(data: bytes) -> tuple[dict[str, Any], dict[str, Array]]:
    if len(data) < _START.size + _LENGTH.size or data[: len(_MAGIC)] != _MAGIC:
        raise ModelFileError("this is not an echosphere model file")
    _, version, checksum = _START.unpack_from(data)
    if version != FORMAT_VERSION:
        raise ModelFileError(
            f"the model file has format version {version}, and this release reads version "
            f"{FORMAT_VERSION}; upgrade echosphere"
        )
    body = memoryview(data)[_START.size :]
    if zlib.crc32(body) != checksum:
        raise damaged("its checksum is wrong, as if it were cut short or changed")
    at = _LENGTH.size + _LENGTH.unpack_from(body)[0]
    try:
        contents = _Contents.model_validate_json(bytes(body[_LENGTH.size : at]))
        arrays = {}
        for name, (dtype, shape) in contents.arrays.items():
            arrays[name] = np.frombuffer(body, dtype, math.prod(shape), at).reshape(shape).copy()
            at += arrays[name].nbytes
    except (ValidationError, ValueError, OverflowError):
        raise damaged("its table of contents does not describe its arrays") from None
    return contents.header, arrays


def damaged(cause: str) -> ModelFileError:
    return ModelFileError(f"the model file is damaged: {cause}")
