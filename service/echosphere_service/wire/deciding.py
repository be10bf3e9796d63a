"""Echoes as they were sent, through a recognizer: resampled, or searched for targets."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from echosphere import Decisions, Detections, Recognizer
from echosphere.arrays import Float64s
from echosphere.errors import LimitError
from echosphere.limits import MAX_RESAMPLING
from echosphere.recognition.learning.update import Update
from echosphere_client.echoes import Echoes
from echosphere_client.limits import MAX_DETECTED_CELLS, MAX_LISTED, MAX_RESAMPLED_CELLS, MAX_ROWS
from echosphere_client.submission import size_of


class Decided(NamedTuple):
    """`echoes` has a row for each decision, with the profile in the form that the model took."""

    echoes: Echoes
    decisions: Decisions
    found: Detections | None = None  # if they are the targets in long windows
    windows: list[Any] | None = None  # the id of each target's window


def form_of(echoes: Echoes) -> dict[str, Any]:
    """The keywords that tell the library how these profiles differ from the model's."""
    return {"cell_metres": echoes.cell_metres, "detect": echoes.detect}


def plan_learning(
    recognizer: Recognizer, echoes: Echoes, labels: list[Any], insist: bool, replacing: Any = None
) -> Update:
    """The one way in which echoes are learned, whenever their labels came."""
    given = echoes.profiles, labels, echoes.aspects, echoes.tracks
    return recognizer.plan_learn(*given, insist=insist, replacing=replacing, **form_of(echoes))


def lengths_of(recognizer: Recognizer) -> str:
    """The numbers of cells that a model takes as they are, in the words of `Commit.lengths`."""
    if not (recognizer.cells and recognizer.profile_cells):
        return "any"
    channels = [] if recognizer.channels in (None, 1) else [recognizer.channels]
    return " ".join(size_of([*channels, n]) for n in (recognizer.cells, recognizer.profile_cells))


def row_faults(recognizer: Recognizer, echoes: Echoes) -> dict[int, str]:
    given = echoes.profiles, echoes.aspects, echoes.tracks, echoes.snr_db
    return recognizer.find_faults(*given, sensors=echoes.sensors, **form_of(echoes))


def decide(recognizer: Recognizer, echoes: Echoes, **tracking: Any) -> Decided:
    if echoes.cell_metres is not None and recognizer.cell_metres:
        ratios = np.fmin(echoes.cell_metres / recognizer.cell_metres, MAX_RESAMPLING)
        if (
            ratios[~np.isnan(echoes.cell_metres)].sum() * echoes.profiles[0].size
            > MAX_RESAMPLED_CELLS
        ):
            raise LimitError(
                f"one call is limited to {MAX_RESAMPLED_CELLS:,} cells of the model's size"
            )
    tracking |= {"sensors": echoes.sensors, "top": echoes.top}
    if echoes.detect:
        return _detected(recognizer, echoes, tracking)
    if echoes.cell_metres is not None or recognizer.cells != recognizer.profile_cells:
        profiles = recognizer.resample(echoes.profiles, echoes.cell_metres)
        echoes = replace(echoes, profiles=profiles, cell_metres=_cell_size(recognizer, echoes))
    given = echoes.profiles, echoes.aspects, echoes.tracks
    decisions = recognizer.recognize(*given, snr_db=echoes.snr_db, **tracking)
    return Decided(echoes, decisions)


def _cell_size(recognizer: Recognizer, echoes: Echoes) -> Float64s | None:
    """Of the echoes once the model has taken them. One without cells or a size leaves them be."""
    if echoes.cell_metres is None or not (
        recognizer.cell_metres and (recognizer.cells or echoes.detect)
    ):
        return echoes.cell_metres
    return np.full(len(echoes), recognizer.cell_metres)


def _detected(recognizer: Recognizer, windows: Echoes, tracking: dict[str, Any]) -> Decided:
    cells = (recognizer.profile_cells or 1) * (recognizer.channels or 1)
    most = min(MAX_ROWS, MAX_DETECTED_CELLS // cells, MAX_LISTED // (windows.top or 1))
    given = windows.profiles, windows.aspects, windows.tracks
    found = recognizer.detect(
        *given, cell_metres=windows.cell_metres, most_targets=most, **tracking
    )
    bare = replace(windows, profiles=windows.profiles[:, :0], detect=False)
    bare.cell_metres = _cell_size(recognizer, windows)
    own = bare.take(found.row.tolist())
    names = own.ids or [None] * len(found)
    # A late label names one echo, so each target needs an id of its own.
    pairs = zip(names, found.cell.tolist(), strict=True)
    ids = own.ids and [None if name is None else f"{name}@{cell}" for name, cell in pairs]
    marks = zip(own.tracks or (), found.strongest.tolist(), strict=False)
    tracks = own.tracks and [track if strongest else None for track, strongest in marks]
    targets = replace(own, profiles=found.profiles, ids=ids, tracks=tracks, snr_db=None)
    return Decided(targets, found.decisions, found, names)
