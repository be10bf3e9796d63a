"""What a file may hold beside its profiles: how each thing is named, and how it is written."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any, Literal, cast, get_args

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import NOTHING, OptionError, ReadOptions, flag
from echosphere.files.spreadsheet import unguard
from echosphere.files.tables.names import DEGREES, RADIANS, words
from echosphere.files.tables.numbers import Spelling, text_of

# Each is a field of both Batch and ReadOptions.
Role = Literal["labels", "aspects", "tracks", "ids", "sensors", "snr", "times", "cell_metres"]
ROLES: tuple[Role, ...] = get_args(Role)
MEASURED = ("aspects", "snr", "times", "cell_metres")
# An SNR or a time is read only on request, since its definition and its unit vary.
_USUAL_NAMES = re.compile(
    r"(?P<labels>(target )?(labels?|class(es)?|category|type)( (id|name)s?)?( \d+)?"
    r"|targets?( names?)?|y|标签|类别)"
    r"|(?P<aspects>(target )?(aspects?|azimuths?|az)( angles?)?|angles?|方位角|姿态角)"
    r"|(?P<tracks>tracks?( ?(ids?|number|no))?|航迹)|(?P<ids>(echo )?ids?)|(?P<sensors>sensors?)"
    r"|(?P<cell_metres>cell (metres|meters))"
)
_QUALIFIERS = {"train", "training", "test", "val", "out", "all", "true"} | DEGREES | RADIANS
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
# NumPy, MATLAB and Excel may write class 3 as 3.00E+00.
_IN_EXPONENT_FORM = re.compile(r"-?\d[.,]\d+[eE]\+\d\d+")


class NameNotFound(InputError):
    """The file has no variable or column of the name that an option gives."""

    def __init__(self, option: str, name: str, holds: str) -> None:
        cause = "nothing in it has that name" + ", nor is there such a file" * ("." in name)
        super().__init__(f"{flag(option)} names {name!r}: {cause}. {holds}")
        self.option = option


def named_roles(options: ReadOptions) -> dict[Role, str]:
    """The roles for which the options name a variable, a column or a file."""
    given = {role: getattr(options, role) for role in ROLES}
    return {role: name for role, name in given.items() if isinstance(name, str) and name != NOTHING}


def open_roles(options: ReadOptions, settled: Collection[Role]) -> list[Role]:
    """The roles that are still to be looked for under their usual names."""
    labelled = ["labels"] if options.label or options.label_columns or options.class_per else []
    return [r for r in ROLES if getattr(options, r) is None and r not in (*settled, *labelled)]


def usual_role(name: str) -> Role | None:
    """The role that a name such as `trainLabels` or `Azimuth (deg)` usually has."""
    plain = " ".join(word for word in words(name) if word not in _QUALIFIERS)
    return cast(Role, found.lastgroup) if (found := _USUAL_NAMES.fullmatch(plain)) else None


def remedies(role: Role) -> tuple[str, ...]:
    """The options that say where a role is, or how to do without."""
    return ("cell-metres SIZE",) if role == "cell_metres" else (f"{role} NAME", f"{role} none")


def choose(role: Role, candidates: Sequence[str]) -> str | None:
    """The one name, among those that usually have this role, that has it in this file."""
    exact = [name for name in candidates if words(name)[-1] in (role, role[:-1])]
    if len(candidates) > 1 and len(exact) != 1:
        raise OptionError(f"the {role} could be {' or '.join(candidates)}", *remedies(role))
    return next(iter(exact or candidates), None)


def is_whole(values: Array) -> Array:
    return np.asarray((values == np.round(values.real)) & (np.abs(values) < np.float64(2**63)))


def is_one_hot(values: Array) -> Array:
    """For each row."""
    return np.asarray(((values == 1).sum(axis=1) == 1) & np.isin(values, (-1, 0, 1)).all(axis=1))


def convert(role: Role, values: Array, classes: Sequence[str] | None = None) -> Array:
    """A role's values, (echoes, columns), as one per echo. `classes` names one-hot columns."""
    if role == "labels" and values.shape[1] > 1:
        numbers = _numbers("one-hot labels", values)
        _require(is_one_hot(numbers), "one-hot labels need a single 1 among 0s", numbers)
        positions: Array = numbers.argmax(axis=1)
        return positions if classes is None else np.array(classes)[positions]
    if role in MEASURED:
        return _numbers(role, values)[:, 0]
    values = values[:, 0]
    if values.dtype.kind in "UO":
        cells = values.tolist()
        spelled = {cell: _identifier(cell, role) for cell in set(cells)}
        return np.array([spelled[cell] for cell in cells], str)
    if values.dtype.kind in "fc":
        missing = np.isnan(values)
        _require(missing | is_whole(values), f"{role} must be text or whole numbers", values)
        whole = np.where(missing, 0, values.real).astype(np.int64)
        values = np.where(missing, "", whole.astype(str)) if missing.any() else whole
    kind = np.int64 if values.dtype == bool else values.dtype.type
    return values.astype(str if role == "sensors" else kind)


def _require(sound: Array, rule: str, values: Array) -> None:
    if not sound.all():
        row = int(sound.argmin())
        raise InputError(f"{rule}, not {values[row : row + 1].tolist()[0]!r}", row)


def _numbers(meaning: str, values: Array) -> Array:
    def number(cell: Any) -> complex:
        if (found := point.number(cell)) is None:
            text = text_of(cell).removesuffix("°")
            found = np.nan if text.casefold() in _MISSING else comma.number(text)
        if found is None:
            row = int(np.argwhere(values == cell)[0, 0])
            raise InputError(f"{meaning} must be numbers, not {cell!r}", row)
        return found

    point, comma = Spelling("."), Spelling(",")
    numbers = np.array(
        [*map(number, values.ravel().tolist())] if values.dtype.kind in "UO" else values
    )
    return numbers.real.astype(np.float64).reshape(values.shape)


def _identifier(cell: Any, role: Role) -> str:
    text = text_of(cell)
    if role in ("tracks", "sensors") and text.casefold() in _MISSING:
        return ""
    if _IN_EXPONENT_FORM.fullmatch(text) and (number := float(text.replace(",", "."))).is_integer():
        return text_of(number)
    # Spellings that look the same must not become two classes.
    return unicodedata.normalize("NFC", unguard(text).replace("\xa0", " "))
