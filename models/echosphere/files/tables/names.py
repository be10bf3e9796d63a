"""The words and numbers in the names of columns and variables."""

import re
from collections.abc import Iterable, Sequence

NUMBER = re.compile(r"(?:(?<![^\W_])-)?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)
# In the names of a series, the first can only count echoes. The second may also count cells.
SWEEPS = re.compile("sweep|pulse|frame|chirp|shot|burst|脉冲")
ECHOES = re.compile(f"{SWEEPS.pattern}|echo|profile|hrrp|scan|look|trace|trial|take|run|meas")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])(?!(?<=d)B(?![a-z])|Hz)")


def spaced(name: str) -> str:
    """`trainLabels` as `train Labels`, leaving `dB` and `kHz` whole."""
    return _CAMEL_HUMP.sub(" ", name)


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", spaced(name).casefold())


def names_decibels(name: str) -> bool:
    return (
        re.search(r"(?<![a-z])db(m|sm|fs|v|w)?(?![a-z])", spaced(name), re.IGNORECASE) is not None
    )


def numbers_in(name: str) -> list[float]:
    return [float(number.replace(",", ".")) for number in NUMBER.findall(name)]


def series_of(names: Sequence[str], among: Iterable[int] | None = None) -> dict[str, list[int]]:
    """The places of names that differ only in a number, by pattern: `cell0` for `cell_7`."""
    found: dict[str, list[int]] = {}
    places = list(range(len(names)) if among is None else among)
    text = NUMBER.sub("0", "\0".join([names[place] for place in places]).casefold())
    for place, pattern in zip(places, re.sub(r"[^\w\0]|_", "", text).split("\0"), strict=False):
        if "0" in pattern:
            found.setdefault(pattern, []).append(place)
    # Some programs sort columns by name, which puts cell_10 before cell_2.
    return {key: sorted(each, key=lambda p: numbers_in(names[p])) for key, each in found.items()}
