"""Echoes as the rows that the peers and the toolbox's methods take."""

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.profiles.checks import by_channel, magnitudes, side_by_side
from echosphere.profiles.preprocess import centred, preprocess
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
    rows = side_by_side(centred(values, values) if settings.slides else values) ** _COMPRESSION
    if settings.level == "free":
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows, np.float32)
