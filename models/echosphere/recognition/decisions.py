"""What a recognizer says about a batch of echoes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Int32s, Int64s

TRACK_STATES = ("undecided", "recognized", "unknown")


@dataclass(eq=False)
class Decisions:
    """One entry per echo in each array. Track fields are None unless tracks were given."""

    version: int
    calibration: str  # "none", "estimated" or "measured"
    classes: tuple[str, ...] | tuple[int, ...]
    nearest_index: Int32s  # into `classes`; −1 from an empty model
    rejected: Bools
    score: Float32s  # higher fits better
    p_value: Float32s  # the share of known echoes that fit no better; NaN if uncalibrated
    aspect: Float32s  # degrees; NaN if the nearest samples have none
    snr_db: Float32s
    track_index: Int32s | None = None
    track_score: Float32s | None = None
    track_code: Array | None = None  # into TRACK_STATES; −1 for an echo without a track
    track_aspect: Float32s | None = None  # degrees, by the track's leading class
    top_index: Int32s | None = None  # (echoes, top), padded with −1
    top_scores: Float32s | None = None

    def __len__(self) -> int:
        return len(self.rejected)

    @cached_property
    def nearest(self) -> Array:
        """The class that fits best, whether or not the echo is rejected."""
        return _named(self.classes, self.nearest_index)

    @cached_property
    def track_nearest(self) -> Array | None:
        return None if self.track_index is None else _named(self.classes, self.track_index)

    @cached_property
    def track_state(self) -> Array | None:
        return None if self.track_code is None else _named(TRACK_STATES, self.track_code)

    @cached_property
    def top_labels(self) -> Array | None:
        return None if self.top_index is None else _named(self.classes, self.top_index)


def _named(names: tuple[str, ...] | tuple[int, ...], index: Array) -> Array:
    table = np.array([*names, None], object) if (index < 0).any() else np.array(names)
    return table[index]


@dataclass(eq=False)
class Detections:
    """One entry in each array for each target found, by window and then by cell."""

    row: Int64s  # its window
    cell: Int64s  # its centre, in that window's own cells
    length: Int64s  # the cells over which it stands out
    profiles: Float32s  # (targets, the model's cells): as cut out, and ready to be learned
    decisions: Decisions

    def __len__(self) -> int:
        return len(self.row)
