"""Classes of one shape, which only their level, their range or their channels tell apart."""

import numpy as np

from echosphere.files.batch import Batch


def twins(gains=1, shifts=0, ratios=None, seed=0):
    """40 echoes of each class, in turns. `ratios` are those of a second channel to the first."""
    gains, shifts, second = np.broadcast_arrays(gains, shifts, ratios or 1)
    classes, shape = np.tile(np.arange(len(gains)), 40), np.full(32, 0.05)
    shape[10:16] = 0.5, 1, 0.3, 0.2, 0.8, 0.4
    first = gains[:, None] * np.array([np.roll(shape, shift) for shift in shifts])
    profiles = (np.stack([first, second[:, None] * first], 1) if ratios else first)[classes]
    speckle = np.random.default_rng(seed).uniform(0.8, 1.2, profiles.shape)
    return Batch((profiles * speckle).astype(np.float32), classes.astype(str))
