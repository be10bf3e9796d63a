"""scikit-learn's OneClassSVM for each class and aspect frame, at one kernel width."""

import numpy as np

from benchmarks.protocols import Echoes
from benchmarks.scorecard.neighbour import HINT_DEGREES, degrees_apart
from echosphere.arrays import Array
from echosphere.evaluation.frame_svms import FrameBank, frames_of, spread_of

_ROWS_AT_ONCE = 256


def class_scores(train: Echoes, test: Echoes, hints: bool, width_factor: float) -> dict[str, Array]:
    """Each class's best frame, (echoes, classes), for each way to scale a frame. Takes features."""
    frames = frames_of(train.profiles, train.labels, train.aspects)
    gamma = width_factor / spread_of(train.profiles)
    bank = FrameBank(train.profiles, train.labels, frames, gamma)
    parts = np.array_split(test.profiles, -(-len(test.labels) // _ROWS_AT_ONCE))
    sums = np.concatenate([bank.log_sums(part) for part in parts])
    if hints:
        centres = np.array([train.aspects[frames == frame].mean() for frame in np.unique(frames)])
        sums[degrees_apart(test.aspects, centres) > HINT_DEGREES] -= 1e3
    starts = np.unique(bank.labels, return_index=True)[1]
    return {
        scale: np.maximum.reduceat(sums - offsets, starts, axis=1)
        for scale, offsets in bank.log_scales.items()
    }
