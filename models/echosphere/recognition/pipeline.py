"""The way of an echo through a model: check, prepare, rank, judge, follow its track."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array
from echosphere.errors import InputError, LimitError
from echosphere.limits import MAX_TOP_CLASSES
from echosphere.profiles.checks import as_rows, magnitudes
from echosphere.profiles.preprocess import blocks
from echosphere.recognition.decisions import Decisions
from echosphere.recognition.metadata import aspects_of, snr_of, times_of, tracks_of
from echosphere.recognition.model.bank import Bank, prepare
from echosphere.recognition.model.state import Model
from echosphere.recognition.rejection.p_values import Verdicts, judge
from echosphere.recognition.rules.choice import RULES
from echosphere.recognition.search.ranking import LEAST_RANKS
from echosphere.recognition.tracks.evidence import (
    RANKS_USED,
    UNDECIDED,
    Scales,
    TrackMemory,
    follow,
    no_track_verdicts,
    signatures_of,
)


def recognize(
    model: Model,
    profiles: ArrayLike,
    aspects: Any,
    tracks: Any,
    snr_db: Any,
    top: int,
    memory: TrackMemory | None,
    times: Any,
) -> Decisions:
    if not 0 <= top <= MAX_TOP_CLASSES:
        error = InputError if top < 0 else LimitError
        raise error(f"top must be from 0 to {MAX_TOP_CLASSES}, not {top}")
    rows = as_rows(profiles, model.cells)
    count, bank, calibration, settings = len(rows), model.bank, model.calibration, model.settings
    hints = None if aspects is None else aspects_of(aspects, count)
    given = snr_of(snr_db, count)
    names = None if tracks is None else tracks_of(tracks, count)
    if bank is None or not bank.labels or not count:
        return _all_rejected(model, rows, names, top)
    rule, rate = RULES[settings.rule], settings.false_reject_rate
    listed = top if names is None else max(top, RANKS_USED)
    ranks = max(LEAST_RANKS, listed + len(bank.classes) - len(bank.labels))
    parts = []
    for block in blocks(*rows.shape):
        values = magnitudes(rows[block], block.start)
        queries = prepare(bank, values, _part(hints, block), _part(given, block))
        matches = rule.rank(bank, queries, calibration.learned, ranks)
        snr = queries.snr_db
        verdicts = judge(matches, snr, len(bank.labels), rule.margin, calibration, rate, listed)
        signatures = snr if names is None else signatures_of(queries.features, rows.shape[1])
        parts.append((*verdicts, snr, signatures))
    *fields, snr, signatures = (
        parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    )
    verdicts = Verdicts(*fields)
    decisions = Decisions(model.version, calibration.kind, model.classes, *verdicts[:5], snr)
    if top:
        decisions.top_index = np.ascontiguousarray(verdicts.classes[:, :top])
        decisions.top_scores = np.ascontiguousarray(verdicts.scores[:, :top])
    if names is not None:
        decisions.track_index, decisions.track_score, decisions.track_code = follow(
            names,
            times_of(times, count),
            signatures,
            verdicts,
            model.class_keys,
            _track_scales(model, bank),
            {} if memory is None else memory,
        )
    return decisions


def _part(values: Array | None, block: slice) -> Array | None:
    return None if values is None else values[block]


def _track_scales(model: Model, bank: Bank) -> Scales:
    calibration, spacing = model.calibration, bank.space.geometry.scale.spacing
    idle, calibrated = model.settings.track_idle_seconds, calibration.kind != "none"
    return Scales(calibration.threshold, calibration.spread, spacing, idle, calibrated)


def _all_rejected(model: Model, rows: Array, tracks: list[str] | None, top: int) -> Decisions:
    for block in blocks(*rows.shape):
        magnitudes(rows[block], block.start)
    count = len(rows)
    score, p_value, aspect, snr = np.full((4, count), np.nan, np.float32)
    nearest, rejected = np.full(count, -1, np.int32), np.ones(count, bool)
    state = model.version, model.calibration.kind, model.classes
    decisions = Decisions(*state, nearest, rejected, score, p_value, aspect, snr)
    if top:
        decisions.top_index = np.full((count, top), -1, np.int32)
        decisions.top_scores = np.full((count, top), np.nan, np.float32)
    if tracks is not None:
        decisions.track_index, decisions.track_score, codes = no_track_verdicts(count)
        codes[[bool(track) for track in tracks]] = UNDECIDED
        decisions.track_code = codes
    return decisions
