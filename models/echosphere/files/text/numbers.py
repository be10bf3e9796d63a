"""Fields of text as numbers. Arrow converts every one; unusual spellings are first made plain."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from pyarrow import csv

from echosphere.arrays import Array

_REAL = r"(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|inf(?:inity)?|nan)"
_NUMBER = re.compile(rf"[-+]?{_REAL}(?:j|[-+]{_REAL}j)?", re.ASCII)
_GROUPED = re.compile(r"^-?[1-9]\d{0,2}([, ']\d{3})+(\.\d+)?$", re.MULTILINE)
_IMAGINARY = re.compile(r"(?<=[\d.fn]) ?[ij](?=\)?$)", re.MULTILINE)
_SWAP_MARKS = str.maketrans(",.", ".,")
# In turn, these make `(1e-3-2j)` the two columns `1e-3,-2`. A regular expression is far slower.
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

    def numbers(self, text: str) -> Array:
        """One float or complex number for each line of `text`. ValueError if any is neither."""
        try:
            return _convert(text, "," if self.decimal_comma else ".", _IMAGINARY.search(text[:200]))
        except ValueError:
            text = self._plain(text)
        if is_complex := "j" in text:
            text = re.sub(r"(?m)(?<!j)$", "+0j", re.sub(rf"(?m)^(?=[-+]?{_REAL}j)", "0+", text))
            text = text.replace("++", "+")
        return _convert(text, ".", is_complex)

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


def _convert(text: str, mark: str, is_complex: object) -> Array:
    """All the fields go through Arrow as one column, so a wide table costs no more than a tall."""
    data, names = f"\n{text}\n".encode(), ["real", "imaginary"][: 1 + bool(is_complex)]
    if is_complex:
        data = data.lower().translate(None, b"()").replace(b"\n ", b"\n")
        parts = data.replace(b"i\n", b"\n").replace(b"j\n", b"\n")
        if len(data) - len(parts) != data.count(b"\n") - 1:
            raise ValueError("not every number has an imaginary part")
        for old, new in _SPLIT_COMPLEX:
            parts = parts.replace(old, new)
        data = parts.translate(_PARTS_APART)
    table = csv.read_csv(
        pa.py_buffer(data),
        csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False),
        csv.ParseOptions(delimiter="\t", quote_char=False, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.float64()), null_values=[], decimal_point=mark
        ),
    )
    # Arrow's own to_numpy would first import pandas, if that is installed.
    found = [np.concatenate([np.from_dlpack(c) for c in part.chunks]) for part in table.columns]
    return np.stack(found, axis=1).view(complex)[:, 0] if is_complex else found[0]
