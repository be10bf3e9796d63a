"""The way of an echo through a model: check, prepare, rank, judge, follow its track."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echosphere.arrays import Array, unknowns
from echosphere.errors import InputError, LimitError
from echosphere.limits import MAX_TOP_CLASSES
from echosphere.profiles.checks import as_rows, magnitudes
from echosphere.profiles.preprocess import blocks
from echosphere.recognition import direct
from echosphere.recognition.decisions import Decisions
from echosphere.recognition.metadata import aspects_of, snr_of, times_of, tracks_of
from echosphere.recognition.model.bank import Bank
from echosphere.recognition.model.state import Model
from echosphere.recognition.rejection.p_values import judge
from echosphere.recognition.rules.choice import RULES
from echosphere.recognition.search.features import features_of
from echosphere.recognition.search.ranking import CLASS, LEAST_RANKS, Queries
from echosphere.recognition.tracks.evidence import UNDECIDED, no_track_verdicts, weigh
from echosphere.recognition.tracks.memory import TrackMemory, Tracks
from echosphere.recognition.tracks.stretches import over_stretches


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
    count, bank = len(rows), model.bank
    hints = None if aspects is None else aspects_of(aspects, count)
    if count <= direct.MOST_ECHOES and tracks is snr_db is None and not top and model.plain:
        decided = direct.decide(model, rows, hints)
        if decided is not None:
            return decided
    hints, given = unknowns(count) if hints is None else hints, snr_of(snr_db, count)
    names = None if tracks is None else tracks_of(tracks, count)
    if bank is None or not bank.labels or not count:
        return _all_rejected(model, rows, names, top)
    followed = None
    if names is not None:
        followed = Tracks(names, times_of(times, count), memory or {}, bank.space.recipe.length)
    parts = []
    for block in blocks(*rows.shape):
        values = magnitudes(rows[block], block.start)
        features, snr = features_of(bank.space.recipe, values, _part(given, block))
        queries = Queries(features, snr, hints[block])
        parts.append(_decide(model, bank, queries, top, followed, block))
    fields = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    top_index, top_scores, *columns = fields
    decisions = Decisions(model.version, model.calibration.kind, model.classes, *columns)
    if top:
        decisions.top_index, decisions.top_scores = top_index, top_scores
    if followed is not None and memory is not None:
        followed.save(memory)
    return decisions


def _decide(
    model: Model, bank: Bank, queries: Queries, top: int, tracks: Tracks | None, block: slice
) -> tuple[Array, ...]:
    """The best classes and their scores, and then the fields of `Decisions` in order."""
    rule, learned = RULES[model.settings.rule], model.calibration.learned
    ranks = max(LEAST_RANKS, top + len(bank.classes) - len(bank.labels))
    matches = rule.rank(bank, queries, learned, ranks, tracks is not None)
    verdicts = judge(matches, queries.snr_db, model.standard, top)
    columns = verdicts.classes, verdicts.scores, *verdicts[:5], queries.snr_db
    if tracks is None:
        return columns
    dwells = tracks.gather(block, queries, bank.packed, model.settings.track_idle_seconds)
    looks = queries._replace(features=dwells.means)

    def rank(some: Queries) -> Array:
        return rule.rank(bank, some, learned, LEAST_RANKS, True)

    if len(averaged := np.flatnonzero(dwells.pulses > 1)):
        matches[averaged] = rank(looks.take(averaged))
    matches[dwells.owners < 0, 1, CLASS] = -1  # an echo without a track needs no more searches
    matches = over_stretches(looks, matches, rank if model.plain else None, bank.packed.constants)
    known = model.class_keys, model.standard, bank.packed.constants
    return *columns, *weigh(tracks.states, dwells, matches, verdicts, *known)


def _part(values: Array | None, block: slice) -> Array | None:
    return None if values is None else values[block]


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
        index, score, codes, decisions.track_aspect = no_track_verdicts(count)
        decisions.track_index, decisions.track_score = index, score
        codes[[bool(track) for track in tracks]] = UNDECIDED
        decisions.track_code = codes
    return decisions
