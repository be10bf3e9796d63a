"""Chooses the echoes that one process keeps, and stores those of its predict calls."""

import secrets
import threading
import time
from collections import deque
from contextlib import suppress
from itertools import accumulate, islice

import numpy as np

from echosphere.arrays import Int64s
from echosphere_client.errors import ModelNotFound, Unavailable
from echosphere_service.replication.replica import Replica
from echosphere_service.review.recent.records import (
    NO_ROWS,
    PREDICTED,
    Batch,
    delayed,
    encode,
    sizes_of,
)
from echosphere_service.storage.interface import Commit
from echosphere_service.storage.streams import RECENT
from echosphere_service.wire.deciding import Decided

# At full load one process takes this long to fill the store.
_FILL_SECONDS = 64
# The allowance holds this share of the store. A burst of half as much is kept whole.
_ALLOWANCE_SHARE = 1 / 8
_WRITE_BYTES = 4 << 20
# Serials are exact as JSON numbers, and clear of those of earlier formats, which count bytes.
_LEAST_SERIAL = 1 << 51


class Recorder:
    """Keeps a random share of the echoes, which falls as its allowance of bytes runs low."""

    def __init__(self, replica: Replica) -> None:
        self._replica, self._store_bytes = replica, replica.storage.capacity.recent_bytes
        self._full = self._allowance = _ALLOWANCE_SHARE * self._store_bytes
        self._refilled = time.monotonic()
        self._serial = _LEAST_SERIAL + secrets.randbelow(_LEAST_SERIAL)
        self._unstored: deque[tuple[float, bytes]] = deque()  # predict calls, with their times
        self._unstored_bytes = 0
        self._choosing, self._storing = threading.Lock(), threading.Lock()
        self._rng = np.random.default_rng()
        self._failing = False

    @property
    def _exact(self) -> bool:
        """A vector's values may differ widely in scale, or only in their last digits."""
        return self._replica.recognizer.settings.vectors

    def choose(self, decided: Decided) -> Int64s:
        """The rows to keep."""
        count, (size, besides) = len(decided.echoes), sizes_of(*decided[:2], self._exact)
        with self._choosing:
            now = time.monotonic()
            earned = (now - self._refilled) * self._store_bytes / _FILL_SECONDS
            self._refilled, self._allowance = now, min(self._full, self._allowance + earned)
            wanted = count * min(1.0, 2 * self._allowance / self._full)
            if (kept := int(min(wanted, self._allowance / size) + self._rng.random())) <= 0:
                return NO_ROWS
            self._allowance -= kept * size + besides
            if kept == count:
                return np.arange(count)
            # At random, as a fixed stride could miss one of several tracks that take turns.
            return np.sort(self._rng.choice(count, kept, replace=False, shuffle=False))

    def record(self, batch: Batch, kept: Int64s) -> tuple[bytes, Int64s]:
        """A batch's record, which may be empty, and the serials of the echoes that it keeps."""
        with self._choosing:
            first, self._serial = self._serial, self._serial + len(kept)
        serials = np.arange(first, first + len(kept))
        return encode(batch, kept, serials, time.time(), self._exact), serials

    def note_call(self, decided: Decided, kept: Int64s) -> bool:
        """Whether a predict call has names, and so must `store_named` before it answers."""
        echoes, decisions = decided[:2]
        named = bool(echoes.ids or echoes.tracks)
        if named or len(kept):
            begun = [(track, np.inf) for track in set(echoes.tracks or ()) - {None, ""}]
            sources = np.full(len(echoes), PREDICTED)
            data, _ = self.record(
                Batch(echoes, decisions, np.full(len(echoes), np.inf), sources, begun), kept
            )
            with self._choosing:
                self._unstored.extend([(time.monotonic(), data)] if data else [])
                self._unstored_bytes += len(data)
                # In an outage, what would be trimmed at once need not be held.
                while self._failing and self._unstored_bytes > 2 * self._store_bytes:
                    self._unstored_bytes -= len(self._unstored.popleft()[1])
        return named

    def store_named(self) -> None:
        """Predict goes on through an outage, and its echoes are then stored afterwards."""
        if not self._failing:
            with self._storing, suppress(Unavailable, ModelNotFound):
                if not self._failing:
                    self._store()

    def store_calls(self) -> None:
        """Once this returns, every call that was noted before is in storage."""
        with self._storing:
            self._store()

    def _store(self) -> None:
        """Calls that come during one write share the next."""
        with self._choosing:
            calls, self._unstored, self._unstored_bytes = self._unstored, deque(), 0
        try:
            while calls:
                sizes = accumulate(len(data) for _, data in calls)
                some = list(islice(calls, 1 + sum(size < _WRITE_BYTES for size in sizes)))
                now = time.monotonic()
                records = [delayed(data, now - at) if self._failing else data for at, data in some]
                self._replica.storage.commit(
                    self._replica.stored, Commit(records={RECENT: records})
                )
                for _ in some:
                    calls.popleft()
        finally:
            with self._choosing:
                self._unstored.extendleft(reversed(calls))
                self._unstored_bytes += sum(len(data) for _, data in calls)
                self._failing = bool(calls)
