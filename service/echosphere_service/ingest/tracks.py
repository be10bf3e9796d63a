"""The live tracks of one partition, as of its cursor."""

import struct
from collections import OrderedDict
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from echosphere.arrays import Float64s
from echosphere_service.storage.interface import Commit

# What storage keeps of a track: the time of its last entry, and then the library's own state.
_TIME = struct.Struct("<d")
# The library decides when a track starts afresh. Waiting longer keeps rounding out of that.
_GRACE_SECONDS = 1.0


def _last_seen(state: bytes) -> float:
    return float(_TIME.unpack_from(state)[0])


class LiveTracks:
    """Changed only by `adopt`, so a batch that fails or is fenced off leaves no trace."""

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._states = OrderedDict(sorted(stored.items(), key=lambda item: _last_seen(item[1])))

    def idle(self, now: float, idle_seconds: float) -> list[str]:
        """By entry time and not by a clock, so that every worker would say the same."""
        before = now - idle_seconds - _GRACE_SECONDS
        return list(takewhile(lambda track: _last_seen(self._states[track]) < before, self._states))

    def excess(self, tracks: list[Any], commit: Commit, limit: int) -> set[str]:
        """Those of `tracks` that are new and for which there is no room."""
        room = limit - len(self._states) + len(commit.idle_tracks)
        if room >= len(tracks) + len(commit.tracks):
            return set()
        idle = set(commit.idle_tracks)
        named = dict.fromkeys([*commit.tracks, *(str(t) for t in tracks if t not in (None, ""))])
        new = [track for track in named if track in idle or track not in self._states]
        return set(new[max(room, 0) :])

    def memory(self, tracks: list[Any], commit: Commit) -> dict[str, bytes]:
        """The library's state of those of `tracks` that have one."""
        names = map(str, set(tracks) - {None})
        states = ((name, commit.tracks.get(name) or self._states.get(name)) for name in names)
        return {name: state[_TIME.size :] for name, state in states if state}

    @staticmethod
    def record(
        memory: dict[str, bytes], tracks: list[Any], times: Float64s, commit: Commit
    ) -> None:
        for track, seen in dict(zip(tracks, times.tolist(), strict=True)).items():
            if track is not None and (state := memory.get(str(track))) is not None:
                commit.tracks[str(track)] = _TIME.pack(seen) + state

    def adopt(self, commit: Commit) -> None:
        for track in commit.idle_tracks:
            del self._states[track]
        for track, state in sorted(commit.tracks.items(), key=lambda item: _last_seen(item[1])):
            self._states[track] = state
            self._states.move_to_end(track)
