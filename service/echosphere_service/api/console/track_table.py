"""The console's table of tracks: how many there are of each verdict, and which are listed."""

from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np

from echosphere import Recognizer
from echosphere.recognition.decisions import TRACK_STATES
from echosphere_service.review.labels.ledger import Ledger
from echosphere_service.review.recent.table import EchoTable, Recent
from echosphere_service.review.taught import taught_tracks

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


class _Track(NamedTuple):
    row: int  # of its latest echo
    verdict: Verdict
    taught: str | None
    outdated: bool  # it has been taught since that echo was decided


def track_table(
    recognizer: Recognizer, recent: Recent, ledger: Ledger, wanted: Wanted
) -> dict[str, Any]:
    """Of the tracks that had not expired at the newest echo, so that a replay's last ones stay."""
    echoes = recent.echoes
    order = np.argsort(echoes.decided_at, kind="stable")  # processes store their echoes in turns
    times, names = echoes.decided_at[order], echoes.tracks[order]
    newest = times[-1] if len(times) else 0.0
    current = order[np.searchsorted(times, newest - recognizer.settings.track_idle_seconds) :]
    latest = dict(zip(echoes.tracks[current].tolist(), current.tolist(), strict=True))
    latest.pop("", None)
    followed = order[names == wanted.followed][-1:].tolist() if wanted.followed else []
    tracks = _tracks(recognizer, recent, ledger, [*latest.values(), *followed])
    verdicts = {name: tracks[name].verdict for name in latest}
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
    listed = {
        name: tracks[name] for name in [*(each[-1] for each in ranked), *echoes.tracks[followed]]
    }
    return {
        "tracks": _rows(echoes, listed),
        "matching_tracks": len(matching),
        "verdicts": _counts(Counter(verdicts.values()), recognizer, wanted),
    }


def _tracks(
    recognizer: Recognizer, recent: Recent, ledger: Ledger, rows: list[int]
) -> dict[str, _Track]:
    """A track counts as what it was taught, until the model has decided on it again."""
    echoes, tracks = recent.echoes, {}
    labels, versions = taught_tracks(recognizer, recent, ledger, np.array(rows, np.int64))
    for row, taught, version in zip(rows, labels, versions, strict=True):
        state, label = _STATES[echoes.track_codes[row]], str(echoes.track_nearest[row])
        if outdated := bool(taught is not None and echoes.versions[row] < version):
            state, label = "recognized", taught
        verdict = state, label if state == "recognized" else None
        tracks[echoes.tracks[row]] = _Track(row, verdict, taught, outdated)
    return tracks


def _rows(echoes: EchoTable, tracks: dict[str, _Track]) -> list[dict[str, Any]]:
    looks = Counter(echoes.tracks.tolist())
    rejected = Counter(echoes.tracks[echoes.rejected].tolist())
    return [
        {
            "track": name,
            "time": echoes.decided_at[row],
            "state": state,
            "nearest": taught if outdated else echoes.track_nearest[row],
            "probability": None if outdated else echoes.track_probabilities[row],
            "taught": taught,
            "looks": looks[name],
            "rejected_share": rejected[name] / looks[name],
        }
        for name, (row, (state, _), taught, outdated) in tracks.items()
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
