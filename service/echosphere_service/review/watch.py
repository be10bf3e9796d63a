"""What one process holds about a model's recent echoes, and the thread that stores them."""

import time
from contextlib import suppress

from echosphere_client.errors import ModelNotFound
from echosphere_service.repeating import Repeating
from echosphere_service.replication.replica import Replica
from echosphere_service.replication.served import Served
from echosphere_service.review import activity
from echosphere_service.review.activity import TICK_SECONDS
from echosphere_service.review.drift import Drift, assess
from echosphere_service.review.kept import Kept
from echosphere_service.review.labels.book import LabelBook
from echosphere_service.review.mirrors import Items, RecentEchoes
from echosphere_service.review.passed import Passed
from echosphere_service.review.tap import Tap
from echosphere_service.review.unknowns import Offers
from echosphere_service.runtime.service import Service
from echosphere_service.storage.streams import ACTIVITY, SCORERS

_UNUSED_SECONDS = 60
# Another process takes this long to note a decision that can be read already, and to store it.
_NOTING_SECONDS = 0.02
_STORING_SECONDS = 0.2


class Watch:
    def __init__(self, replica: Replica, store_bytes: int) -> None:
        self.replica = replica
        self.tap = Tap(replica, store_bytes)
        self.offers = Offers(replica.stored.incarnation)
        self.ticks = Items(replica, ACTIVITY, activity.KEPT_BYTES, activity.decode)
        self.labels = LabelBook(replica)
        self._echoes = RecentEchoes(replica, store_bytes)
        self._last_used: float | None = None

    def echoes(self) -> Kept:
        self._last_used = time.monotonic()
        return self._echoes.read()

    def latest(self) -> tuple[Kept, list[Passed]]:
        """With all that this process has decided so far, and with what was passed over."""
        # A decision can be read a moment before it is noted.
        with self.replica.announcing:
            self._last_used = time.monotonic()
        self.tap.store_echoes()
        return self._echoes.with_passed()

    def lag(self) -> float:
        """Seconds until every other process has stored the echoes that it has decided so far."""
        # Leaving a role that one never had only lists its workers.
        if len(self.replica.storage.queues.heartbeat(self.replica.stored, SCORERS, "-", 0)) < 2:
            return 0
        return _NOTING_SECONDS + -(time.time() + _NOTING_SECONDS) % TICK_SECONDS + _STORING_SECONDS

    def drift(self) -> Drift:
        asked = self.replica.recognizer.settings.false_reject_rate
        return assess(self.ticks.read(), asked, time.time())

    def tick(self, moment: float) -> None:
        if self._last_used is not None and time.monotonic() - self._last_used > _UNUSED_SECONDS:
            self._last_used = None
            self._echoes.release()
        try:
            self.tap.store_echoes()
        finally:
            self.tap.store_counts(moment)


class Watches:
    """A watch for each model. All processes store theirs on the clock's half seconds."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._watches: dict[Replica, Watch] = {}
        service.observers.append(self._note)
        service.companions.append(Repeating("recent echoes", self._turn, service.stopping))

    def of(self, replica: Replica) -> Watch:
        return self._watches.get(replica) or self._watches.setdefault(
            replica, Watch(replica, self._service.config.recent_bytes)
        )

    def _note(self, served: Served) -> None:
        self.of(served.replica).tap.note(served)

    def _turn(self) -> None:
        began, passed = divmod(time.time(), TICK_SECONDS)
        self._service.stopping.wait(TICK_SECONDS - passed)
        failure = None
        for replica, watch in self._watches.copy().items():
            try:
                with suppress(ModelNotFound):
                    watch.tick(began * TICK_SECONDS)
            except Exception as error:  # one model's trouble must not let the others' notes pile up
                failure = error
            if replica.closed.is_set():
                del self._watches[replica]
        if failure:
            raise failure
