"""Complex values stored as two named parts: real and imaginary, or magnitude and phase."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echosphere.arrays import Array
from echosphere.errors import InputError
from echosphere.files.tables.names import names_decibels, spaced

_PARTS = {
    part: re.compile(rf"(?<![^\W\d_])({names})(?![^\W\d_])", re.IGNORECASE)
    for part, names in {
        "real": "real|re|i|in[ _-]?phase|实部",
        "imaginary": "imag(inary)?|im|q|quadrature|虚部",
        "phase": "phase|pha?|ang|deg(rees)?|rad(ians)?|相位",
        "magnitude": "(log|lin)?(mag(nitude)?)|amp(litude)?|abs|db[a-z]*|log|lin(ear)?|幅度",
    }.items()
}


@dataclass(frozen=True)
class Pair:
    """The places of the two parts among some names, and the words of each that matter."""

    first: int
    second: int
    polar: bool
    words: frozenset[str]

    def join(self, first: Array, second: Array) -> Array:
        if not self.polar:
            return np.asarray(first + np.complex64(1j) * second)
        if (
            self.words & {"log", "logmag"}
            or any(map(names_decibels, self.words))
            or (first < 0).any()
        ):
            first = 10 ** (first / 20)
        largest = np.fmax.reduce(np.abs(second), axis=None)
        degrees, radians = self.words & {"deg", "degrees"}, self.words & {"rad", "radians"}
        if not degrees and not radians and largest > 360:
            raise InputError("the phase is unwrapped and has no unit: put deg or rad in its name")
        if degrees or (not radians and largest > 6.3):
            second = np.radians(second)
        return np.asarray(first * np.exp(1j * second))


def pairs_of(names: Sequence[str]) -> dict[str, Pair]:
    """By the name that they share: `S21` for `S21(REAL)` and `S21(IMAG)`, `7` for `I7` and `Q7`."""
    everything = spaced(" ".join(names))
    if not (_PARTS["imaginary"].search(everything) or _PARTS["phase"].search(everything)):
        return {}
    places: dict[tuple[str, str], list[int]] = {}
    for place, name in enumerate(map(spaced, names)):
        if part := next((part for part in _PARTS if _PARTS[part].search(name)), None):
            stem = re.sub(r"(?i)[(\[]\W*(m?v|u)?[)\]]|\bpart\b", "", _PARTS[part].sub("", name))
            places.setdefault((stem.strip(" _.:()[]°"), part), []).append(place)
    pairs = {}
    for (stem, part), firsts in places.items():
        seconds = places.get((stem, {"real": "imaginary", "magnitude": "phase"}.get(part, "")), [])
        # A header may repeat `Re,Im` without numbering them.
        for count, (first, second) in enumerate(zip(firsts, seconds, strict=False)):
            said = frozenset(
                re.findall("[a-z]+", spaced(f"{names[first]} {names[second]}").lower())
            )
            name = f"{stem} {count}".strip() if len(firsts) > 1 else stem
            pairs[name] = Pair(first, second, part == "magnitude", said)
    return pairs
