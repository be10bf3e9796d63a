"""What one process notes of a model's decisions, and hands to storage twice a second."""

import threading
import time
from itertools import groupby

import numpy as np

from echosphere_service.replication.replica import Replica
from echosphere_service.replication.served import Served
from echosphere_service.review import activity
from echosphere_service.review.kept import KeptBatch, bytes_per_echo, columns_of, encode
from echosphere_service.storage.streams import ACTIVITY, RECENT

# At full load one process takes this long to fill the store.
_FILL_SECONDS = 64
# The allowance holds this share of the store. A burst of half as much is kept whole.
_ALLOWANCE_SHARE = 1 / 8
# Hundreds of single echoes take milliseconds to encode, so the stream gets turns in between.
_LEAST_STEP, _MOST_STEPS, _PAUSE_SECONDS = 64, 8, 0.0005


class Tap:
    """Counts every echo, and keeps a random share that falls as its allowance of bytes runs low."""

    def __init__(self, replica: Replica, store_bytes: int) -> None:
        self._replica, self._store_bytes = replica, store_bytes
        self._full = self._allowance = _ALLOWANCE_SHARE * store_bytes
        self._refilled = time.monotonic()
        self._pending: list[KeptBatch] = []
        self._counts: dict[str, activity.Count] = {}
        self._noting, self._storing = threading.Lock(), threading.Lock()
        self._rng = np.random.default_rng()

    def note(self, served: Served) -> None:
        """Runs on the serving thread."""
        echoes, decisions, streamed = served.echoes, served.decisions, served.source == "stream"
        count, cells = echoes.profiles.shape
        with self._noting:
            if (tally := self._counts.get(decisions.calibration)) is None:
                tally = self._counts[decisions.calibration] = activity.Count()
            tally.echoes += count
            tally.rejected += int(np.count_nonzero(decisions.rejected))
            tally.batches[streamed] += 1
            if not (kept := self._allowed(count, bytes_per_echo(cells))):
                return
            decided = columns_of(decisions)
            if kept < count:
                # At random, as a fixed stride could miss one of several tracks that take turns.
                rows = np.sort(self._rng.choice(count, kept, replace=False, shuffle=False))
                echoes = echoes.take(rows.tolist())
                decided = tuple(None if column is None else column[rows] for column in decided)
            self._pending.append(
                KeptBatch(time.time(), streamed, decisions.classes, echoes, decided)
            )
            tally.kept += kept

    def _allowed(self, count: int, size: int) -> int:
        now = time.monotonic()
        earned = (now - self._refilled) * self._store_bytes / _FILL_SECONDS
        self._refilled, self._allowance = now, min(self._full, self._allowance + earned)
        wanted = count * min(1.0, 2 * self._allowance / self._full)
        kept = max(0, int(min(wanted, self._allowance / size) + self._rng.random()))
        self._allowance -= kept * size
        return kept

    def store_echoes(self) -> None:
        """Once this returns, all that was noted before is in storage, or lost in an outage."""
        with self._storing:
            with self._noting:
                pending, self._pending = self._pending, []
            records, step = [], max(_LEAST_STEP, len(pending) // _MOST_STEPS + 1)
            while pending:
                records += [encode(list(alike)) for _, alike in groupby(pending[:step], _kind)]
                del pending[:step]
                if pending:
                    time.sleep(_PAUSE_SECONDS)
            if records:
                self._append(RECENT, records, self._store_bytes)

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
