"""Why an echo got its decision: the classes and samples that it matched, and where it differs."""

from typing import Any

import numpy as np

from echosphere.arrays import Array, Float32s
from echosphere.limits import MAX_TOP_CLASSES
from echosphere.recognition.decisions import Decisions
from echosphere.recognition.inspection.matches import Match, match_in, matches_of
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.frame import NEGATIVES
from echosphere.recognition.model.geometry import singles_of
from echosphere.recognition.model.samples import Samples
from echosphere.recognition.model.state import Model
from echosphere.recognition.pipeline import recognize
from echosphere.recognition.search.distance import shift_distances

_SAMPLES_LISTED = 5
_CELLS_LISTED = 8
# Profiles are laid over each other at this power, so that neither the peaks nor the noise decide.
_POWER = 0.3
_FAINTEST_DB = -120.0


def explain(model: Model, magnitudes: Float32s, aspect: float) -> dict[str, Any]:
    """`magnitudes` has one row. `aspect` is a hint, or NaN."""
    decisions = recognize(model, magnitudes, [aspect], None, None, MAX_TOP_CLASSES, None, None)
    nearest, rejected = decisions.nearest.tolist()[0], bool(decisions.rejected[0])
    echo = np.abs(magnitudes[0]) / np.abs(magnitudes).max()
    answer: dict[str, Any] = {
        "version": model.version,
        "label": None if rejected else nearest,
        "nearest": nearest,
        "rejected": rejected,
        "score": _number(decisions.score[0]),
        "p_value": _number(decisions.p_value[0]),
        "threshold": _number(model.standard.threshold),
        "false_reject_rate": model.standard.rate,
        "calibration": model.calibration.kind,
        "snr_db": _number(decisions.snr_db[0]),
        "classes": [],
        "frame": None,
        "samples": [],
        "negative_distance": None,
        "cells": [],
        "profile": _numbers(echo),
        "stored": None,
    }
    if model.bank is None or nearest is None:
        return answer
    return answer | _matched(model.bank, magnitudes, echo, aspect, decisions)


def _matched(
    bank: Bank,
    magnitudes: Float32s,
    echo: Float32s,
    aspect: float,
    decisions: Decisions,
) -> dict[str, Any]:
    assert decisions.top_labels is not None
    assert decisions.top_scores is not None
    pairs = zip(decisions.top_labels[0].tolist(), decisions.top_scores[0], strict=True)
    scores = {label: score for label, score in pairs if label is not None}
    found, best = matches_of(bank, magnitudes, aspect), decisions.nearest.tolist()[0]
    for label in {*map(str, scores), NEGATIVES} & bank.classes.keys() - found.keys():
        found[label] = match_in(bank, label, magnitudes, aspect)
    frame = found[str(best)].frame.samples
    samples, distances = _nearest(bank, found[str(best)], magnitudes)
    span = _numbers([frame.aspects.min(), frame.aspects.max()])
    stored = laid_over(np.abs(samples.magnitudes[0]), echo)
    return {
        "classes": [
            {
                "label": label,
                "score": _number(score),
                "aspect": _number(found[str(label)].aspect),
                "distance": _number(found[str(label)].distance),
            }
            for label, score in scores.items()
        ],
        "frame": {"label": best, "aspects": None if None in span else span, "samples": frame.size},
        "samples": [
            {
                "id": int(samples.ids[at]),
                "version": int(samples.versions[at]),
                "label": best,
                "aspect": _number(samples.aspects[at]),
                "track": samples.tracks[at] or None,
                "distance": _number(distances[at]),
            }
            for at in range(samples.size)
        ],
        "negative_distance": _number(found[NEGATIVES].distance) if NEGATIVES in found else None,
        "cells": _disagreeing(echo, stored),
        "stored": _numbers(stored / stored.max()),
    }


def _nearest(bank: Bank, match: Match, magnitudes: Float32s) -> tuple[Samples, Float32s]:
    """The matched template's samples, then its frame's nearest others, each at its own distance."""
    settings, scale, samples = bank.space.settings, bank.space.geometry.scale, match.frame.samples
    echo, own = (singles_of(settings, scale, rows) for rows in (magnitudes, samples.magnitudes))
    distances = shift_distances(echo, own)[0] / np.float32(scale.spacing)
    rows = np.lexsort((distances, ~match.members))[:_SAMPLES_LISTED]
    return samples.take(rows), distances[rows]


def laid_over(sample: Float32s, echo: Float32s) -> Array:
    """`sample` at the circular shift and the gain at which it fits `echo` best."""
    sample = sample / sample.max()
    own, other = echo**_POWER, sample**_POWER
    overlaps = np.fft.irfft(np.fft.rfft(own) * np.fft.rfft(other).conj(), len(echo))
    gain = (np.linalg.norm(own) / np.linalg.norm(other)) ** (1 / _POWER)
    return np.asarray(gain * np.roll(sample, overlaps.argmax()))


def _disagreeing(echo: Float32s, stored: Array) -> list[dict[str, Any]]:
    """The cells that differ most, with both levels in dB below the echo's peak."""
    cells = np.argsort(-np.abs(echo**_POWER - stored**_POWER), kind="stable")[:_CELLS_LISTED]
    levels = 20 * np.log10(np.maximum([echo[cells], stored[cells]], 10 ** (_FAINTEST_DB / 20)))
    return [
        {"cell": cell, "echo_db": round(own, 1), "stored_db": round(other, 1)}
        for cell, own, other in zip(cells.tolist(), *levels.tolist(), strict=True)
    ]


def _number(value: Any) -> float | None:
    return float(f"{value:.6g}") if np.isfinite(value) else None


def _numbers(values: Any) -> list[float | None]:
    return list(map(_number, values))
