"""What the console draws of the latest echoes. Its size does not grow with the stream's rate."""

import base64
from typing import Any

import numpy as np

from echosphere import Recognizer
from echosphere.arrays import Int64s
from echosphere.enrolment.groups import spread
from echosphere_service.api.console.track_table import Wanted, track_table
from echosphere_service.review.activity import TICK_SECONDS
from echosphere_service.review.drawing import FLOOR_DB, centred, decibels, rounded
from echosphere_service.review.recent.table import EchoTable

_WATERFALL_ROWS, _WATERFALL_CELLS = 200, 256
_WATERFALL_TICKS = 40
_PLOT_CELLS = 512
_LISTED = 10
_SEARCHED_ECHOES = 30_000


def view(recognizer: Recognizer, echoes: EchoTable, wanted: Wanted) -> dict[str, Any]:
    echoes, track = echoes.take(slice(-_SEARCHED_ECHOES, None)), wanted.followed
    rows = np.arange(echoes.size) if track is None else np.flatnonzero(echoes.tracks == track)
    # Processes store their echoes in turns.
    rows = rows[np.argsort(echoes.decided_at[rows], kind="stable")]
    return {
        "decisions": [_decision(echoes, row) for row in rows[::-1][:_LISTED]],
        **track_table(recognizer, echoes, wanted),
        "waterfall": _waterfall(echoes.take(_thinned(echoes, rows))) if len(rows) else None,
        "echo": _overlay(recognizer, echoes, rows[-1]) if len(rows) else None,
    }


def _decision(echoes: EchoTable, row: int) -> dict[str, Any]:
    return {
        "serial": echoes.serials[row],
        "time": echoes.decided_at[row],
        "id": echoes.ids[row] or None,
        "track": echoes.tracks[row] or None,
        "label": None if echoes.rejected[row] else echoes.nearest[row],
        "nearest": echoes.nearest[row],
        "p_value": echoes.p_values[row],
        "aspect": echoes.estimated_aspects[row],
        "snr_db": echoes.estimated_snr_db[row],
    }


def _thinned(echoes: EchoTable, rows: Int64s) -> Int64s:
    """An equal share of each half second, so that the picture scrolls and does not shimmer."""
    starts = np.flatnonzero(np.diff(echoes.decided_at[rows] // TICK_SECONDS, prepend=0))
    ticks = np.split(rows, starts[-_WATERFALL_ROWS:])[1:]
    quota = -(-_WATERFALL_ROWS // min(len(ticks), _WATERFALL_TICKS))
    shown = [tick if len(tick) <= quota else tick[spread(len(tick), quota)] for tick in ticks]
    return np.concatenate(shown)[::-1][:_WATERFALL_ROWS]


def _waterfall(echoes: EchoTable) -> dict[str, Any]:
    echoes = echoes.take(echoes.alike(0))
    levels = 1 - decibels(centred(echoes.profiles()), _WATERFALL_CELLS) / FLOOR_DB
    return {
        "cells": echoes.shapes[0][-1],
        "levels": base64.b64encode((255 * levels).round().astype(np.uint8).tobytes()).decode(),
        "times": echoes.decided_at,
        "rejected": echoes.rejected,
    }


def _overlay(recognizer: Recognizer, echoes: EchoTable, row: int) -> dict[str, Any]:
    """Against the model as it is now, which may have learned since the echo was decided."""
    profile = echoes.take([row]).profiles()[0]
    usable = len(profile) in (recognizer.cells, recognizer.profile_cells)
    pair = recognizer.nearest_profile(profile) if usable else None
    if pair is None:
        return {"profile": rounded(decibels(centred(profile)[0], _PLOT_CELLS)), "stored": None}
    decisions = recognizer.recognize(profile)
    return {
        "profile": rounded(decibels(pair[0], _PLOT_CELLS)),
        "stored": rounded(decibels(pair[1], _PLOT_CELLS)),
        "stored_label": decisions.nearest.tolist()[0],
        "stored_aspect": decisions.aspect[0],
    }
