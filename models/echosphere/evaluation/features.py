"""Echoes as the rows that the peers and the toolbox's methods take."""

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.profiles.checks import by_channel, magnitudes, side_by_side
from echosphere.profiles.preprocess import preprocess
from echosphere.recognition.settings import Settings

_COMPRESSION = 0.3


def features_of(profiles: Array, settings: Settings) -> Float32s:
    """(echoes, values), with all that `settings` let the recognizer use, so that none has less.

    Channels come side by side, with one shift and one gain for all, so their ratios are kept.

    >>> features_of(np.ones((3, 2, 8)), Settings())[0, :2].tolist()
    [0.25, 0.25]
    """
    if settings.vectors:
        return np.asarray(side_by_side(profiles), np.float32)
    if profiles.ndim == 2 and settings.slides and settings.level == "free":
        return preprocess(profiles, _COMPRESSION)
    values = by_channel(np.abs(magnitudes(profiles)))
    rows = side_by_side(_centred(values) if settings.slides else values) ** _COMPRESSION
    if settings.level == "free":
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows, np.float32)


def all_channels(profiles: Array) -> Array:
    """The magnitude of all channels together, (echoes, cells)."""
    return profiles if profiles.ndim == 2 else np.hypot.reduce(np.abs(profiles), axis=1)


def _centred(values: Array) -> Array:
    """On the centroid that `preprocess` would find in all channels together."""
    total, cells = all_channels(values).astype(float), np.arange(values.shape[-1])
    weights = total**2 / (total + np.sqrt(np.mean(total**2, axis=1, keepdims=True)))
    turns = np.angle(weights @ np.exp(2j * np.pi * cells / len(cells))) / (2 * np.pi)
    first = np.rint(turns * len(cells)).astype(int) - len(cells) // 2
    return np.take_along_axis(values, (first[:, None, None] + cells) % len(cells), axis=2)
