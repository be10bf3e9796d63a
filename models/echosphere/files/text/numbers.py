"""Fields of text as numbers. Arrow converts every one; unusual spellings are first made plain."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import compute

from echosphere.arrays import Array

_REAL = r"(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)"
_NUMBER = re.compile(rf"[-+]?{_REAL}(?:j|[-+]{_REAL}j)?", re.ASCII)
_GROUPED = re.compile(r"^-?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?$", re.MULTILINE)
_IMAGINARY = re.compile(r"(?<=[\d.fn]) ?[ij](?=\)?$)", re.MULTILINE)
_SWAP_MARKS = str.maketrans(",.", ".,")
_SWAP_MARK_BYTES = bytes.maketrans(b",.", b".,")
# In turn, these make `(1e-3-2j)` the two parts `1e-3` and `-2`. A regular expression is far slower.
_SPLIT_COMPLEX = ((b"e-", b"e~"), (b"e+", b"e"), (b"+-", b"-"), (b"-", b"+-"), (b"\n+", b"\n"))
_PARTS_APART = bytes.maketrans(b"+~", b"\t-")


@dataclass(frozen=True)
class Spelling:
    """How numbers are written. Unless the user has named the mark, 1,234 is not taken for 1234."""

    decimal_comma: bool = False
    mark_is_certain: bool = False

    def are_numbers(self, fields: Sequence[str]) -> list[bool]:
        """Which fields are such as `1.5`, `1e3`, `-Inf`, `1 234,5`, `1+2i` or `(1+2j)`."""
        plain = self._plain("\n".join(fields)).split("\n") if fields else []
        return [match is not None for match in map(_NUMBER.fullmatch, plain)]

    def plain_rows(self, rows: Sequence[str], separator: str, width: int) -> Array:
        """(rows, width), quickly, if all are real numbers plainly spelled. Otherwise ValueError."""
        if _IMAGINARY.search(rows[0][:200].replace(separator, "\n")):
            raise ValueError("the numbers are complex")
        data = [row.encode() for row in rows]
        data = [row.translate(_SWAP_MARK_BYTES) for row in data] if self.decimal_comma else data
        return _floats(_strings(data), separator, width).reshape(len(rows), width)

    def numbers(self, text: str) -> Array:
        """One float or complex number for each line of `text`. ValueError if any is neither."""
        with suppress(ValueError):
            marked = text.translate(_SWAP_MARKS) if self.decimal_comma else text
            return _complex(marked) if _IMAGINARY.search(text[:200]) else _real(marked)
        text = self._plain(text)
        if "j" not in text:
            return _real(text)
        text = re.sub(rf"(?m)^(?=[-+]?{_REAL}j)", "0+", text).replace("++", "+")
        return _complex(re.sub(r"(?m)(?<!j)$", "+0j", text))

    def _plain(self, text: str) -> str:
        def ungrouped(number: re.Match[str]) -> str:
            unsure = not self.mark_is_certain and re.fullmatch(r"-?\d+,\d+", number[0])
            return number[0] if unsure else re.sub("[, ']", "", number[0])

        text = unicodedata.normalize("NFKC", text).lower().replace("−", "-").replace("’", "'")
        text = text.translate(_SWAP_MARKS) if self.decimal_comma else text
        if " " in text:
            text = re.sub(r"(?m)^ +| +$| *([-+]) *", r"\1", text)
        if any(mark in text for mark in ", '"):
            text = _GROUPED.sub(ungrouped, text)
        if "d" in text:  # Fortran's exponent
            text = re.sub(r"(?<=\d)d(?=[-+]\d)", "e", text)
        if "i" in text or "j" in text:
            text = re.sub(r"(?m)^\((.*j)\)$", r"\1", _IMAGINARY.sub("j", text)).replace("+-", "-")
        return text


def _real(text: str) -> Array:
    return _floats(_strings([text.encode()]), "\n")


def _complex(text: str) -> Array:
    data = f"\n{text}\n".encode().lower().translate(None, b"()").replace(b"\n ", b"\n")
    parts = data.replace(b"i\n", b"\n").replace(b"j\n", b"\n")
    if len(data) - len(parts) != data.count(b"\n") - 1:
        raise ValueError("not every number has an imaginary part")
    for old, new in _SPLIT_COMPLEX:
        parts = parts.replace(old, new)
    fields = compute.split_pattern(_strings([parts[1:-1].translate(_PARTS_APART)]), "\n").values
    return _floats(fields, "\t", 2).view(complex)


def _strings(rows: list[bytes]) -> pa.Array:
    """Arrow's own conversions from and to Python would first import pandas, if it is installed."""
    offsets = np.cumsum([0, *map(len, rows)], dtype=np.int64)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(rows))]
    return pa.Array.from_buffers(pa.large_string(), len(rows), buffers)


def _floats(rows: pa.Array, separator: str, width: int | None = None) -> Array:
    """All fields as one column. Arrow's CSV reader has a cost per column that slows wide tables."""
    fields = compute.split_pattern(rows, separator)
    if width and (np.diff(np.from_dlpack(fields.offsets)) != width).any():
        raise ValueError("the rows differ in length")
    # A failed cast is slow, so the first fields say whether to trim.
    is_padded = any(" " in field for field in fields.values[:64].to_pylist())
    values = compute.ascii_trim(fields.values, " ") if is_padded else fields.values
    return np.from_dlpack(values.cast(pa.float64()))
