"""Labels, aspects and the like that are kept in a file of their own."""

import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.arrays.choice import named, role_of
from echosphere.files.arrays.variables import Variable, listing, unpack
from echosphere.files.batch import Batch
from echosphere.files.formats import ARRAYS, WORKBOOKS, open_variables, opening
from echosphere.files.options import OptionError, ReadOptions
from echosphere.files.tables.names import RADIANS, says
from echosphere.files.tables.numbers import Spelling, text_of
from echosphere.files.tables.roles import Role, convert, is_one_hot, named_roles, usual_role
from echosphere.files.text.delimited import read_lines
from echosphere.files.text.grid import split_lines

_FILE_NAMES = re.compile(r"(file|path|recording)s?.?(name|path)?s?", re.IGNORECASE)
_DECIMAL_COMMA = "decimal comma; if a comma in it is a decimal mark"


def second_files(options: ReadOptions) -> dict[Role, tuple[Path, str | None]]:
    """The roles whose option names a file, each with the variable or column after a colon."""
    found: dict[Role, tuple[Path, str | None]] = {}
    for role, given in named_roles(options).items():
        before, _, after = given.rpartition(":")
        for path, name in ((Path(given), None), (Path(before), after)):
            if role not in found and path.suffix and path.is_file():
                found[role] = path, name
    return found


class SecondFile:
    """One role's values, in the order of the echoes or beside their ids or their files' names."""

    def __init__(self, role: Role, path: Path, name: str | None, options: ReadOptions) -> None:
        self.role, self.path = role, path
        with opening(path) as files:
            if path.suffix.lower() in ARRAYS:
                variables = open_variables(path, files)
            else:
                variables = _columns(_rows(path, files, options), name)
            variable, classes = _choose(variables, role, name)
            values = np.atleast_1d(variable.whole())
            if values.ndim == 2 and variable.is_numeric:
                # One-hot either way, or else one value for each sweep of each frame.
                ways = [v for v in (values, values.T) if role == "labels" and is_one_hot(v).all()]
                values = ways[0] if ways else values if variable.either_way else values.ravel()
            if values.ndim > 2 or (values.ndim == 2 and role != "labels"):
                raise OptionError(f"{variable} is not one value for each echo", _DECIMAL_COMMA)
            self.values = convert(role, values.reshape(len(values), -1), classes)
            keys = [v for v in variables if v is not variable and v.shape == self.values.shape]
            self._keys = {key: v.whole() for v in keys if (key := _key_of(v))}
        if role == "aspects" and (options.radians or says(variable.title, RADIANS)):
            self.values = np.degrees(self.values)
        self._key, self._rows = "", dict[str, int]()

    def match(self, first: Batch, count: int, sweeps: int) -> None:
        """Settle how the values meet `count` echoes, which come in frames of `sweeps`."""
        for key, values in self._keys.items():
            if getattr(first, key) is not None:
                names = _spelled(key, values)
                self._key, self._rows = key, {name: row for row, name in enumerate(names)}
                if len(self._rows) == len(names):
                    return
        self._rows, seen = {}, Counter(self.values.tolist())
        # A title of any name shows itself by being one line too many, and a class of its own.
        if len(self.values) == count + 1 and self.values.dtype.kind == "U":
            lone = [value for value, times in seen.items() if times == 1]
            self.values = self.values[lone == [self.values[0]] :]
        if len(self.values) * sweeps == count:
            self.values = np.repeat(self.values, sweeps)
        if len(self.values) != count:
            cause = f"it has {len(self.values):,} {self.role} for {count:,} profiles"
            title = f"{self.role} FILE:TITLE; if its first line is a title"
            raise OptionError(cause, title * (len(self.values) == count + 1))

    def for_echoes(self, batch: Batch, start: int) -> Array:
        """The values of a batch whose first echo is number `start`."""
        if not self._rows:
            return self.values[start : start + len(batch)]
        rows = []
        for name in _spelled(self._key, getattr(batch, self._key)):
            path = PurePosixPath(name)
            ways = (name, path.name, path.stem) if self._key == "recordings" else (name,)
            if (row := next((self._rows[way] for way in ways if way in self._rows), None)) is None:
                raise InputError(f"{self.path}: it has no row for {name}")
            rows.append(row)
        return np.asarray(self.values[rows])


def _key_of(variable: Variable) -> str | None:
    """The field of a batch that the variable repeats, if it is one that tells echoes apart."""
    key = "recordings" if _FILE_NAMES.fullmatch(variable.title) else role_of(variable)
    return key if key in ("recordings", "ids") else None


def _spelled(key: str, values: Array) -> list[str]:
    texts = convert("ids", values.reshape(-1, 1)).astype(str).tolist()
    return [t.replace("\\", "/").removeprefix("./") if key == "recordings" else t for t in texts]


def _is_number(text: str) -> bool:
    return Spelling(",", is_certain=True).number(text) is not None


def _choose(
    variables: list[Variable], role: Role, name: str | None
) -> tuple[Variable, list[str] | None]:
    """The variable, and the names of its columns if they are one-hot classes."""
    texts = [variable for variable in variables if variable.kind == "text"]
    bits = [
        v for v in texts if {*map(Spelling().number, set(v.whole().ravel().tolist()))} <= {0, 1}
    ]
    if role == "labels" and not name and len(bits) == len(variables) > 1:
        one_hot = np.stack([variable.whole() for variable in bits], axis=1)
        return next(unpack("labels", one_hot)), [variable.name for variable in bits]
    usual = [variable for variable in variables if role_of(variable) == role]
    others = [v for v in variables if not role_of(v) and not _FILE_NAMES.fullmatch(v.title)]
    found = usual or others or variables
    if name or len(usual or others) == 1 or (len(found) == 1 and found[0].is_numeric):
        return named(variables, name or found[0].name, role), None
    raise OptionError(f"the {role} could be any of {listing(found)}", f"{role} FILE:NAME")


def _names_a_role(text: str) -> bool:
    """`class 3` is more often a label than a title."""
    return bool(usual_role(text)) and not text[-1].isdigit()


def _has_title(column: Array) -> bool:
    title, below = column[0], column[1:]
    heads_numbers = not _is_number(str(title)) and all(map(_is_number, below[:50].tolist()))
    return title not in below and bool(not title or _names_a_role(title) or heads_numbers)


def _rows(path: Path, files: ExitStack, options: ReadOptions) -> list[list[str]]:
    if path.suffix.lower() in WORKBOOKS:
        from echosphere.files.text.workbook import open_sheets, sheet_lines

        lines, separator = [*sheet_lines(next(iter(open_sheets(path, files, None).values())))], ""
    else:
        every = read_lines(path, files, replace(options, skip_lines=0))
        lines = [line for line in every if not line[1].startswith(("# ", "% "))]
        last = [text for _, text, _ in lines[-5:]]
        marks = "\t;|" + "," * (options.decimal != "comma")
        marks += " " * all(map(_is_number, " ".join(last[-1:]).split()))
        separator = next((mark for mark in marks if all(mark in text for text in last)), "\0")
    rows = [[*map(text_of, row)] for row in split_lines(lines, separator)] if lines else []
    if not rows:
        raise InputError("the file is empty")
    return [[field] for field in rows[0]] if len(rows) == 1 else rows


def _columns(rows: list[list[str]], wanted: str | None) -> list[Variable]:
    """The columns by their titles. A first row that has the `wanted` name is a header."""
    seen = Counter(field for row in rows for field in row)
    # Titles may stand above the header. A class may itself be called `target`, but then it recurs.
    is_header = [any(_names_a_role(f) and seen[f] == 1 for f in row) for row in rows[:20]]
    rows = rows[np.argmax(is_header) :]
    width = max(map(len, rows))
    top, *_ = table = np.array([row + [""] * (width - len(row)) for row in rows])
    if len(table) == 1 or not (wanted in rows[0] or any(map(_has_title, table.T))):
        # `0,5` then `1,5` may be decimal commas, so only words lose the numbers before them.
        is_numbered = width == 2 and top[0] in ("0", "1") and not _is_number(str(top[1]))
        in_order = is_numbered and (np.diff(table[:, 0].astype(int)) == 1).all()
        return list(unpack("its values", table[:, 1:] if in_order else table))
    if len(rows[0]) < width:
        raise OptionError(f"its header names {len(rows[0])} of {width} columns", _DECIMAL_COMMA)
    # A column without a name is the index that pandas writes.
    columns = [(name, column) for name, column in zip(top, table[1:].T, strict=True) if name]
    return [variable for name, column in columns for variable in unpack(name, column)]
