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
        """Those that have not expired, by name."""
        columns = "name, position, expire_seconds, seen, max(position, offered)"
        query, found = f"SELECT {columns} FROM readers WHERE model = ? ORDER BY name", []
        for name, position, seconds, seen, offered in self._run(query, model):
            if seconds is not None and seen + seconds < time.time():
                self._remove(model, name)
            else:
                lag = self._end(model) - position
                found.append(Reader(name, Cursor(model, position), lag, seconds, offered))
        return found

    def slowest(self, model: int, limit: int) -> tuple[int | None, str | None]:
        """The least offset of any reader, and the name of one that is `limit` bytes behind.

        What was written before a reader was made does not count against it, or making one could
        stop producers.
        """
        if not (readers := self.all(model)):
            return None, None
        query = "SELECT min(name) FROM readers WHERE model = ? AND max(position, joined) <= ?"
        [(behind,)] = self._run(query, model, self._end(model) - limit)
        return min(reader.cursor.offset for reader in readers), behind

    def change(self, model: int, change: ReaderChange) -> list[Reader]:
        known = {reader.name: reader for reader in self.all(model)}
        if change.action == "list":
            return list(known.values())
        own = known.get(change.name)
        if own is None and change.action != "place":
            raise change.refusal("missing")
        if change.action == "remove":
            self._remove(model, change.name)
            return []
        offset = change.offset or 0
        offered, moved = (offset, 0) if change.action == "offer" else (0, offset)
        position = self._resumes_at(model, max(moved, own.cursor.offset if own else 0))
        if own is None and len(known) >= MAX_READERS:
            raise change.refusal("many")
        if own is None and change.offset is not None and position > change.offset:
            raise change.refusal("trimmed")
        seconds = change.expire_seconds or (own.expire_seconds if own else None)
        self._run(
            "INSERT INTO readers VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "position = excluded.position, expire_seconds = excluded.expire_seconds, "
            "seen = excluded.seen, offered = max(offered, excluded.offered)",
            *(model, change.name, position, seconds, time.time(), self._end(model), offered),
        )
        return [reader for reader in self.all(model) if reader.name == change.name]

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
