"""All frames of a model, by class."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Float64s, Int32s, Int64s
from echosphere.recognition.model.frame import NEGATIVES, Frame, FrameKey, Space
from echosphere.recognition.model.geometry import features_of
from echosphere.recognition.model.samples import Samples, joined
from echosphere.recognition.search.packing import Packed
from echosphere.recognition.search.queries import Queries, finish

_NONE_LEFT_OUT = np.empty((0, 0), np.int32)


class ClassFrames(NamedTuple):
    frames: dict[FrameKey, Frame]  # in key order
    layout: Int64s
    table: Float64s
    size: int


class Bank:
    """Never changed once made. It keeps alive the arrays whose addresses `packed` holds."""

    def __init__(self, space: Space, classes: Mapping[str, ClassFrames]) -> None:
        self.space = space
        self.labels = tuple(sorted(label for label in classes if label != NEGATIVES))
        # Negative examples come last, so that a class's index is the same with or without them.
        order = (*self.labels, NEGATIVES) if NEGATIVES in classes else self.labels
        self.classes = {label: classes[label] for label in order}
        groups = self.classes.values()
        self.size = sum(group.size for group in groups)
        self.packed = Packed(
            np.concatenate([group.layout for group in groups] or [np.empty((0, 0), np.int64)]),
            np.concatenate([group.table for group in groups]) if groups else np.empty((0, 0)),
            np.array([0, *accumulate(len(group.table) for group in groups)]),
            space.geometry.padded_axes,
            space.floors,
            space.geometry.axes.shape[1],
            space.geometry.scale.stride,
            space.gamma,
            space.settings.power,
        )

    def frames_of(self, label: str) -> dict[FrameKey, Frame]:
        return self.classes[label].frames if label in self.classes else {}

    def frames(self) -> Iterator[tuple[FrameKey, Frame]]:
        """In the order of the table."""
        for group in self.classes.values():
            yield from group.frames.items()

    def samples(self) -> tuple[Samples, Array]:
        """Every sample, in the order of the table, and the index of its class."""
        sizes = [group.size for group in self.classes.values()]
        every = joined([frame.samples for _, frame in self.frames()])
        return every, np.repeat(np.arange(len(sizes)), sizes)

    def replacing(self, changed: Mapping[FrameKey, Frame | None]) -> "Bank":
        """A bank with these frames put in, or taken out where None."""
        touched = {label: dict(self.frames_of(label)) for label in {key.label for key in changed}}
        for key, frame in changed.items():
            if frame is None:
                touched[key.label].pop(key, None)
            else:
                touched[key.label][key] = frame
        classes = dict(self.classes)
        for label, frames in touched.items():
            classes.pop(label, None)
            if frames:
                ordered = {key: frames[key] for key in sorted(frames)}
                layout = np.array([frame.layout for frame in ordered.values()])
                table = np.array([frame.row for frame in ordered.values()])
                size = sum(len(frame.alpha) for frame in frames.values())
                classes[label] = ClassFrames(ordered, layout, table, size)
        return Bank(self.space, classes)


def prepare(
    bank: Bank,
    magnitudes: Float32s,
    hints: Float32s | None = None,
    snr_db: Float32s | None = None,
    left_out: Int32s = _NONE_LEFT_OUT,
) -> Queries:
    """Checked magnitudes as the search of `bank` takes them."""
    settings = bank.space.settings
    features, snr = features_of(settings, magnitudes, snr_db)
    hints = np.full(len(snr), np.nan, np.float32) if hints is None else hints.copy()
    queries = Queries(features, snr, np.empty_like(snr), hints, settings.aspect_tolerance, left_out)
    finish(bank.packed, queries, bank.space.geometry.floor_curve, len(bank.labels))
    return queries
