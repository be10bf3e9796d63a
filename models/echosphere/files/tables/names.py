"""What the names of columns and variables say: units, series, and the parts of complex values."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

NUMBER = re.compile(r"(?:(?<![^\W_])-)?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?", re.IGNORECASE)
# In the names of a series, the first can only count echoes. The second may also count cells.
SWEEPS = re.compile("sweep|pulse|frame|chirp|shot|burst|脉冲")
ECHOES = re.compile(f"{SWEEPS.pattern}|echo|profile|hrrp|scan|look|trace|trial|take|run|meas")
DECIBELS = {"db", "dbm", "dbsm", "dbfs", "dbv", "dbw"}
DEGREES, RADIANS = {"deg", "degrees", "°"}, {"rad", "radians"}
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])(?!(?<=d)B(?![a-z])|Hz)")
_PARTS = {
    part: re.compile(rf"(?<![^\W\d_])({names})(?![^\W\d_])", re.IGNORECASE)
    for part, names in {
        "real": "real|re|i|in[ _-]?phase|实部",
        "imaginary": "imag(inary)?|im|q|quadrature|虚部",
        "phase": "phase|pha?|ang|deg(rees)?|rad(ians)?|相位",
        "magnitude": "(log|lin)?(mag(nitude)?)|amp(litude)?|abs|db[a-z]*|log|lin(ear)?|幅度",
    }.items()
}


def words(name: str) -> list[str]:
    """`trainLabels` has two words, and `dB` and `kHz` one."""
    return re.findall(r"[^\W_]+", _CAMEL_HUMP.sub(" ", name).casefold())


def says(name: str, units: set[str]) -> bool:
    return not units.isdisjoint(re.findall("[a-z]+|°", _CAMEL_HUMP.sub(" ", name).casefold()))


def numbers_in(name: str) -> list[float]:
    return [float(number.replace(",", ".")) for number in NUMBER.findall(name)]


def patterns_of(names: Iterable[str]) -> set[str]:
    """What thousands of numbered names say, in a few: `sweep 0 (dB)` for `sweep 7 (dB)`."""
    return set(NUMBER.sub("0", "\0".join(names)).split("\0"))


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


class Pair(NamedTuple):
    """The places of two parts. `polar` has their names, if they are a magnitude and a phase."""

    first: int
    second: int
    polar: str = ""


def pairs_of(names: Sequence[str]) -> dict[str, Pair]:
    """By the name that they share: `S21` for `S21(REAL)` and `S21(IMAG)`, `7` for `I7` and `Q7`."""
    everything = _CAMEL_HUMP.sub(" ", "\0".join(names))
    if not (_PARTS["imaginary"].search(everything) or _PARTS["phase"].search(everything)):
        return {}
    places: dict[tuple[str, str], list[int]] = {}
    for place, name in enumerate(everything.split("\0")):
        if part := next((part for part in _PARTS if _PARTS[part].search(name)), None):
            stem = re.sub(r"(?i)[(\[]\W*(m?v|u)?[)\]]|\bpart\b", "", _PARTS[part].sub("", name))
            places.setdefault((stem.strip(" _.:()[]°"), part), []).append(place)
    pairs = {}
    for (stem, part), firsts in places.items():
        seconds = places.get((stem, {"real": "imaginary", "magnitude": "phase"}.get(part, "")), [])
        # A header may repeat `Re,Im` without numbering them.
        for count, (first, second) in enumerate(zip(firsts, seconds, strict=False)):
            polar = f"{names[first]} and {names[second]}" * (part == "magnitude")
            pairs[f"{stem} {count}".strip() if firsts[1:] else stem] = Pair(first, second, polar)
    return pairs
