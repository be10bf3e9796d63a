"""All frames of a model, by class."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from echosphere.arrays import Array
from echosphere.recognition.model.frame import NEGATIVES, Frame, FrameKey, Space, build_frame
from echosphere.recognition.model.samples import Samples, joined
from echosphere.recognition.search.nearness import Packed
from echosphere.recognition.search.packing import PackedClass, pack_class
from echosphere.recognition.search.templates import level_of


class ClassFrames(NamedTuple):
    frames: dict[FrameKey, Frame]  # in key order
    packed: PackedClass
    size: int


class Bank:
    """Never changed once made. It keeps alive the arrays whose addresses `packed` holds."""

    def __init__(self, space: Space, classes: Mapping[str, ClassFrames]) -> None:
        self.space, self.cells = space, space.geometry.cells
        self.labels = tuple(sorted(label for label in classes if label != NEGATIVES))
        # Negative examples come last, so that a class's index is the same with or without them.
        order = (*self.labels, NEGATIVES) if NEGATIVES in classes else self.labels
        self.classes = {label: classes[label] for label in order}
        self.size = sum(group.size for group in classes.values())
        constants = space.recipe.constants
        self.packed = Packed(
            np.array([group.packed.row for group in self.classes.values()], np.int64),
            space.geometry.padded_axes,
            space.shaping,
            constants._replace(sphere_share=1.0) if space.settings.rule == "cosine" else constants,
            space.settings.aspect_tolerance,
            space.settings.exhaustive,
        )

    def frames_of(self, label: str) -> dict[FrameKey, Frame]:
        return self.classes[label].frames if label in self.classes else {}

    def frames(self) -> Iterator[tuple[FrameKey, Frame]]:
        """Class by class, in the order of their templates."""
        for group in self.classes.values():
            yield from group.frames.items()

    def samples(self) -> tuple[Samples, Array]:
        """A copy of every sample, in the order of `frames`, and the index of its class."""
        sizes = [group.size for group in self.classes.values()]
        every = joined([frame.samples for _, frame in self.frames()])
        return every, np.repeat(np.arange(len(sizes)), sizes)

    def holding(self, members: Mapping[FrameKey, Samples | None]) -> "Bank":
        """A bank in which these frames hold these samples, or are gone where there are none."""
        touched = {label: dict(self.frames_of(label)) for label in {key.label for key in members}}
        for key, samples in members.items():
            before = touched[key.label].pop(key, None)
            if samples is not None and samples.size:
                touched[key.label][key] = build_frame(self.space, key.label, samples, before)
        classes = {label: group for label, group in self.classes.items() if label not in touched}
        classes |= {label: _class_of(label, frames) for label, frames in touched.items() if frames}
        return Bank(self.space, classes)


def _class_of(label: str, frames: dict[FrameKey, Frame]) -> ClassFrames:
    ordered = {key: frames[key] for key in sorted(frames)}
    snr_db = np.sort(np.concatenate([frame.snr_db for frame in ordered.values()]))
    # The median, as a target that fills the window at some aspects reads as noisy there.
    # Negative examples are often noise or clutter, and must not coarsen the whole model.
    level = 0 if label == NEGATIVES else level_of(float(snr_db[len(snr_db) // 2]))
    packed = pack_class([frame.packed for frame in ordered.values()], level)
    return ClassFrames(ordered, packed, len(snr_db))
