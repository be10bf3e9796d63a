"""What a file may hold beside its profiles: how each thing is named, and how it is written."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Literal, cast

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.options import NOTHING, OptionError, ReadOptions
from echosphere.files.spreadsheet import unguard
from echosphere.files.tables.names import words

# Each is a field of both Batch and ReadOptions.
Role = Literal["labels", "aspects", "tracks", "ids", "snr", "times", "cell_metres"]

# An SNR or a time is read only on request, since its definition and its unit vary.
_USUAL_NAMES: dict[Role, str] = {
    "labels": r"(target )?(labels?|class(es)?|category|type)( (id|name)s?)?( \d+)?"
    r"|targets?( names?)?|y|标签|类别",
    "aspects": r"(target )?(aspects?|azimuths?|az)( angles?)?|angles?|方位角|姿态角",
    "tracks": r"tracks?( ?(ids?|number|no))?|航迹",
    "ids": r"(echo )?ids?",
    "snr": r"(?!)",
    "times": r"(?!)",
    "cell_metres": r"cell (metres|meters)",
}
ROLES = tuple(_USUAL_NAMES)
MEASURED = ("aspects", "snr", "times", "cell_metres")
_ANY_ROLE = re.compile("|".join(f"(?P<{role}>{names})" for role, names in _USUAL_NAMES.items()))
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_RADIANS = {"rad", "radians"}
_QUALIFIERS = {
    "train",
    "training",
    "test",
    "val",
    "out",
    "all",
    "true",
    "deg",
    "degrees",
} | _RADIANS


class NameNotFound(OptionError):
    """The file has no variable or column of the name that an option gives."""

    def __init__(self, option: str, name: str, holds: str) -> None:
        nor = ", nor is there such a file" * ("." in name)
        super().__init__(f"--{option} names {name!r}: nothing in it has that name{nor}. {holds}")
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
    return cast(Role, found.lastgroup) if (found := _ANY_ROLE.fullmatch(plain)) else None


def names_radians(name: str) -> bool:
    return not _RADIANS.isdisjoint(words(name))


def choose(role: Role, candidates: Sequence[str]) -> str | None:
    """The one name, among those that usually have this role, that has it in this file."""
    exact = [name for name in candidates if words(name)[-1] in (role, role[:-1])]
    for names in (candidates, exact):
        if len(names) == 1:
            return names[0]
    if candidates:
        raise OptionError(
            f"the {role} could be {' or '.join(candidates)}: add --{role} NAME, or --{role} none"
        )
    return None


def is_whole(values: Array) -> bool:
    return bool(np.all((values == np.round(values.real)) & (np.abs(values) < np.float64(2**63))))


def is_one_hot(values: Array) -> bool:
    return bool(((values == 1).sum(axis=1) == 1).all() and np.isin(values, (-1, 0, 1)).all())


def convert(role: Role, values: Array, classes: Sequence[str] | None = None) -> Array:
    """A role's values, (echoes, columns), as one per echo. `classes` names one-hot columns."""
    if role == "labels" and values.shape[1] > 1:
        positions = _one_hot_positions(_numbers("one-hot labels", values))
        return positions if classes is None else np.array(classes)[positions]
    if role in MEASURED:
        return _numbers(role, values[:, 0])
    return _identifiers(role, values[:, 0])


def _one_hot_positions(values: Array) -> Array:
    if not is_one_hot(values):
        row = next(row for row in range(len(values)) if not is_one_hot(values[row : row + 1]))
        raise InputError(
            f"one-hot labels need a single 1 among 0s, not {values[row].tolist()}", row
        )
    positions: Array = values.argmax(axis=1)
    return positions


def _numbers(meaning: str, values: Array) -> Array:
    if values.dtype.kind != "U":
        return np.asarray(values.real, dtype=np.float64)
    with suppress(ValueError):
        return np.array(values.tolist(), np.float64)

    def number(text: str) -> float:
        try:
            plain = unicodedata.normalize("NFKC", text).removesuffix("°")
            plain = plain.replace(",", ".").replace("−", "-")
            return np.nan if text.casefold() in _MISSING else float(plain)
        except ValueError:
            row = int(np.argwhere(values == text)[0, 0])
            raise InputError(f"{meaning} must be numbers, not {text!r}", row) from None

    return _each_distinct(number, values.ravel(), np.float64).reshape(values.shape)


def _identifiers(role: Role, values: Array) -> Array:
    if values.dtype.kind == "U":
        if _are_plain(values.tolist()):
            return values
        return _each_distinct(_track if role == "tracks" else _identifier, values, str)
    if values.dtype.kind in "biu":
        return values.astype(np.int64 if values.dtype.kind == "b" else values.dtype.type)
    missing = np.isnan(values)
    numbers = np.where(missing, 0, values)
    if not is_whole(numbers):
        row = next(row for row in range(len(numbers)) if not is_whole(numbers[row]))
        raise InputError(f"{role} must be text or whole numbers, not {values[row]}", row)
    whole = numbers.real.astype(np.int64)
    return np.where(missing, "", whole.astype(str)) if missing.any() else whole


def _are_plain(texts: list[str]) -> bool:
    """Whether none needs a second look, which is far quicker to tell for all of them at once."""
    joined = "\n".join(texts)
    plain = joined.isascii() and "'" not in joined and "e+" not in joined
    return plain and _MISSING.isdisjoint(joined.lower().split("\n"))


def _identifier(text: str) -> str:
    # NumPy's savetxt and MATLAB's save -ascii write class 3 as 3.0000000e+00.
    if re.fullmatch(r"-?\d[.,]\d{6,}e\+\d\d", text):
        number = float(text.replace(",", "."))
        return str(int(number)) if number.is_integer() else text
    # Spellings that look the same must not become two classes.
    return unicodedata.normalize("NFC", unguard(text).replace("\xa0", " "))


def _track(text: str) -> str:
    return "" if text.casefold() in _MISSING else _identifier(text)


def _each_distinct(change: Callable[[str], object], texts: Array, dtype: type) -> Array:
    each = texts.tolist()
    places = {text: place for place, text in enumerate(dict.fromkeys(each))}
    changed: Array = np.array([change(text) for text in places], dtype)
    return changed[np.fromiter(map(places.__getitem__, each), np.intp, len(each))]
