"""Why an echo got its decision: the classes and samples that it matched, and where it differs."""

from typing import Any, NamedTuple

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.recognition import pipeline
from echosphere.recognition.constants import HINT_PRICE
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.samples import Samples
from echosphere.recognition.model.state import Model
from echosphere.recognition.spaces.space import FREE

_CLASSES_LISTED = _SAMPLES_LISTED = 5
_CELLS_LISTED = 8
_FAINTEST_DB = -120.0


class Likeness(NamedTuple):
    """An echo beside one class."""

    frame: Samples  # that holds the template which it matched
    samples: Samples  # of that template, and then the frame's others, the nearest first
    distances: Float32s  # to each of those, in class spacings
    stored: Array  # the first, moved and scaled to lie over the echo
    differences: Float32s  # by cell, as the space sees the two


def explain(model: Model, magnitudes: Float32s, hint: Float32s | None) -> dict[str, Any]:
    """`magnitudes` has one row."""
    decisions = pipeline.recognize(model, magnitudes, pipeline.Context(hint), _CLASSES_LISTED)
    nearest, rejected = decisions.nearest.tolist()[0], bool(decisions.rejected[0])
    echo, bank = drawn(model, magnitudes[0]), model.bank if model.classes else None
    peak = 1 if model.settings.vectors else echo.max()
    numbers = ("probability", "score", "p_value", "snr_db")
    answer: dict[str, Any] = {
        "version": model.version,
        "label": None if rejected else nearest,
        "nearest": nearest,
        "rejected": rejected,
        "reason": decisions.reason[0],
        **{name: _number(getattr(decisions, name)[0]) for name in numbers},
        "threshold": bank and _number(model.standard.threshold),
        "false_reject_rate": model.standard.rate if bank else model.settings.false_reject_rate,
        "calibration": model.calibration.kind,
        "classes": [],
        "frame": None,
        "samples": [],
        "negative_distance": None,
        "cells": [],
        "profile": _numbers(echo / peak),
        "stored": None,
    }
    if bank is None:
        return answer
    assert decisions.top_index is not None
    judged = pipeline.judged(model, bank, bank.space.features(magnitudes), hint)
    scores, spacing = judged.class_scores(model.standard.sharpness)[0], bank.basis.geometry.spacing
    matches = {at: match_with(model, judged, at, hint) for at in decisions.top_index[0] if at >= 0}
    found = likeness(model, str(nearest), next(iter(matches.values())), echo)
    if NEGATIVES in bank.classes:
        distance = match_with(model, judged, len(bank.labels), None)["distance"]
        answer["negative_distance"] = _number(distance / spacing)
    span, samples = _numbers([found.frame.aspects.min(), found.frame.aspects.max()]), found.samples
    cells = np.argsort(-found.differences, None, kind="stable")[:_CELLS_LISTED]
    both = np.array([echo.flat[cells], found.stored.flat[cells]]) / peak
    places = np.column_stack(np.unravel_index(cells, echo.shape)).tolist()
    levels = 20 * np.log10(np.maximum(np.abs(both), 10 ** (_FAINTEST_DB / 20)), dtype=float)
    names, levels = ("echo_db", "stored_db"), levels.round(1) + 0
    if model.settings.vectors:
        names, levels = ("echo", "stored"), both
    return answer | {
        "classes": [
            {
                "label": model.classes[at],
                "probability": _number(judged.probabilities[0, at]),
                "score": _number(scores[at]),
                "aspect": _number(match["aspect"]),
                "distance": _number(match["distance"] / spacing),
            }
            for at, match in matches.items()
        ],
        "frame": {
            "label": nearest,
            "aspects": None if None in span else span,
            "samples": found.frame.size,
        },
        "samples": [
            {
                "id": int(samples.ids[at]),
                "version": int(samples.versions[at]),
                "label": nearest,
                "aspect": _number(samples.aspects[at]),
                "track": samples.tracks[at] or None,
                "distance": _number(found.distances[at]),
            }
            for at in range(samples.size)
        ],
        "cells": [
            dict(zip(("cell", "channel"), reversed(place), strict=False))
            | dict(zip(names, pair, strict=True))
            for place, pair in zip(places, _numbers(levels.T), strict=True)
        ],
        "stored": _numbers(found.stored / peak_of(model, echo, found.stored)),
    }


def match_with(model: Model, judged: pipeline.Judged, member: int, hint: Float32s | None) -> Any:
    """The first echo's MATCH with one class, in the view that its decision went by."""
    assert model.bank is not None
    views = judged.matches[0, :, member]
    if views[FREE]["template"] < 0:  # too far to have been fitted
        label = list(model.bank.classes)[member]
        alone = Bank(model.bank.basis, {label: model.bank.classes[label]})
        views = alone.space.match(alone.index, judged.features, hint)[0, :, 0]
    return views[-1] if views[-1]["cost"] <= views[FREE]["cost"] + HINT_PRICE else views[FREE]


def drawn(model: Model, values: Float32s) -> Float32s:
    return values if model.settings.vectors else np.abs(values)


def peak_of(model: Model, echo: Float32s, stored: Array) -> float:
    """What `stored` is divided by to be drawn. Where the level counts, the two share one scale."""
    if model.settings.vectors:
        return 1.0
    return float((stored if model.settings.level == "free" else echo).max())


def likeness(model: Model, label: str, match: Any, echo: Float32s) -> Likeness:
    bank = model.bank
    assert bank is not None
    number, frames = match["template"], iter(bank.frames_of(label).values())
    while number >= len((frame := next(frames)).aspects):
        number -= len(frame.aspects)
    points = (bank.basis.points(rows) for rows in (echo[None], frame.samples.magnitudes))
    distances = bank.space.distances(*points)[0] / np.float32(bank.basis.geometry.spacing)
    rows = np.lexsort((distances, frame.templates.dwells != number))[:_SAMPLES_LISTED]
    over = bank.space.laid_over(
        echo, drawn(model, frame.samples.magnitudes[rows[0]]), match["level"]
    )
    return Likeness(frame.samples, frame.samples.take(rows), distances[rows], *over)


def _number(value: Any) -> float | None:
    return float(f"{value:.6g}") if np.isfinite(value) else None


def _numbers(values: Any) -> list[Any]:
    return list(map(_numbers if np.ndim(values) > 1 else _number, values))
