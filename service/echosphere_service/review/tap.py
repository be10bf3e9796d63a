"""What one process notes of a model's decisions, and hands to storage twice a second."""

import threading
import time
from itertools import groupby

import numpy as np

from echosphere_service.replication.replica import Replica
from echosphere_service.replication.served import Served
from echosphere_service.review import activity, passed
from echosphere_service.review.kept import KeptBatch, bytes_per_echo, columns_of, encode
from echosphere_service.review.passed import PassedBatch
from echosphere_service.storage.streams import ACTIVITY, RECENT

# At full load one process takes this long to fill the store.
_FILL_SECONDS = 64
# The allowance holds this share of the store. A burst of half as much is kept whole.
_ALLOWANCE_SHARE = 1 / 8
# Hundreds of single echoes take milliseconds to encode, so the stream gets turns in between.
_LEAST_STEP, _MOST_STEPS, _PAUSE_SECONDS = 64, 8, 0.0005
_WRITE_BYTES = 4 << 20
_NO_ROWS = np.empty(0, np.int64)


class Tap:
    """Counts every echo, and keeps a random share that falls as its allowance of bytes runs low."""

    def __init__(self, replica: Replica, store_bytes: int) -> None:
        self._replica, self._store_bytes = replica, store_bytes
        self._full = self._allowance = _ALLOWANCE_SHARE * store_bytes
        self._refilled = time.monotonic()
        self._pending: list[KeptBatch] = []
        self._passed: list[PassedBatch] = []
        self._unstored: list[bytes] = []
        self._counts: dict[tuple[str, float], activity.Count] = {}
        self._noting, self._storing = threading.Lock(), threading.Lock()
        self._rng = np.random.default_rng()

    def note(self, served: Served) -> None:
        """Runs on the serving thread."""
        echoes, decisions, streamed = served.echoes, served.decisions, served.source == "stream"
        count, cells = echoes.profiles.shape
        threshold = decisions.calibration, served.recognizer.settings.false_reject_rate
        with self._noting:
            if (tally := self._counts.get(threshold)) is None:
                tally = self._counts[threshold] = activity.Count()
            tally.echoes += count
            tally.rejected += int(np.count_nonzero(decisions.rejected))
            tally.batches[streamed] += 1
            kept, now, rows = self._allowed(count, bytes_per_echo(cells)), time.time(), _NO_ROWS
            tally.kept += kept
            if 0 < kept < count:
                # At random, as a fixed stride could miss one of several tracks that take turns.
                rows = np.sort(self._rng.choice(count, kept, replace=False, shuffle=False))
            ids = None if served.made_ids else echoes.ids
            if kept < count and (ids or echoes.tracks):
                self._passed.append(PassedBatch(now, ids, echoes.tracks, served.times, rows))
            if not kept:
                return
            columns = served.times, *columns_of(decisions)
            if kept < count:
                echoes = echoes.take(rows.tolist())
                columns = tuple(None if column is None else column[rows] for column in columns)
            about = streamed, decisions.classes, decisions.version
            self._pending.append(KeptBatch(now, *about, echoes, columns[0], columns[1:]))

    def _allowed(self, count: int, size: int) -> int:
        now = time.monotonic()
        earned = (now - self._refilled) * self._store_bytes / _FILL_SECONDS
        self._refilled, self._allowance = now, min(self._full, self._allowance + earned)
        wanted = count * min(1.0, 2 * self._allowance / self._full)
        kept = max(0, int(min(wanted, self._allowance / size) + self._rng.random()))
        self._allowance -= kept * size
        return kept

    def store_echoes(self) -> None:
        """Once this returns, all that was noted before is in storage. An outage holds it back."""
        with self._storing:
            with self._noting:
                pending, self._pending = self._pending, []
                thinned, self._passed = self._passed, []
            records, step = self._unstored, max(_LEAST_STEP, len(pending) // _MOST_STEPS + 1)
            while pending:
                records += [encode(list(alike)) for _, alike in groupby(pending[:step], _kind)]
                del pending[:step]
                if pending:
                    time.sleep(_PAUSE_SECONDS)
            # These come last, so that they are trimmed after any echo that they make out of date.
            records += [passed.encode(thinned)] if thinned else []
            # What would be trimmed at once need not be held.
            while sum(map(len, records[1:])) > 2 * self._store_bytes:
                del records[0]
            while records:
                # After an outage there may be too much for one write.
                count = 1 + int(np.searchsorted(np.cumsum([*map(len, records)]), _WRITE_BYTES))
                self._append(RECENT, records[:count], self._store_bytes)
                del records[:count]

    def store_counts(self, moment: float) -> None:
        with self._noting:
            counts, self._counts = self._counts, {}
        if counts:
            records = activity.encode(moment, counts, self._replica.metrics)
            self._append(ACTIVITY, records, activity.KEPT_BYTES)

    def _append(self, journal: str, records: list[bytes], keep: int) -> None:
        self._replica.storage.journals.append(self._replica.stored, journal, records, keep)


def _kind(batch: KeptBatch) -> object:
    return batch.echoes.profiles.shape[1], batch.classes
