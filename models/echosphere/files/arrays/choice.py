"""Which of a file's variables are the profiles, and which say something about each echo."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import prod

import numpy as np

from echosphere.errors import InputError
from echosphere.files.arrays.channels import as_channels
from echosphere.files.arrays.variables import BROKEN_LINK, Variable, listing
from echosphere.files.options import OptionError, flag
from echosphere.files.tables.axes import quantity
from echosphere.files.tables.names import words
from echosphere.files.tables.roles import MEASURED, NameNotFound, Role, is_whole, usual_role
from echosphere.limits import MIN_CELLS

SAMPLE_ROWS = 256
_DATA_WORD = re.compile(r"^(hrrps?|profiles|data)_|_(hrrps?|profiles|data)$", re.IGNORECASE)


def distinct(variables: Iterable[Variable]) -> list[Variable]:
    """Each once, though links may give it several names."""
    return list({variable.fetch or variable.name: variable for variable in variables}.values())


def _matching(variables: list[Variable], name: str) -> list[Variable]:
    wanted = name.strip("/").replace("/", ".")
    return [v for v in variables if v.name == wanted] or distinct(
        v for v in variables if f".{v.name}".casefold().endswith(f".{wanted}".casefold())
    )


def named(variables: list[Variable], name: str, option: str) -> Variable:
    found = _matching(variables, name)
    if not found:
        raise NameNotFound(option, name, f"The file holds {listing(variables)}")
    if len(found) > 1:
        raise InputError(f"{flag(option)} names {name!r}, which could be any of {listing(found)}")
    if found[0].fetch is None:
        raise InputError(f"{name} cannot be read: it holds {found[0].kind}")
    return found[0]


def role_of(variable: Variable) -> Role | None:
    """The role that its name usually has, if its values allow that."""
    role = usual_role(variable.name.rpartition(".")[2])
    if role is None or role in MEASURED or not variable.is_numeric or not prod(variable.shape):
        return role
    # A `y` of fractions is a position or a signal, not a label.
    sample = variable.part(int(np.argmax(variable.shape or 0)), 0, SAMPLE_ROWS)
    return role if is_whole(np.nan_to_num(sample)).all() else None


def _candidates(variables: list[Variable], fewest: int = MIN_CELLS) -> list[Variable]:
    found = [v for v in variables if v.is_numeric and max(v.shape, default=0) >= fewest]
    matrices = [v for v in found if len(v.shape) > 1 and not v.is_half]
    vectors = [v for v in found if len(v.shape) == 1 and not v.is_half]
    vectors = [v for v in vectors if role_of(v) in (None, "sensors") and not quantity(v.title)]
    plain = [v for v in matrices if role_of(v) in (None, "sensors")]
    alone = [v for v in found if len(variables) == 1 and role_of(v) != "labels"]
    # Whatever a broken link led to may be the profiles.
    lost = [v for v in variables if v.kind.startswith(BROKEN_LINK) and not role_of(v)]
    return distinct(plain or vectors or matrices or alone) + lost


def find_profiles(variables: list[Variable], name: str | None, fewest: int = MIN_CELLS) -> Variable:
    if name and "," in name and not _matching(variables, name):
        return as_channels([find_profiles(variables, each.strip()) for each in name.split(",")])
    if name is None and any(v.name.casefold() == "profiles" for v in variables):
        name = "profiles"
    found = _candidates(variables, fewest) if name is None else [named(variables, name, "variable")]
    if len(found) == 1 and not prod(named(found, found[0].name, "variable").shape):
        raise InputError(f"{found[0]} holds no profiles")
    if len(found) != 1 or not found[0].is_numeric or not found[0].shape:
        trouble = "several variables could be" if found[1:] else "no variable looks like"
        each = "class-per variable; if each is one class" * (len(found) > 1)
        both = "variable A,B; if each is a channel" * (len(found) > 1)
        holds = f"The file holds {listing(variables)}"
        raise OptionError(f"{trouble} the profiles", "variable NAME", each, both, then=holds)
    return found[0]


def find_classes(
    variables: list[Variable], name: str | None
) -> Iterator[tuple[str, Variable, list[Variable]]]:
    """Each class's name and profiles, and the variables that are not another class's."""
    found = _matching(variables, name) if name else _candidates(variables)
    found = [find_profiles(variables, v.name) for v in found] or [find_profiles(variables, name)]
    paths = [variable.name.split(".") for variable in found]
    # Of `trial.cart.hrrp` and `trial.pole.hrrp`, what differs is the class.
    shared = set.intersection(*map(set, paths)) if len(found) > 1 else set(paths[0][:-1])
    labels = [".".join(part for part in path if part not in shared) for path in paths]
    labels = [_DATA_WORD.sub("", label) or label for label in labels]
    marks = [set(words(label)) for label in labels]

    def owner(variable: Variable) -> int | None:
        within = [n for n, mark in enumerate(marks) if mark <= set(words(variable.name))]
        return max(within, key=lambda n: len(marks[n]), default=None)

    owned = [(owner(v), v) for v in variables if v not in found]
    for number, (label, profiles) in enumerate(zip(labels, found, strict=True)):
        # Without the class in its name, `cart_azimuth` is found as any `azimuth` is.
        own = [
            replace(v, name=" ".join(w for w in words(v.title) if w not in marks[number]) or v.name)
            for whose, v in owned
            if whose == number
        ]
        yield label, profiles, own + [v for whose, v in owned if whose is None]
