"""What the console draws of the latest echoes. Its size does not grow with the stream's rate."""

import base64
from contextlib import suppress
from typing import Any

import numpy as np

from echosphere import Recognizer, Settings
from echosphere.arrays import Int64s
from echosphere.enrolment.groups import spread
from echosphere.errors import InputError
from echosphere.recognition.decisions import REASONS
from echosphere_service.api.console.track_table import Wanted, track_table
from echosphere_service.review.activity import TICK_SECONDS
from echosphere_service.review.drawing import brightness, levels, rounded
from echosphere_service.review.labels.ledger import Ledger
from echosphere_service.review.recent.table import EchoTable, Recent

_WATERFALL_ROWS, _WATERFALL_CELLS = 200, 256
_WATERFALL_TICKS = 40
_PLOT_CELLS = 512
_LISTED = 10
_SEARCHED_ECHOES = 30_000


def view(recognizer: Recognizer, recent: Recent, ledger: Ledger, wanted: Wanted) -> dict[str, Any]:
    echoes, track = recent.echoes.take(slice(-_SEARCHED_ECHOES, None)), wanted.followed
    rows = np.arange(echoes.size) if track is None else np.flatnonzero(echoes.tracks == track)
    # Processes store their echoes in turns.
    rows = rows[np.argsort(echoes.decided_at[rows], kind="stable")]
    drawn = echoes.take(_thinned(echoes, rows)) if len(rows) else None
    return {
        "decisions": [_decision(echoes, row) for row in rows[::-1][:_LISTED]],
        **track_table(recognizer, recent._replace(echoes=echoes), ledger, wanted),
        "waterfall": _waterfall(drawn, recognizer.settings) if drawn else None,
        "echo": _overlay(recognizer, echoes.take(rows[-1:])) if drawn else None,
    }


def _decision(echoes: EchoTable, row: int) -> dict[str, Any]:
    return {
        "serial": echoes.serials[row],
        "time": echoes.decided_at[row],
        "id": echoes.ids[row] or None,
        "track": echoes.tracks[row] or None,
        "label": None if echoes.rejected[row] else echoes.nearest[row],
        "nearest": echoes.nearest[row],
        "reason": (*REASONS, None)[echoes.reason_codes[row]],
        "probability": echoes.probabilities[row],
        "p_value": echoes.p_values[row],
        "sent_aspect": echoes.aspects[row],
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


def _waterfall(echoes: EchoTable, settings: Settings) -> dict[str, Any]:
    """Channels lie side by side."""
    profiles = (echoes := echoes.take(echoes.alike(0))).profiles()
    channels = profiles[0].size // profiles.shape[-1]
    drawn = levels(profiles, max(1, _WATERFALL_CELLS // channels), settings)
    return {
        "cells": profiles.shape[-1],
        "channels": channels,
        "levels": base64.b64encode(brightness(drawn, settings).tobytes()).decode(),
        "times": echoes.decided_at,
        "rejected": echoes.rejected,
    }


def _overlay(recognizer: Recognizer, echo: EchoTable) -> dict[str, Any]:
    """Against the model as it is now, which may have learned since the echo was decided."""
    profile, why = echo.profiles(), {}
    size = None if np.isnan(echo.cell_metres[0]) else float(echo.cell_metres[0])
    with suppress(InputError):  # the model was replaced by one that cannot take this echo
        why = recognizer.explain(profile, float(echo.aspects[0]), cell_metres=size)
    if why.get("stored") is None:
        [drawn] = levels(profile, _PLOT_CELLS, recognizer.settings)
        return {"profile": rounded(drawn), "stored": None}
    pair = np.array([why["profile"], why["stored"]], float)
    own, stored = rounded(levels(pair, _PLOT_CELLS, recognizer.settings, together=True))
    return {
        "profile": own,
        "stored": stored,
        "stored_label": why["nearest"],
        "stored_aspect": why["samples"][0]["aspect"],
    }
