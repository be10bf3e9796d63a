"""The threads that keep one model current and drain its queues."""

from contextlib import suppress
from functools import partial

from echosphere_client.errors import (
    ModelNotFound,
    Unavailable,
)
from echosphere_client.keys import TRAINING
from echosphere_service.config import Config
from echosphere_service.ingest.scoring import Scoring
from echosphere_service.ingest.training import learn_entries
from echosphere_service.ingest.worker import Worker
from echosphere_service.repeating import Repeating
from echosphere_service.replication.replica import Replica
from echosphere_service.review.model_review import Review
from echosphere_service.storage.streams import LEARNERS, SCORERS


class Running:
    """A replica with its threads."""

    def __init__(self, replica: Replica, config: Config, identity: str) -> None:
        self.replica = replica
        self.review = review = Review(replica)
        scoring = Scoring(review, config.max_live_tracks)
        shared = (identity, config.takeover_seconds)
        self._workers = {
            SCORERS: Worker(replica, SCORERS, range(replica.stored.partitions), scoring, *shared),
            LEARNERS: Worker(
                replica, LEARNERS, [TRAINING], partial(learn_entries, review), *shared
            ),
        }
        turns = {role: worker.turn for role, worker in self._workers.items()}
        turns |= {
            "follower": replica.follow,
            "snapshots": replica.take_snapshots,
            "review": review.tick,
        }
        self.threads = [
            Repeating(f"{role} of {replica.name}", turn, replica.closed)
            for role, turn in turns.items()
        ]
        for thread in self.threads:
            thread.start()

    def finish(self) -> None:
        for thread in self.threads:
            thread.join()
        with suppress(Unavailable, ModelNotFound):
            for worker in self._workers.values():
                worker.leave()
            self.review.recorder.store_calls()
