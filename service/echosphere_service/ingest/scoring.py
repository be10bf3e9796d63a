"""The job of a partition's worker: decide a read of echoes, and commit all that follows from it."""

import time

from echosphere import Decisions, Recognizer
from echosphere.errors import InputError
from echosphere_client.echoes import Echoes
from echosphere_service.ingest.arrivals import Arrival, arrivals, entry_seconds
from echosphere_service.ingest.dead_letters import row_letters
from echosphere_service.ingest.training import faults_in, training_entries
from echosphere_service.ingest.worker import Assignment
from echosphere_service.replication.replica import Replica
from echosphere_service.replication.served import Observer, Served, announce
from echosphere_service.storage.interface import Commit
from echosphere_service.storage.streams import Entry
from echosphere_service.wire.answers import encode


class Scoring:
    def __init__(self, replica: Replica, observers: list[Observer], max_live_tracks: int) -> None:
        self._replica = replica
        self._observers = observers
        self._max_live_tracks = max_live_tracks

    def __call__(self, assigned: Assignment, entries: list[Entry]) -> bool:
        replica, recognizer = self._replica, self._recognizer_for(entries)
        commit, oldest = Commit(assigned.span(entries)), entry_seconds(entries[0][0])
        commit.idle_tracks = assigned.tracks.idle(oldest, recognizer.settings.track_idle_seconds)
        batches = []
        for arrival in arrivals(assigned.partition, entries, commit.dead_letters):
            if decided := self._decide(recognizer, assigned, arrival, commit):
                commit.decisions.append(encode(*decided, "columns"))
                commit.training += training_entries(decided[0])
                batches.append(Served(replica, recognizer, *decided, "stream"))
        if not replica.storage.commit(replica.stored, commit):
            return False
        assigned.tracks.adopt(commit)
        if commit.dead_letters:
            replica.metrics.dead_letters.inc(len(commit.dead_letters))
        for served in batches:
            announce(served, max(0.0, time.time() - oldest), self._observers)
        return True

    def _recognizer_for(self, entries: list[Entry]) -> Recognizer:
        recognizer = self._replica.recognizer
        for wanted in {fields.get(b"min_version", b"") for _, fields in entries}:
            if wanted.isdigit() and int(wanted[:20]) > recognizer.version:
                return self._replica.catch_up()
        return recognizer

    def _decide(
        self, recognizer: Recognizer, assigned: Assignment, arrival: Arrival, commit: Commit
    ) -> tuple[Echoes, Decisions] | None:
        """Bad rows are rare, so look for them only when the library refuses the batch."""
        echoes = arrival.echoes
        faults = self._past_track_limit(assigned, echoes, commit)
        if echoes.labels is not None:
            faults |= faults_in(recognizer, echoes)
        if not faults:
            try:
                return echoes, _recognize(recognizer, assigned, arrival, commit)
            except InputError as error:
                faults = faults_in(recognizer, echoes) or dict.fromkeys(
                    range(len(echoes)), error.cause
                )
        commit.dead_letters += row_letters(assigned.partition, echoes, faults)
        good = [row for row in range(len(echoes)) if row not in faults]
        return self._decide(recognizer, assigned, arrival.take(good), commit) if good else None

    def _past_track_limit(
        self, assigned: Assignment, echoes: Echoes, commit: Commit
    ) -> dict[int, str]:
        tracks, limit = echoes.tracks, self._max_live_tracks
        if tracks is None or not (excess := assigned.tracks.excess(tracks, commit, limit)):
            return {}
        cause = f"the partition has reached its limit of {limit:,} live tracks"
        return {
            row: cause
            for row, track in enumerate(tracks)
            if track is not None and str(track) in excess
        }


def _recognize(
    recognizer: Recognizer, assigned: Assignment, arrival: Arrival, commit: Commit
) -> Decisions:
    echoes, times = arrival.echoes, arrival.times
    memory = None if echoes.tracks is None else assigned.tracks.memory(echoes.tracks, commit)
    decisions = recognizer.recognize(
        echoes.profiles,
        echoes.aspects,
        echoes.tracks,
        snr_db=echoes.snr_db,
        top=echoes.top,
        track_memory=memory,
        times=times,
    )
    if memory and echoes.tracks is not None and times is not None:
        assigned.tracks.record(memory, echoes.tracks, times, commit)
    return decisions
