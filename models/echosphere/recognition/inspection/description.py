"""What a model holds, for people: its classes, their aspects, and the samples behind a decision."""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s, Int64s
from echosphere.profiles.preprocess import compress
from echosphere.recognition.model.bank import Bank, ClassFrames, prepare
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.samples import NO_IDS, Samples, joined
from echosphere.recognition.model.state import Model
from echosphere.recognition.rules.choice import RULES
from echosphere.recognition.search.class_score import Matches
from echosphere.recognition.search.distance import SHIFTS
from echosphere.recognition.search.packing import PLACES
from echosphere.recognition.search.ranking import LEAST_RANKS

_COVERAGE_BINS = 36


class StoredSamples(NamedTuple):
    """The echoes that a model holds. Each field has the shape (samples,), but for the last."""

    ids: Int64s
    versions: Int64s  # of the update that taught each; 0 if it was imported
    labels: Array  # of objects
    aspects: Float32s
    tracks: Array  # text, empty where there is none
    magnitudes: Float32s  # (samples, cells)


def stored_samples(model: Model, label: str | None) -> StoredSamples:
    """Of one class, or of all classes. Negative examples are left out."""
    names = {str(own): own for own in model.classes if label in (None, str(own))}
    frames = [(names[key.label], own) for key, own in model.members().items() if key.label in names]
    labels = np.array([name for name, own in frames for _ in range(own.size)], object)
    nothing = np.empty((0, model.cells or 0), np.float32)
    # The empty part also makes the result a copy, which the caller may change.
    empty = Samples(NO_IDS, NO_IDS, nothing.ravel(), labels[:0], nothing)
    ids, versions, aspects, tracks, magnitudes = joined([empty, *(own for _, own in frames)])
    return StoredSamples(ids, versions, labels, aspects, tracks, magnitudes)


def describe(model: Model) -> dict[str, Any]:
    groups = model.bank.classes if model.bank else {}
    degrees = model.settings.frame_degrees
    labels: list[Any] = sorted(model.classes)
    classes = [_class(label, groups[str(label)], degrees) for label in labels]
    return {
        "version": model.version,
        "cells": model.cells,
        "cell_metres": model.cell_metres,
        "calibration": model.calibration.kind,
        "samples": sum(entry["samples"] for entry in classes),
        "negatives": groups[NEGATIVES].size if NEGATIVES in groups else 0,
        "settings": model.settings.model_dump(),
        "classes": classes,
    }


def nearest_profile(model: Model, bank: Bank, magnitudes: Float32s) -> tuple[Float32s, Float32s]:
    """One echo and the nearest sample of its best class, aligned, each with a peak of 1."""
    matches, cells = _rank(model, bank, magnitudes), magnitudes.shape[1]
    rank = int(matches.classes[0, 0] >= len(bank.labels))
    frame, slot = divmod(int(matches.places[0, rank]), PLACES)
    stored = [frame for _, frame in bank.frames()][frame].samples.magnitudes[slot]
    echo, sample = compress(np.stack([magnitudes[0], stored]), 1.0, 0.0)[0][:, :cells]
    reach = SHIFTS * bank.packed.stride
    shifted = (np.roll(sample, shift) for shift in range(-reach, reach + 1))
    sample = max(shifted, key=lambda moved: float(moved @ echo))
    return echo / echo.max(), sample / sample.max()


def nearest_distances(model: Model, bank: Bank, magnitudes: Float32s) -> Float32s:
    distances = _rank(model, bank, magnitudes).distances.min(axis=1)
    return np.asarray(distances / np.float32(bank.space.geometry.scale.spacing))


def _rank(model: Model, bank: Bank, magnitudes: Float32s) -> Matches:
    rule = RULES[model.settings.rule]
    return rule.rank(bank, prepare(bank, magnitudes), model.calibration.learned, LEAST_RANKS)


def _class(label: str | int, group: ClassFrames, frame_degrees: float) -> dict[str, Any]:
    aspects = np.concatenate([frame.samples.aspects for frame in group.frames.values()])
    aspects = np.sort(aspects[~np.isnan(aspects)]).astype(float)
    following = np.roll(aspects, -1)
    wide = np.diff(aspects, append=aspects[:1] + 360) > frame_degrees
    return {
        "label": label,
        "samples": group.size,
        "frames": len(group.frames),
        "aspect_coverage": np.histogram(aspects, _COVERAGE_BINS, (0, 360))[0].tolist(),
        "aspect_gaps": np.column_stack([aspects[wide], following[wide]]).round(1).tolist(),
    }
