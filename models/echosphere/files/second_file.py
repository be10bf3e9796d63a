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
from echosphere.files.tables.roles import (
    Role,
    convert,
    is_one_hot,
    named_roles,
    names_radians,
    usual_role,
)
from echosphere.files.text.lines import read_lines, split

_FILE_NAMES = re.compile(r"(file|path|recording)s?.?(name|path)?s?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?", re.IGNORECASE)
_BIT = re.compile(r"[01](\.0*(e\+0+)?)?")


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
            is_array = path.suffix.lower() in ARRAYS
            variables = open_variables(path, files) if is_array else _columns(path, files, options)
            variable, classes = _choose(variables, role, name)
            values = np.atleast_1d(variable.whole())
            if values.ndim == 2 and variable.is_numeric:
                # One-hot either way, or else one value for each sweep of each frame.
                ways = [
                    each for each in (values, values.T) if role == "labels" and is_one_hot(each)
                ]
                values = ways[0] if ways else values if variable.either_way else values.ravel()
            if values.ndim > 2 or (values.ndim == 2 and role != "labels"):
                raise OptionError(
                    f"the {role} need one value for each echo, not {variable}. If a comma in it is "
                    "a decimal mark, add --decimal comma"
                )
            self.values = convert(role, values.reshape(len(values), -1), classes)
            self._keys = {
                "recordings" if _FILE_NAMES.fullmatch(v.title) else "ids": v.whole()
                for v in variables
                if v is not variable
                and v.fetch
                and v.shape == self.values.shape
                and (_FILE_NAMES.fullmatch(v.title) or role_of(v) == "ids")
            }
        if role == "aspects" and (options.radians or names_radians(variable.title)):
            self.values = np.degrees(self.values)
        self._rows: dict[str, int] | None = None
        self._key = ""

    def match(self, first: Batch, count: int, sweeps: int) -> None:
        """Settle how the values meet `count` echoes, which come in frames of `sweeps`."""
        for key, values in self._keys.items():
            if getattr(first, key) is not None:
                names = _spelled(key, values)
                self._key, self._rows = key, {name: row for row, name in enumerate(names)}
                if len(self._rows) == len(names):
                    return
        self._rows, seen = None, Counter(self.values.tolist())
        # A title of any name shows itself by being one line too many, and a class of its own.
        if len(self.values) == count + 1 and self.values.dtype.kind == "U":
            lone = [value for value, times in seen.items() if times == 1]
            self.values = self.values[lone == [self.values[0]] :]
        if len(self.values) * sweeps == count:
            self.values = np.repeat(self.values, sweeps)
        if len(self.values) != count:
            hint = ". If its first line is a title, delete that" * (len(self.values) == count + 1)
            raise InputError(
                f"it has {len(self.values):,} {self.role} for {count:,} profiles{hint}"
            )

    def for_echoes(self, batch: Batch, start: int) -> Array:
        """The values of a batch whose first echo is number `start`."""
        if self._rows is None:
            return self.values[start : start + len(batch)]
        rows = []
        for name in _spelled(self._key, getattr(batch, self._key)):
            path = PurePosixPath(name)
            ways = (name, path.name, path.stem) if self._key == "recordings" else (name,)
            if (row := next((self._rows[way] for way in ways if way in self._rows), None)) is None:
                raise InputError(f"it has no row for {name}")
            rows.append(row)
        return np.asarray(self.values[rows])


def _spelled(key: str, values: Array) -> list[str]:
    texts = convert("ids", values.reshape(-1, 1)).astype(str).tolist()
    if key == "recordings":
        return [text.replace("\\", "/").removeprefix("./") for text in texts]
    return list(texts)


def _choose(
    variables: list[Variable], role: Role, name: str | None
) -> tuple[Variable, list[str] | None]:
    """The variable, and the names of its columns if they are one-hot classes."""
    bits = [
        v for v in variables if v.kind == "text" and all(map(_BIT.fullmatch, set(v.whole().flat)))
    ]
    if role == "labels" and not name and len(bits) == len(variables) > 1:
        one_hot = np.stack([variable.whole() for variable in bits], axis=1)
        return next(unpack("labels", one_hot)), [variable.name for variable in bits]
    usual = [variable for variable in variables if role_of(variable) == role]
    others = [v for v in variables if not role_of(v) and not _FILE_NAMES.fullmatch(v.title)]
    found = usual or others or variables
    if name or len(usual or others) == 1 or (len(found) == 1 and found[0].is_numeric):
        return named(variables, name or found[0].name, role), None
    raise OptionError(f"say which of {listing(found)} holds the {role}: give --{role} FILE:NAME")


def _has_title(column: Array) -> bool:
    title, below = column[0], column[1:]
    heads_numbers = not _NUMBER.fullmatch(title) and all(map(_NUMBER.fullmatch, below[:50]))
    return title not in below and bool(not title or usual_role(title) or heads_numbers)


def _columns(path: Path, files: ExitStack, options: ReadOptions) -> list[Variable]:
    options = replace(options, skip_lines=0)
    if path.suffix.lower() in WORKBOOKS:
        from echosphere.files.text.workbook import open_sheets, sheet_lines

        lines = [line.text for line in sheet_lines(open_sheets(path, files, None)[0], options)]
        separator = ","
    else:
        lines = [line.text for line in read_lines(path, files, options)]
        marks = "\t;|" + "," * (options.decimal != "comma")
        marks += " " * all(map(_NUMBER.fullmatch, " ".join(lines[-1:]).split()))
        separator = next((mark for mark in marks if all(mark in t for t in lines[-5:])), "\0")
    rows = [split(text, separator) for text in lines if not text.startswith(("# ", "% "))]
    if not rows:
        raise InputError("the file is empty")
    rows = [[field] for field in rows[0]] if len(rows) == 1 else rows
    seen = Counter(field for row in rows for field in row)
    # Titles may stand above the header. A class may itself be called `target`, but then it recurs.
    headers = (
        n for n, row in enumerate(rows[:20]) if any(usual_role(f) and seen[f] == 1 for f in row)
    )
    rows = rows[next(headers, 0) :]
    width = max(map(len, rows))
    top, *_ = table = np.array([row + [""] * (width - len(row)) for row in rows])
    if len(table) == 1 or not any(map(_has_title, table.T)):
        # `0,5` then `1,5` may be decimal commas, so only words lose the numbers before them.
        is_numbered = width == 2 and top[0] in ("0", "1") and not _NUMBER.fullmatch(top[1])
        in_order = is_numbered and (np.diff(table[:, 0].astype(int)) == 1).all()
        return list(unpack("its values", table[:, 1:] if in_order else table))
    if len(rows[0]) < width:
        raise OptionError(
            f"its header names {len(rows[0])} of {width} columns. If a comma in it is a decimal "
            "mark, add --decimal comma"
        )
    # A column without a name is the index that pandas writes.
    columns = [(name, column) for name, column in zip(top, table[1:].T, strict=True) if name]
    return [variable for name, column in columns for variable in unpack(name, column)]
