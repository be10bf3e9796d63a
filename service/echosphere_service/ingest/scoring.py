"""The job of a partition's worker: decide a read of echoes, and commit all that follows from it."""

import time

import numpy as np

from echosphere import Recognizer
from echosphere.errors import InputError
from echosphere_service.ingest.arrivals import Arrival, arrivals, entry_seconds
from echosphere_service.ingest.dead_letters import count_letters, row_letters
from echosphere_service.ingest.training import faults_in, training_entries
from echosphere_service.ingest.worker import Assignment
from echosphere_service.replication.replica import Replica
from echosphere_service.replication.served import Observer, Served, announce
from echosphere_service.storage.interface import Commit
from echosphere_service.storage.streams import Entry
from echosphere_service.wire.answers import records_of
from echosphere_service.wire.deciding import Decided, decide


class Scoring:
    def __init__(self, replica: Replica, observers: list[Observer], max_live_tracks: int) -> None:
        self._replica = replica
        self._observers = observers
        self._max_live_tracks = max_live_tracks

    def __call__(self, assigned: Assignment, entries: list[Entry]) -> bool:
        replica, recognizer = self._replica, self._recognizer_for(entries)
        now, first, last = time.time(), entry_seconds(entries[0][0]), entry_seconds(entries[-1][0])
        clock = assigned.clock.advanced(first, last, now)
        commit = Commit(assigned.span(entries), clock=str(clock))
        commit.idle_tracks, crowded = assigned.tracks.leaving(
            first + clock.offset, recognizer.settings.track_idle_seconds, self._max_live_tracks
        )
        batches = []
        for arrival in arrivals(assigned.partition, entries, commit.dead_letters):
            if clock.offset:
                arrival.times = arrival.times + clock.offset
            if (outcome := _decide(recognizer, assigned, arrival, commit)) is None:
                continue
            good, decided = outcome
            commit.training += training_entries(good.echoes)
            if len(decided.echoes):
                entered = good.times if decided.found is None else good.times[decided.found.row]
                commit.decisions += records_of(decided, np.minimum(entered - clock.offset, now))
                times = None if decided.echoes.tracks is None else entered
                batches.append(
                    Served(replica, recognizer, *decided[:2], "stream", times, good.made_ids)
                )
        with replica.announcing:
            if not replica.storage.commit(replica.stored, commit):
                return False
            for served in batches:
                announce(served, max(0.0, time.time() - first), self._observers)
        assigned.tracks.adopt(commit)
        assigned.clock = clock
        count_letters(replica, commit)
        if crowded:
            replica.metrics.crowded_tracks.inc(crowded)
        return True

    def _recognizer_for(self, entries: list[Entry]) -> Recognizer:
        recognizer = self._replica.recognizer
        for wanted in {fields.get(b"min_version", b"") for _, fields in entries}:
            if wanted.isdigit() and int(wanted[:20]) > recognizer.version:
                return self._replica.catch_up()
        return recognizer


def _decide(
    recognizer: Recognizer, assigned: Assignment, arrival: Arrival, commit: Commit
) -> tuple[Arrival, Decided] | None:
    """Bad rows are rare, so look for them only when the library refuses the batch."""
    echoes = arrival.echoes
    faults = {} if echoes.labels is None else faults_in(recognizer, echoes)
    if not faults:
        try:
            return arrival, _recognize(recognizer, assigned, arrival, commit)
        except InputError as error:
            faults = faults_in(recognizer, echoes) or dict.fromkeys(range(len(echoes)), error.cause)
    commit.dead_letters += row_letters(assigned.partition, echoes, faults)
    good = [row for row in range(len(echoes)) if row not in faults]
    return _decide(recognizer, assigned, arrival.take(good), commit) if good else None


def _recognize(
    recognizer: Recognizer, assigned: Assignment, arrival: Arrival, commit: Commit
) -> Decided:
    echoes, times = arrival.echoes, arrival.times
    if echoes.tracks is None or echoes.detect:
        return decide(recognizer, echoes)
    memory = assigned.tracks.memory(echoes.tracks, commit)
    decided = decide(recognizer, echoes, track_memory=memory, times=times)
    if memory:
        assigned.tracks.record(memory, echoes.tracks, times, commit)
    return decided
