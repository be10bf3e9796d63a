"""What a model holds, for people: its classes, their aspects, and the samples behind a decision."""

from typing import Any

import numpy as np

from echosphere.arrays import Float32s, unknowns
from echosphere.profiles.preprocess import preprocess
from echosphere.recognition.inspection.explanation import laid_over
from echosphere.recognition.inspection.matches import matches_of
from echosphere.recognition.model.bank import Bank, ClassFrames
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.geometry import estimate_scale, levels_of, recipe_of, singles_of
from echosphere.recognition.model.samples import NO_IDS, Samples, StoredSamples, joined
from echosphere.recognition.model.state import Model
from echosphere.recognition.search.distance import shift_distances
from echosphere.recognition.search.features import features_of
from echosphere.recognition.search.ranking import (
    CLASS,
    DISTANCE,
    LEAST_RANKS,
    Queries,
    rank_classes,
)
from echosphere.recognition.search.templates import level_of

_COVERAGE_BINS = 36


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
    degrees, rate = model.settings.frame_degrees, model.settings.false_reject_rate
    labels: list[Any] = sorted(model.classes)
    classes = [_class(label, groups[str(label)], degrees) for label in labels]
    return {
        "version": model.version,
        "cells": model.window_cells or model.cells,
        "profile_cells": model.cells,
        "cell_metres": model.cell_metres,
        "calibration": model.calibration.kind,
        "supported_false_reject_rate": model.calibration.supported(rate),
        "samples": sum(entry["samples"] for entry in classes),
        "negatives": groups[NEGATIVES].size if NEGATIVES in groups else 0,
        "settings": model.settings.model_dump(),
        "classes": classes,
    }


def nearest_profile(bank: Bank, magnitudes: Float32s) -> tuple[Float32s, Float32s]:
    """One echo and the nearest sample of its best class, aligned, each with a peak of 1."""
    found = matches_of(bank, magnitudes, np.nan)
    best = next(match for label, match in found.items() if label != NEGATIVES)
    echo = preprocess(magnitudes, 1.0)[0]
    sample = laid_over(np.abs(best.frame.samples.magnitudes[best.members][0]), echo)
    return echo / echo.max(), (sample / sample.max()).astype(np.float32)


def nearest_distances(bank: Bank, magnitudes: Float32s) -> Float32s:
    matches = _rank(bank, magnitudes)
    nearest = np.where(matches[..., CLASS] < 0, np.inf, matches[..., DISTANCE]).min(axis=1)
    return np.asarray(nearest / np.float32(bank.space.geometry.scale.spacing))


def distances(model: Model, first: Float32s, second: Float32s) -> Float32s:
    """A model that has learned nothing takes its spacing from `second`, as if that were a class."""
    if model.bank is not None:
        scale = model.bank.space.geometry.scale
    else:
        ids, labels = np.arange(len(second)), np.full(len(second), "", object)
        unseen = Samples(ids, ids, unknowns(len(ids)), labels, second)
        scale = estimate_scale(model.settings, unseen, labels)
    recipe, last = recipe_of(model.settings, *scale[:3]), levels_of(model.settings) - 1
    readings = (features_of(recipe, values)[1].tolist() for values in (first, second))
    own, other = ([min(max(level_of(snr), scale.level), last) for snr in each] for each in readings)
    levels, found = np.maximum.outer(own, other), np.empty((len(own), len(other)), np.float32)
    for level in np.unique(levels).tolist():
        shared = scale._replace(level=level)
        pair = [singles_of(model.settings, shared, values) for values in (first, second)]
        np.copyto(found, shift_distances(*pair), where=levels == level)
    return found / np.float32(scale.spacing)


def _rank(bank: Bank, magnitudes: Float32s) -> Float32s:
    queries = Queries(*features_of(bank.space.recipe, magnitudes), unknowns(len(magnitudes)))
    return rank_classes(bank.packed, queries, LEAST_RANKS)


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
