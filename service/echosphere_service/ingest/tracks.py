"""The live tracks of one partition, as of its cursor."""

import struct
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from itertools import islice, takewhile
from typing import Any

from echosphere.arrays import Float64s
from echosphere_service.storage.interface import Commit

# What storage keeps of a track: the time of its last entry, and then the library's own state.
_TIME = struct.Struct("<d")
_NEVER = _TIME.pack(float("-inf"))
# The library decides when a track starts afresh. Waiting longer keeps rounding out of that.
_GRACE_SECONDS = 1.0


def _last_seen(state: bytes) -> float:
    return float(_TIME.unpack_from(state)[0])


def _seen_before(states: Mapping[str, bytes], moment: float) -> int:
    return sum(1 for _ in takewhile(lambda state: _last_seen(state) < moment, states.values()))


class LiveTracks:
    """Changed only by `adopt`, so a batch that fails or is fenced off leaves no trace.

    Tracks seen in one batch only are kept apart from those seen again, each with the least recent
    first. A flood of one-look tracks then crowds out its own kind, and not the others.
    """

    def __init__(self, stored: Mapping[str, bytes]) -> None:
        self._once = OrderedDict(sorted(stored.items(), key=lambda item: _last_seen(item[1])))
        self._again: OrderedDict[str, bytes] = OrderedDict()

    def leaving(self, now: float, idle_seconds: float, limit: int) -> tuple[list[str], int]:
        """The tracks to drop, and how many of them are not idle but past the limit."""
        before = now - idle_seconds - _GRACE_SECONDS
        once, again = (_seen_before(states, before) for states in (self._once, self._again))
        left_once, left_again = len(self._once) - once, len(self._again) - again
        crowded = max(0, left_once + left_again - limit)
        # Each kind keeps half of the room if it needs it, or new tracks would never settle.
        from_again = min(crowded, max(0, left_again - limit // 2))
        gone = islice(self._once, once + crowded - from_again)
        return [*gone, *islice(self._again, again + from_again)], crowded

    def memory(self, tracks: list[Any], commit: Commit) -> dict[str, bytes]:
        """The library's state of those of `tracks` that have one."""
        names = map(str, set(tracks) - {None})
        return {name: own for name in names if (own := self._state(name, commit)[_TIME.size :])}

    def beginnings(
        self, tracks: list[Any], times: Float64s, idle_seconds: float, commit: Commit
    ) -> list[int]:
        """The rows at which a track starts afresh. Ask before `record`."""
        rows: Iterable[int] = range(len(tracks))
        if times[-1] - times[0] <= idle_seconds:  # then only a track's first row can be one
            rows = dict(zip(reversed(tracks), range(len(tracks))[::-1], strict=True)).values()
        seen: dict[Any, float] = {}
        found, moments = [], times.tolist()
        for row in rows:
            if (track := tracks[row]) in (None, ""):
                continue
            if (last := seen.get(track)) is None:
                last = _last_seen(self._state(str(track), commit) or _NEVER)
            if moments[row] - last > idle_seconds:
                found.append(row)
            seen[track] = moments[row]
        return found

    def _state(self, track: str, commit: Commit) -> bytes:
        return commit.tracks.get(track) or self._again.get(track) or self._once.get(track, b"")

    @staticmethod
    def record(
        memory: dict[str, bytes], tracks: list[Any], times: Float64s, commit: Commit
    ) -> None:
        for track, seen in dict(zip(tracks, times.tolist(), strict=True)).items():
            if track not in (None, ""):  # an empty model has no state, but its tracks go on
                commit.tracks[str(track)] = _TIME.pack(seen) + memory.get(str(track), b"")

    def adopt(self, commit: Commit) -> None:
        for track in commit.idle_tracks:
            self._once.pop(track, None) or self._again.pop(track)
        for track, state in sorted(commit.tracks.items(), key=lambda item: _last_seen(item[1])):
            known = self._again.pop(track, None) or self._once.pop(track, None)
            (self._again if known else self._once)[track] = state
