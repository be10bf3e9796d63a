"""What one process holds to show and to label one model's echoes."""

import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from echosphere_client.cursors import Record
from echosphere_client.errors import Unavailable
from echosphere_service.replication.replica import Replica
from echosphere_service.review.activity import TICK_SECONDS, Activity
from echosphere_service.review.drift import Drift, assess
from echosphere_service.review.journals import JournalCopy
from echosphere_service.review.labels import earlier_notes
from echosphere_service.review.labels.store import LabelStore, is_earlier_format
from echosphere_service.review.recent import earlier_records
from echosphere_service.review.recent.recorder import Recorder
from echosphere_service.review.recent.records import part_of
from echosphere_service.review.recent.table import NOTHING_RECENT, Recent
from echosphere_service.review.unknowns import Offers
from echosphere_service.storage.streams import NOTES, RECENT


class Review:
    def __init__(self, replica: Replica) -> None:
        self.replica = replica
        self.recorder, self.activity = Recorder(replica), Activity(replica)
        self.labels, self.offers = LabelStore(replica), Offers(replica.stored.incarnation)
        self.recent = JournalCopy(replica, RECENT, NOTHING_RECENT, self._extended)
        self._upgrade()

    def latest(self) -> Recent:
        """With the predict calls of this process that name no echo, which are stored later."""
        self.recorder.store_calls()
        return self.recent.read()

    def drift(self) -> Drift:
        asked = self.replica.recognizer.settings.false_reject_rate
        return assess(self.activity.ticks(), asked, time.time())

    def tick(self) -> None:
        """One turn of its thread. All processes store theirs on the clock's half seconds."""
        began, passed = divmod(time.time(), TICK_SECONDS)
        self.replica.closed.wait(TICK_SECONDS - passed)
        self.recent.release_if_unused()
        self.labels.taught.release_if_unused()
        with suppress(Unavailable):  # the model's workers report an outage
            self.recorder.store_calls()
        with suppress(Unavailable):
            self.activity.store(began * TICK_SECONDS)

    def _extended(self, recent: Recent, records: list[Record], oldest: int) -> Recent:
        idle_seconds = self.replica.recognizer.settings.track_idle_seconds
        parts = earlier_records.parts_of(_earlier(records), idle_seconds)
        parts += [part_of(record.data) for record in records[len(parts) :]]
        return recent.extended(parts, [record.cursor.offset for record in records], oldest)

    def _upgrade(self) -> None:
        storage, model = self.replica.storage, self.replica.stored
        first = [storage.journals.read(model, journal, None, 1) for journal in (NOTES, RECENT)]
        while any(map(_earlier, first)) and not self.labels.late().notes:
            recognizer = self.replica.catch_up()
            notes = _earlier(storage.journals.read(model, NOTES, None, 1 << 20))
            commit = earlier_notes.upgrade(notes, self.recent.read().echoes, recognizer)
            if not storage.commit(model, commit):
                time.sleep(TICK_SECONDS)


def _earlier(records: Iterable[Record]) -> list[Record]:
    return list(takewhile(lambda record: is_earlier_format(record.data), records))
