"""All frames of a model, by class."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Bools, Float32s
from echosphere.recognition.model.frame import NEGATIVES, Frame, FrameKey, build_frame
from echosphere.recognition.model.geometry import Basis
from echosphere.recognition.model.samples import Samples
from echosphere.recognition.spaces.space import TemplateFacts, level_of


class ClassFrames(NamedTuple):
    frames: dict[FrameKey, Frame]  # in key order
    size: int  # in samples
    level: int  # of the noise in them
    aspects: Float32s  # of its templates
    packed: Any  # by the space


class Bank:
    """Never changed once made."""

    def __init__(self, basis: Basis, classes: Mapping[str, ClassFrames]) -> None:
        self.basis, self.space, self.cells = basis, basis.space, basis.geometry.form.cells
        self.labels = tuple(sorted(label for label in classes if label != NEGATIVES))
        # Negative examples come last, so that a class's index is the same with or without them.
        order = (*self.labels, NEGATIVES) if NEGATIVES in classes else self.labels
        self.classes = {label: classes[label] for label in order}
        self.size = sum(group.size for group in classes.values())

    @cached_property
    def index(self) -> Any:
        return self.space.index([group.packed for group in self.classes.values()])

    @cached_property
    def covered(self) -> Bools:
        """For each degree, whether any class has been seen within a hint's tolerance of it."""
        aspects = np.concatenate([self.classes[label].aspects for label in self.labels])
        if np.isnan(aspects).any():
            return np.ones(360, bool)
        reach = int(self.basis.settings.aspect_tolerance) + 1
        seen = np.tile(np.bincount(aspects.astype(int) % 360, minlength=360), 4).cumsum()
        return np.asarray(seen[360 + reach : 720 + reach] > seen[359 - reach : 719 - reach])

    def frames_of(self, label: str) -> dict[FrameKey, Frame]:
        return self.classes[label].frames if label in self.classes else {}

    def frames(self) -> Iterator[tuple[FrameKey, Frame]]:
        """Class by class, in the order of their templates."""
        for group in self.classes.values():
            yield from group.frames.items()

    def holding(self, members: Mapping[FrameKey, Samples | None]) -> "Bank":
        """A bank in which these frames hold these samples, or are gone where there are none."""
        touched = {label: dict(self.frames_of(label)) for label in {key.label for key in members}}
        for key, samples in members.items():
            before = touched[key.label].pop(key, None)
            if samples is not None and samples.size:
                touched[key.label][key] = build_frame(self.basis, samples, before)
        classes = {label: group for label, group in self.classes.items() if label not in touched}
        classes |= {name: _class_of(self.basis, name, own) for name, own in touched.items() if own}
        return Bank(self.basis, classes)


def _class_of(basis: Basis, label: str, frames: dict[FrameKey, Frame]) -> ClassFrames:
    ordered = {key: frames[key] for key in sorted(frames)}
    own, space = ordered.values(), basis.space
    snr_db = np.sort(np.concatenate([frame.snr_db for frame in own]))
    # The median, as a target that fills the window at some aspects reads as noisy there.
    # Negative examples are often noise or clutter, and must not coarsen the whole model.
    level = min(level_of(snr_db[len(snr_db) // 2]), space.levels - 1) * (label != NEGATIVES)
    aspects = np.concatenate([frame.aspects for frame in own])
    scatters = np.repeat([frame.scatter for frame in own], [len(frame.aspects) for frame in own])
    known = scatters[~np.isnan(scatters)]
    usual = known.mean() if len(known) else np.log(basis.geometry.spacing)
    # Bounded, as a frame of near copies or of strays says nothing of new echoes.
    beyond = np.nan_to_num(scatters - usual).clip(-1, 1).astype(np.float32)
    spheres = [frame.sphere for frame in own if frame.sphere]
    weights = np.concatenate([[], *(each.alpha / each.centre_norm**2 for each in spheres)])
    facts = TemplateFacts(aspects, np.full_like(beyond, usual), beyond, weights)
    packed = space.packed([frame.templates for frame in own], facts, level)
    return ClassFrames(ordered, len(snr_db), level, aspects, packed)
