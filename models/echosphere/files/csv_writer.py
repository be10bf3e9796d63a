"""CSV files that both programs and spreadsheets read rightly."""

from collections.abc import Mapping
from typing import Any, TextIO

import numpy as np
import orjson
from numpy.typing import ArrayLike

from echosphere.files.spreadsheet import are_safe, csv_field


class CsvWriter:
    """Writes columns of equal length, a batch at a time, under one header.

    NaN and None become empty fields. The first batch fixes the columns; one that a later batch
    lacks is left empty.
    """

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._names: list[str] = []

    def write(self, columns: Mapping[str, ArrayLike]) -> None:
        if not self._names:
            self._names = list(columns)
            self._stream.write(",".join(map(csv_field, self._names)) + "\n")
        fields = {name: _fields(values) for name, values in columns.items()}
        blank = [""] * len(next(iter(fields.values())))
        rows = zip(*(fields.get(name, blank) for name in self._names), strict=True)
        self._stream.write("".join([",".join(row) + "\n" for row in rows]))


def _fields(column: ArrayLike) -> list[str]:
    values = np.ascontiguousarray(column)
    if values.dtype.kind in "biuf" and len(values):
        # JSON has the shortest digits that read back exactly, and orjson writes them fastest.
        numbers = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        return numbers[1:-1].replace("null", "").split(",")
    if values.dtype.kind == "c":
        parts = zip(_fields(values.real), _fields(values.imag), strict=True)
        return [f"{real}+{imaginary}i".replace("+-", "-") for real, imaginary in parts]
    texts: list[Any] = values.tolist()
    if values.dtype.kind == "U" and are_safe(texts):
        return texts
    escaped = {text: "" if text is None else csv_field(str(text)) for text in set(texts)}
    return [escaped[text] for text in texts]
