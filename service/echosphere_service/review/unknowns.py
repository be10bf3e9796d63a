"""The groups of unknown echoes that are offered for naming."""

import base64
import sys
import threading
import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from echosphere import Recognizer
from echosphere.arrays import Int64s
from echosphere.enrolment.groups import group_unknowns, in_rejected_track
from echosphere_client.errors import BadInput
from echosphere_service.review.drawing import most_common, outline
from echosphere_service.review.kept import Kept

MAX_GROUPS = 12
_CANDIDATES = 4_000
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
        self,
        recognizer: Recognizer,
        echoes: Kept,
        labelled: Callable[[Kept], list[bool]],
        enrolments: list[int],
        paced: bool,
    ) -> dict[str, Any]:
        """A paced offer may lag behind the echoes and the model, but never behind an enrolment."""
        basis = recognizer.version, *echoes.serials[-1:]
        with self._lock:
            resting = paced and time.monotonic() < self._due
            if enrolments != self._enrolments or not (resting or basis == self._basis):
                # The first clustering also pays for importing scikit-learn, which is no guide.
                started, typical = time.thread_time(), "sklearn" in sys.modules
                groups = _groups(recognizer, echoes, labelled)
                shown = [_described(echoes.take(g), self._incarnation) for g in groups[:MAX_GROUPS]]
                self._offer = {
                    "version": recognizer.version,
                    "groups": shown,
                    "smaller_groups": len(groups) - len(shown),
                }
                cost = time.thread_time() - started
                self._due = time.monotonic() + _PACE * (cost if typical else min(cost, 0.1))
                self._basis, self._enrolments = basis, enrolments
            return self._offer


def _groups(
    recognizer: Recognizer, echoes: Kept, labelled: Callable[[Kept], list[bool]]
) -> list[Int64s]:
    lengths = recognizer.cells, recognizer.profile_cells
    if not echoes.size or (recognizer.cells and echoes.profiles.shape[1] not in lengths):
        return []
    runs = echoes.runs(recognizer.settings.track_idle_seconds)
    doubtful = in_rejected_track(runs, echoes.rejected, _CANDIDATE_SHARE)
    rows = np.flatnonzero(doubtful)
    # The profiles are not needed to say which are labelled, and would be most of the copy.
    rows = rows[~np.array(labelled(echoes._replace(profiles=echoes.serials).take(rows)), bool)]
    rows = rows[-_CANDIDATES:]
    found = group_unknowns(recognizer, echoes.profiles[rows].astype(np.float32), runs[rows])
    return [rows[members] for members in found]


def _described(echoes: Kept, incarnation: int) -> dict[str, Any]:
    tracks = most_common(echoes.tracks[echoes.tracks != ""])
    typical = np.flatnonzero(echoes.tracks == (tracks[0] if tracks else ""))
    return {
        "group": _token(incarnation, echoes.serials),
        "echoes": echoes.size,
        "ids": echoes.ids[echoes.ids != ""].tolist(),
        "tracks": tracks,
        "nearest": most_common(echoes.nearest)[0],
        "last_seen": float(echoes.times.max()),
        "profile": outline(echoes.profiles[typical[len(typical) // 2]], _OUTLINE_CELLS),
    }


def _token(incarnation: int, serials: Int64s) -> str:
    """A group's name lists its echoes. So any process can enrol exactly what the user was shown."""
    numbers = np.append(incarnation, np.diff(serials, prepend=0)).astype("<i8")
    return base64.urlsafe_b64encode(zlib.compress(numbers.tobytes())).decode()


def serials_in(token: str, incarnation: int, row: int) -> Int64s:
    reader = zlib.decompressobj()
    try:
        data = reader.decompress(base64.urlsafe_b64decode(token), 8 * (_CANDIDATES + 2))
        numbers = np.frombuffer(data, "<i8")
    except (ValueError, zlib.error):
        numbers = np.empty(0, np.int64)
    if not reader.eof or numbers[:1].tolist() != [incarnation]:
        raise BadInput("this is not a group that this model has offered", row)
    return np.cumsum(numbers[1:])
