"""What a recognizer says about a batch of echoes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echosphere.arrays import Array, Bools, Float32s, Float64s, Int32s, Int64s
from echosphere.kernels.unknown_label import label_array

TRACK_STATES = ("undecided", "recognized", "unknown")
UNDECIDED, RECOGNIZED, UNKNOWN = range(3)
REASONS = ("unlike", "too_noisy", "aspect_not_covered", "negative", "no_model")
UNLIKE, TOO_NOISY, ASPECT_NOT_COVERED, NEGATIVE, NO_MODEL = range(5)


@dataclass(eq=False)
class Decisions:
    """One entry per echo in each array. Track fields are None unless tracks were given."""

    version: int
    calibration: str  # "none", "estimated" or "measured"
    classes: tuple[str | int, ...]
    nearest_index: Int32s  # into `classes`; −1 from an empty model
    rejected: Bools
    reason_code: Int32s  # into REASONS; −1 for an echo that is not rejected
    probability: Float32s  # of the nearest class, given that the target is of a known one
    score: Float32s  # higher fits better
    p_value: Float32s  # the share of known echoes that fit no better; NaN if uncalibrated
    aspect: Float32s  # degrees; NaN if the nearest samples have none
    snr_db: Float32s
    track_index: Int32s | None = None
    track_code: Int32s | None = None  # into TRACK_STATES; −1 for an echo without a track
    track_probability: Float32s | None = None
    track_score: Float32s | None = None
    track_aspect: Float32s | None = None  # degrees, by the track's leading class
    top_index: Int32s | None = None  # (echoes, top), padded with −1
    top_probabilities: Float64s | None = None
    top_scores: Float32s | None = None

    def __len__(self) -> int:
        return len(self.rejected)

    @cached_property
    def nearest(self) -> Array:
        """The likeliest class, whether or not the echo is rejected."""
        return _named(self.classes, self.nearest_index)

    @cached_property
    def reason(self) -> Array:
        """Why each echo is rejected, or None."""
        return np.array([*REASONS, None], object)[self.reason_code]

    @cached_property
    def track_nearest(self) -> Array | None:
        return None if self.track_index is None else _named(self.classes, self.track_index)

    @cached_property
    def track_state(self) -> Array | None:
        return None if self.track_code is None else _named(TRACK_STATES, self.track_code)

    @cached_property
    def top_labels(self) -> Array | None:
        return None if self.top_index is None else _named(self.classes, self.top_index)


def _named(names: tuple[str | int, ...], index: Array) -> Array:
    return label_array([*names, None] if (index < 0).any() else names)[index]


@dataclass(eq=False)
class Detections:
    """One entry in each array for each target found, by window and then by cell."""

    row: Int64s  # its window
    cell: Int64s  # its centre, in that window's own cells
    length: Int64s  # the cells over which it stands out
    profiles: Float32s  # (targets, the model's cells): as cut out, and ready to be learned
    strongest: Bools  # whether it is its window's strongest, which alone has the window's track
    decisions: Decisions

    def __len__(self) -> int:
        return len(self.row)
