"""Named readers in SQLite. Each call needs an open transaction that may write."""

import time

from echosphere_client.cursors import Cursor
from echosphere_client.limits import MAX_READERS
from echosphere_client.readers import Reader, ReaderChange
from echosphere_service.storage.sqlite.database import Database
from echosphere_service.storage.streams import DECISIONS


class Readers:
    def __init__(self, database: Database) -> None:
        self._run = database.run

    def all(self, model: int) -> list[Reader]:
        """Those that have not expired, the slowest first."""
        query = "SELECT name, position, expire_seconds, seen FROM readers WHERE model = ?"
        found = []
        for name, position, seconds, seen in self._run(query, model):
            if seconds is not None and seen + seconds < time.time():
                self._remove(model, name)
            else:
                lag = self._end(model) - position
                found.append(Reader(name, Cursor(model, position), lag, seconds))
        return sorted(found, key=lambda reader: -reader.lag_bytes)

    def behind(self, model: int, limit: int) -> str | None:
        """The slowest reader, if it lags by `limit` bytes."""
        return next((each.name for each in self.all(model) if each.lag_bytes >= limit), None)

    def change(self, model: int, change: ReaderChange) -> list[Reader]:
        known = {reader.name: reader for reader in self.all(model)}
        if change.action == "list":
            return [known[name] for name in sorted(known)]
        own = known.get(change.name)
        if own is None and change.action != "place":
            raise change.refusal("missing")
        if change.action == "remove":
            self._remove(model, change.name)
            return []
        position = self._resumes_at(model, max(change.offset or 0, own.cursor.offset if own else 0))
        if own is None and len(known) >= MAX_READERS:
            raise change.refusal("many")
        if own is None and change.offset is not None and position > change.offset:
            raise change.refusal("trimmed")
        seconds = change.expire_seconds or (own.expire_seconds if own else None)
        row = (model, change.name, position, seconds, time.time())
        self._run("REPLACE INTO readers VALUES (?, ?, ?, ?, ?)", *row)
        return [Reader(change.name, Cursor(model, position), self._end(model) - position, seconds)]

    def _remove(self, model: int, name: str) -> None:
        self._run("DELETE FROM readers WHERE model = ? AND name = ?", model, name)

    def _end(self, model: int) -> int:
        query = "SELECT total(position) FROM journals WHERE model = ? AND journal = ?"
        return int(self._run(query, model, DECISIONS)[0][0])

    def _resumes_at(self, model: int, offset: int) -> int:
        """Where the first batch that is kept and ends after `offset` begins, or else the end."""
        rows = self._run(
            "SELECT position - length(data) FROM records "
            "WHERE model = ? AND journal = ? AND position > ? ORDER BY position LIMIT 1",
            *(model, DECISIONS, offset),
        )
        return int(rows[0][0]) if rows else self._end(model)
