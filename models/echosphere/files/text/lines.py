"""The lines of a text file that hold anything, and their fields."""

import csv
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from echosphere.errors import InputError, LimitError
from echosphere.files.options import OptionError, ReadOptions

_MAX_LINE_CHARACTERS = 1 << 26
_MOST_LINES_IN_A_FIELD = 50
_OPENS_QUOTE = re.compile(r'(^|[,;|\t])"[^"]*(""[^"]*)*$')
NOT_BLANK = re.compile(r'[^\s,;|"\x1a]')


@dataclass(slots=True)
class Line:
    """`number` counts from one, and `progress` is the share of the file up to here."""

    number: int
    text: str
    progress: float


def read_lines(path: Path, files: ExitStack, options: ReadOptions) -> Iterator[Line]:
    try:
        stream = files.enter_context(path.open(encoding=options.encoding))
    except LookupError:
        raise OptionError(f"--encoding names {options.encoding!r}: no such encoding") from None
    size, read = path.stat().st_size, 0
    numbered = enumerate(iter(lambda: stream.readline(_MAX_LINE_CHARACTERS), ""), 1)
    for number, text in numbered:
        if '"' in text and text.count('"') % 2 and _OPENS_QUOTE.search(text):
            for _, more in islice(numbered, _MOST_LINES_IN_A_FIELD):
                text = text.rstrip("\n") + " " + more
                if more.count('"') % 2:
                    break
            else:
                raise InputError(f"line {number} opens a quotation mark and never closes it")
        read += len(text)
        if len(text) >= _MAX_LINE_CHARACTERS:
            raise LimitError(f"line {number} has over {_MAX_LINE_CHARACTERS:,} characters")
        if number > options.skip_lines and NOT_BLANK.search(text):
            yield Line(number, text.rstrip("\n"), read / size if read < size else 1.0)


def split(text: str, separator: str) -> list[str]:
    """The fields of a line, without padding and without empty ones at its end."""
    if '"' not in text:
        fields = text.split(None if separator == " " else separator)
    else:
        text = text.replace("\t", " ").strip() if separator == " " else text
        fields = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
    fields = list(map(str.strip, fields))
    while fields and not fields[-1]:
        fields.pop()
    return fields


def quoted(field: str) -> str:
    return '"' + field.replace('"', '""') + '"' if re.search('[",\t]', field) else field
