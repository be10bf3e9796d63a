"""The console's table of tracks: how many there are of each verdict, and which are listed."""

from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np

from echosphere import Recognizer
from echosphere.recognition.decisions import TRACK_STATES
from echosphere_service.review.recent.table import EchoTable

MAX_LISTED = 200
# Tracks seen within this time of each other count as equally recent. So where there are too many to
# list, the same ones are listed each time, and not those whose echoes happened to come last.
_RECENT_SECONDS = 20
_FEW_CLASSES = 12
_STATES = np.array([*TRACK_STATES, "undecided"], object)

State = Literal["undecided", "recognized", "unknown"]
Verdict = tuple[State, str | None]  # with the class, if the track is recognized


class Wanted(NamedTuple):
    """Which tracks to list. The `followed` one is listed whatever the rest say."""

    followed: str | None = None
    state: State | None = None
    label: str | None = None
    search: str = ""


def track_table(recognizer: Recognizer, echoes: EchoTable, wanted: Wanted) -> dict[str, Any]:
    """Of the tracks that had not expired at the newest echo, so that a replay's last ones stay."""
    order = np.argsort(echoes.decided_at, kind="stable")  # processes store their echoes in turns
    times, names = echoes.decided_at[order], echoes.tracks[order]
    newest = times[-1] if len(times) else 0.0
    current = order[np.searchsorted(times, newest - recognizer.settings.track_idle_seconds) :]
    latest = dict(zip(echoes.tracks[current].tolist(), current.tolist(), strict=True))
    latest.pop("", None)
    verdicts = dict(zip(latest, _verdicts(echoes, list(latest.values())), strict=True))
    search = wanted.search.casefold()
    matching = [
        name
        for name, (state, label) in verdicts.items()
        if wanted.state in (None, state) and wanted.label in (None, label)
        if search in name.casefold()
    ]
    ages = (newest - echoes.decided_at[[latest[name] for name in matching]]) // _RECENT_SECONDS
    # Shorter ids first, which puts track-9 before track-10.
    ranked = sorted(zip(ages.tolist(), map(len, matching), matching, strict=True))[:MAX_LISTED]
    listed = {name: latest[name] for *_, name in ranked}
    if wanted.followed and len(rows := order[names == wanted.followed]):
        listed[wanted.followed] = rows[-1]
    return {
        "tracks": _rows(echoes, listed),
        "matching_tracks": len(matching),
        "verdicts": _counts(Counter(verdicts.values()), recognizer, wanted),
    }


def _verdicts(echoes: EchoTable, rows: list[int]) -> list[Verdict]:
    states = _STATES[echoes.track_codes[rows].astype(int)]
    return [
        (state, str(nearest) if state == "recognized" else None)
        for state, nearest in zip(states, echoes.track_nearest[rows], strict=True)
    ]


def _rows(echoes: EchoTable, latest: dict[str, int]) -> list[dict[str, Any]]:
    looks = Counter(echoes.tracks.tolist())
    rejected = Counter(echoes.tracks[echoes.rejected].tolist())
    return [
        {
            "track": name,
            "time": echoes.decided_at[row],
            "state": _STATES[echoes.track_codes[row]],
            "nearest": echoes.track_nearest[row],
            "looks": looks[name],
            "rejected_share": rejected[name] / looks[name],
        }
        for name, row in latest.items()
    ]


def _counts(
    counts: Counter[Verdict], recognizer: Recognizer, wanted: Wanted
) -> list[dict[str, Any]]:
    """A few classes are listed even with no tracks, so that their buttons keep their places."""
    classes = recognizer.classes_.tolist()
    always = classes if len(classes) <= _FEW_CLASSES else []
    labels = {*map(str, always), wanted.label, *(label for _, label in counts)}
    shown: list[Verdict] = [("unknown", None), ("undecided", None)]
    shown += [("recognized", label) for label in sorted(filter(None, labels))]
    return [{"state": s, "label": label, "tracks": counts[s, label]} for s, label in shown]
