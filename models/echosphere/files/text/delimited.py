"""Delimited text, which Arrow splits into fields and converts to numbers."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from echosphere.arrays import Array
from echosphere.errors import InputError, LimitError
from echosphere.files.options import OptionError, ReadOptions, flag
from echosphere.files.tables.numbers import Spelling

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}

# Its number from one, its text or a sheet's typed cells, and the share of the file up to here.
Line = tuple[int, Any, float]

_MAX_LINE_CHARACTERS = 1 << 26
_MOST_LINES_IN_A_FIELD = 50
_CHARACTERS_TRIED = 200
_OPENS_QUOTE = re.compile(r'(^|[,;|\t])"[^"]*(""[^"]*)*$')
_NOT_BLANK = re.compile(r'[^\s,;|"\x1a]')
_END_OF_LINE, _NO_DELIMITER = "\x1e", "\x1f"
_SWAP_MARKS = bytes.maketrans(b",.", b".,")


def read_lines(path: Path, files: ExitStack, options: ReadOptions) -> Iterator[Line]:
    """The lines that hold anything. Those of one quoted field are joined."""
    try:
        stream = files.enter_context(path.open(encoding=options.encoding))
    except LookupError:
        raise InputError(f"{flag('encoding')}: {options.encoding!r} is no encoding") from None
    size, read = path.stat().st_size or 1, 0
    numbered = enumerate(iter(lambda: stream.readline(_MAX_LINE_CHARACTERS), ""), 1)
    for number, text in numbered:
        if '"' in text and text.count('"') % 2 and _OPENS_QUOTE.search(text):
            is_remark = text.lstrip().startswith(("# ", "% ", "!"))
            text = text.replace('"', "") if is_remark else text
            for _, more in islice(numbered, 0 if is_remark else _MOST_LINES_IN_A_FIELD):
                text = text.rstrip("\n") + " " + more
                if more.count('"') % 2:
                    break
        read += len(text)
        if len(text) >= _MAX_LINE_CHARACTERS:
            raise LimitError(f"line {number} has over {_MAX_LINE_CHARACTERS:,} characters")
        if number > options.skip_lines and _NOT_BLANK.search(text):
            yield number, text.rstrip("\n\x1a"), read / size if read < size else 1


def separator_of(lines: Sequence[Line], options: ReadOptions) -> str:
    """The one under which the most fields are numbers."""

    def merit(separator: str) -> float:
        fields = [field for row in Fields(tried, separator).rows() for field in row]
        count = sum(Spelling(",", True).number(field) is not None for field in fields)
        # Spaces also occur inside labels and after other separators.
        return count * (0.45 if separator == " " else 1)

    if given := options.separator:
        if len(given := SEPARATORS.get(given.replace(r"\t", "tab"), given)) > 1 or given in '"\r\n':
            raise InputError(f"{flag('separator')} takes one character or {', '.join(SEPARATORS)}")
        return given
    if all(re.fullmatch(r"-?\d+,\d+", text) for _, text, _ in lines[len(lines) // 2 :]):
        cause = f"{lines[-1][1]} may be one number or two"
        raise OptionError(cause, "separator semicolon; for a decimal comma", "separator comma")
    starts = [(n, text[:_CHARACTERS_TRIED]) for n, text, _ in lines[-5:]]
    tried = [(n, text + '"' * (text.count('"') % 2), 0.0) for n, text in starts]
    found = [each for each in SEPARATORS.values() if any(each in text for _, text in starts)]
    return max(found, key=merit) if len(found) > 1 else [*found, ","][0]


def _parsed(lines: Sequence[Line], separator: str) -> pa.Array:
    """Fields that may be quoted or padded, with a null after each line.

    Arrow's CSV reader refuses lines of unequal length, and its cost for each column would slow
    long windows tenfold. Neither matters once every separator is a line break.
    """
    text = f"\n{_END_OF_LINE}\n".join([*(line[1] for line in lines), ""])
    text = text.replace("\t", " ") if separator == " " else text
    text = text.replace(f'{separator} "', f'{separator}"') if '"' in text else text
    fields = csv.read_csv(
        pa.py_buffer(data := text.replace(separator, "\n").encode()),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=["field"]),
        csv.ParseOptions(delimiter=_NO_DELIMITER, ignore_empty_lines=separator == " "),
        csv.ConvertOptions(
            column_types={"field": pa.string()},
            null_values=[_END_OF_LINE],
            strings_can_be_null=True,
        ),
    )[0].chunk(0)
    if fields.null_count != len(lines):
        number = next((n for n, text, _ in lines if text.count('"') % 2), lines[0][0])
        raise InputError(f"line {number} opens a quotation mark and never closes it")
    return compute.replace_substring(fields, "\n", separator) if '"' in text else fields


class Fields:
    """The fields of some lines as one column, in which a spare field ends each line."""

    def __init__(self, lines: Sequence[Line], separator: str) -> None:
        if separator == " " or any('"' in line[1] for line in lines):
            self._fields = _parsed(lines, separator)
            self._ends = np.from_dlpack(compute.indices_nonzero(self._fields.is_null())).astype(int)
        else:
            texts = [(line[1] + separator).encode() for line in lines]
            offsets = np.cumsum([0, *map(len, texts)], dtype=np.int32)
            buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(texts))
            rows = compute.split_pattern(
                pa.StringArray.from_buffers(len(texts), *buffers), separator
            )
            self._fields, self._ends = rows.values, np.from_dlpack(rows.offsets)[1:] - 1

    def rows(self) -> list[list[Any]]:
        fields = self._fields.to_pylist()
        return [fields[before + 1 : end] for before, end in pairwise([-1, *self._ends.tolist()])]

    def table(self, cells: Array, mark: str, is_complex: bool) -> tuple[Array, Array]:
        """The numbers in the columns that `cells` flags, and the text in all the others.

        Raises ValueError unless the lines are of one length and the numbers plainly spelled.
        """
        count, step = len(self._ends), int(self._ends[0]) + 1
        if step <= len(cells) or (np.diff(self._ends) != step).any():
            raise ValueError("the lines differ in length")
        cells = np.r_[cells, np.zeros(step - len(cells), bool)]
        # Arrow's own conversions from NumPy would first import pandas, if it is installed.
        wanted = pa.py_buffer(np.packbits(np.tile(cells, count), bitorder="little"))
        places = (step * np.arange(count)[:, None] + np.flatnonzero(~cells)[:-1]).astype(np.int64)
        others = pa.Array.from_buffers(pa.int64(), places.size, [None, pa.py_buffer(places)])
        texts = np.array(self._fields.take(others).to_pylist(), object).reshape(places.shape)
        _, offsets, data = self._fields.buffers()
        data = pa.py_buffer(data.to_pybytes().translate(_SWAP_MARKS)) if mark == "," else data
        fields = pa.StringArray.from_buffers(count * step, offsets, data, wanted)
        if any(" " in field for field in fields[:64].to_pylist() if field):
            fields = compute.ascii_trim(fields, " ")
        if is_complex:  # for which Arrow has no type
            text = ";".join(fields.drop_null().to_pylist()).replace("i", "j")
            numbers = np.loadtxt([text], complex, comments=None, delimiter=";")
            return numbers.reshape(count, int(cells.sum())), texts
        numbers = np.frombuffer(fields.cast(pa.float64()).buffers()[1], float, count * step)
        at = np.flatnonzero(cells)
        in_one_run = at[-1] - at[0] < len(at)
        return numbers.reshape(count, step)[
            :, slice(at[0], at[-1] + 1) if in_one_run else at
        ], texts
