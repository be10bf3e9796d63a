"""The aspect convention, and a check that a tracker's hints keep to it."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, Float64s

_LEAST_ECHOES, _MOST_ECHOES = 30, 2_000
_AGREE_DEGREES = 20


def aspect_from(heading: ArrayLike, bearing: ArrayLike) -> Float64s:
    """Where the radar lies as seen from the target, in degrees clockwise from its nose.

    Parameters
    ----------
    heading : float or array
        Where the target's nose points, in degrees clockwise from north.
    bearing : float or array
        From the radar to the target, measured alike.

    Examples
    --------
    >>> aspect_from([180, 90, 0], bearing=0).tolist()  # head on, starboard side, flying away
    [0.0, 90.0, 180.0]
    """
    return np.asarray((np.subtract(bearing, heading, dtype=float) + 180) % 360)


def signed_degrees(degrees: Array) -> Array:
    return np.asarray((degrees + 180) % 360 - 180)


def degrees_apart(first: Array, second: Array) -> Array:
    return abs(signed_degrees(first - second))


class HintCheck:
    """Compares the latest hints with the aspects that a model estimated when it was given them."""

    def __init__(self) -> None:
        self._pairs = np.empty((2, 0))

    def add(self, hints: Array, estimates: Array, rejected: Array) -> Self:
        pairs = np.array([hints, estimates], float)[:, np.isfinite(hints + estimates) & ~rejected]
        self._pairs = np.append(self._pairs, pairs, axis=1)[:, -_MOST_ECHOES:]
        return self

    def mismatch(self) -> str | None:
        """A sentence with the likely cause, if most of them disagree."""
        return _mismatch(*self._pairs)


def _mismatch(hints: Array, estimates: Array) -> str | None:
    if len(hints) < _LEAST_ECHOES:
        return None
    agreeing = np.mean(degrees_apart(hints, estimates) <= _AGREE_DEGREES)
    if agreeing >= 0.5:
        return None
    readings = {"be {:+.0f}° off": hints, "turn the other way, {:+.0f}° off": -hints}
    if (np.abs(signed_degrees(hints)) <= 2 * np.pi).all():
        readings = {"be in radians": np.degrees(signed_degrees(hints))} | readings
    found = {cause: _usual_offset(each - estimates) for cause, each in readings.items()}
    cause = max(found, key=lambda each: found[each][0])
    share, offset = found[cause]
    facts = f"only {agreeing:.0%} of the aspect hints agree with the model's own estimates"
    if share < max(2 * agreeing, 0.25):
        return f"{facts}, and no one offset or unit explains that"
    if cause.startswith("be {") and abs(offset) > 180 - _AGREE_DEGREES:
        cause = "be 180° off, as if the line of sight were reversed"
    return f"{facts}; they seem to {cause.format(offset)}"


def _usual_offset(errors: Array) -> tuple[float, float]:
    """The largest share of `errors` that lie together, and their middle."""
    counts = np.bincount(np.rint(errors).astype(int) % 360, minlength=360)
    around = sum(np.roll(counts, by) for by in range(-_AGREE_DEGREES, _AGREE_DEGREES + 1))
    rest = signed_degrees(errors - (middle := np.argmax(around)))
    near = np.abs(rest) <= _AGREE_DEGREES + 1
    return float(near.mean()), float(signed_degrees(middle + np.median(rest[near])))
