"""The groups of unknown echoes that are offered for naming."""

import math
import sys
import threading
import time
from typing import Any

import numpy as np

from echosphere import Recognizer, Settings
from echosphere.arrays import Array, Int64s
from echosphere.enrolment.groups import group_unknowns, in_rejected_track
from echosphere_service.review.drawing import levels, most_common, rounded
from echosphere_service.review.labels.store import LabelStore
from echosphere_service.review.recent.naming import MAX_GROUPED_ECHOES, group_name
from echosphere_service.review.recent.table import EchoTable, Recent
from echosphere_service.review.taught import taught_tracks

MAX_GROUPS = 12
# Less than the grouping asks for, as it decides again with the model as it is now.
_CANDIDATE_SHARE = 0.25
_OUTLINE_CELLS = 128
# A paced offer is not made again until this many times its own cost has passed.
_PACE = 50


class Offers:
    """The latest offer, kept until the echoes or the model change."""

    def __init__(self, incarnation: int) -> None:
        self._incarnation = incarnation
        self._lock = threading.Lock()
        self._basis: object = None
        self._enrolments: list[int] = []
        self._due = 0.0
        self._offer: dict[str, Any] = {}

    def make(
        self, recognizer: Recognizer, recent: Recent, labels: LabelStore, paced: bool
    ) -> dict[str, Any]:
        """A paced offer may lag behind the echoes and the model, but never behind an enrolment."""
        echoes, enrolments = recent.echoes, (late := labels.late()).enrolments()
        basis = recognizer.version, *echoes.serials[-1:]
        with self._lock:
            resting = paced and time.monotonic() < self._due
            if enrolments != self._enrolments or not (resting or basis == self._basis):
                # The first clustering also pays for importing scikit-learn, which is no guide.
                started, typical = time.thread_time(), "sklearn" in sys.modules
                groups = _groups(recognizer, recent, labels.ledger().current["serial"])
                shown = [
                    {"group": group_name(self._incarnation, echoes.serials[rows])}
                    | _described(
                        echoes.take(rows),
                        taught_tracks(recognizer, recent, late, rows).labels,
                        recognizer.settings,
                    )
                    for rows in groups[:MAX_GROUPS]
                ]
                self._offer = {
                    "version": recognizer.version,
                    "groups": shown,
                    "smaller_groups": len(groups) - len(shown),
                }
                cost = time.thread_time() - started
                self._due = time.monotonic() + _PACE * (cost if typical else min(cost, 0.1))
                self._basis, self._enrolments = basis, enrolments
            return self._offer


def _groups(recognizer: Recognizer, recent: Recent, labelled: Int64s) -> list[Int64s]:
    echoes, runs = recent.echoes, recent.runs()
    doubtful = in_rejected_track(runs, echoes.rejected, _CANDIDATE_SHARE) & ~echoes.negative
    rows = np.flatnonzero(doubtful & ~np.isin(echoes.serials, labelled))
    if recognizer.cells:
        lengths, channels = (recognizer.cells, recognizer.profile_cells), recognizer.channels or 1
        fits = (it[-1] in lengths and math.prod(it[:-1]) == channels for it in echoes.shapes[rows])
        rows = rows[np.fromiter(fits, bool)]
    if not len(rows):
        return []
    rows = np.intersect1d(rows, echoes.alike(rows[-1]))[-MAX_GROUPED_ECHOES:]
    found = group_unknowns(
        recognizer, echoes.take(rows).profiles(), runs[rows], echoes.aspects[rows]
    )
    return [rows[members] for members in found]


def _described(echoes: EchoTable, taught: Array, settings: Settings) -> dict[str, Any]:
    tracks = most_common(echoes.tracks[echoes.tracks != ""])
    typical = np.flatnonzero(echoes.tracks == (tracks[0] if tracks else ""))
    middle = echoes.take([typical[len(typical) // 2]]).profiles()
    return {
        "echoes": echoes.size,
        "ids": echoes.ids[echoes.ids != ""].tolist(),
        "tracks": tracks,
        "taught": {
            label: most_common(echoes.tracks[taught == label])
            for label in most_common(taught)
            if label is not None
        },
        "nearest": most_common(echoes.nearest)[0],
        "last_seen": float(echoes.decided_at.max()),
        "profile": rounded(levels(middle, _OUTLINE_CELLS, settings)[0]),
    }
